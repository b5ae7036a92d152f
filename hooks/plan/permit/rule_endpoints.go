package permit

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// listTheVoters is the rule for the published endpoints. They name voters of the pinned cluster only, and are never emptied.
// A voter leaves the list before it hands over or is removed.
//
// Without it, clients are sent to a member that is about to stop, or that is gone.
func listTheVoters(f *assess.Facts, r Request) why.Reason {
	switch {
	case r.Kind == plan.Publish:
		if r.Endpoints == "" || r.Endpoints != f.EndpointsWithout(r.Unlists) {
			return why.WrongEndpoints
		}
	case r.Departing != nil:
		if !f.IsPublished(f.EndpointsWithout(r.Departing.MemberID())) {
			return why.StillPublished
		}
	}
	return nil
}
