package permit

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// majorityIsSeenToServe keeps a cluster that takes writes from being adopted as one that has lost its quorum.
// It reads etcd's list, since members are matched to instances only once the cluster is pinned.
func majorityIsSeenToServe(f *assess.Facts) why.Reason {
	var seen why.TooFewSeenToServe
	for member := range f.Members {
		if member.Learner {
			continue
		}
		seen.Voters++
		if st := member.Answer.Etcd; st != nil && st.Member == member.ID && st.Linearizable {
			seen.Serving++
		} else if seen.Member == "" {
			seen.Member, seen.Endpoint, seen.Error = member.ID.String(), member.Endpoint, member.Answer.Failure.Text
			seen.Instance = f.InstanceAt(member.Addrs)
		}
	}
	if seen.Serving < plan.Majority(seen.Voters) {
		return seen
	}
	return nil
}
