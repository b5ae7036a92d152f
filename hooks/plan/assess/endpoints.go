package assess

import (
	"slices"
	"strings"

	"etcd-usher/hooks/plan"
)

// EndpointsWithout lists the client URLs of the voters that clients can rely on, less one that is about to be removed.
// A voter whose removal may already have taken effect is left out too.
func (f *Facts) EndpointsWithout(unlisted plan.ID) string {
	steady := f.Count(func(m *Machine) bool { return m.health == Serving && m.member.ID != unlisted })
	if steady >= plan.Majority(f.voters) {
		return f.endpoints(unlisted, (*Machine).Publishable)
	}
	// Flapping voters are better than sending every client to one member, or to none.
	return f.endpoints(unlisted, func(m *Machine) bool { return m.Publishable() || m.Serves() })
}

func (f *Facts) endpoints(unlisted plan.ID, listed func(*Machine) bool) string {
	var beingRemoved plan.ID
	if f.rec.InFlight.Kind == plan.Remove {
		beingRemoved = f.rec.InFlight.Member
	}
	urls := make([]string, 0, f.voters)
	for _, m := range f.machines {
		if listed(m) && m.member.ID != unlisted && m.member.ID != beingRemoved {
			urls = append(urls, m.member.Endpoint)
		}
	}
	slices.Sort(urls)
	return strings.Join(urls, ",")
}

// IsPublished reports whether clients are sure to read this list.
// A read of Parameter Store can be stale and the parameter can be edited, so it must agree with the record.
func (f *Facts) IsPublished(list string) bool {
	return f.seen.Cloud.Endpoints == list && f.rec.Endpoints == list && !f.rec.Publishing
}
