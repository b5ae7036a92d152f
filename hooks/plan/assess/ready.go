package assess

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/why"
)

// A distribution starts etcd before the rest of the node, so in self-joining mode a vote does not show that the node works.
// It shows that by its API server's /readyz, or by a tag.

// Unready says why the node cannot be called ready. It is nil if it can, or if nothing more than a vote is asked of it.
// The tag outranks the API server, so that a person has the last word.
func (f *Facts) Unready(m *Machine) why.Reason {
	if !f.seen.Policy.NeedsReadiness() || m.instance.Ready {
		return nil
	}
	switch f.seen.Etcd.Readyz[m.ID()] {
	case plan.ReadyzOK:
		return nil
	case plan.ReadyzFailing:
		return why.APIServerFailing
	case plan.ReadyzRefused:
		return why.APIServerRefuses
	case plan.ReadyzClosed:
		return why.APIServerClosed
	}
	return why.APIServerSilent
}

// apiServersTell reports whether an API server beside some member says if it is ready. Then the others can be expected to.
func (f *Facts) apiServersTell() bool {
	return f.Any(func(m *Machine) bool {
		answer := f.seen.Etcd.Readyz[m.ID()]
		return m.IsMember() && (answer == plan.ReadyzOK || answer == plan.ReadyzFailing)
	})
}

// AwaitedReadiness is what keeps the launch hook of a member open besides its vote, or nil.
// Where no node shows readiness, to wait for it would fail every join, even one that mends the cluster.
func (f *Facts) AwaitedReadiness(m *Machine) why.Reason {
	evidence := f.Unready(m)
	if evidence == nil || !m.IsMember() || !m.Launching() || !m.HookOpen() {
		return nil
	}
	if !f.apiServersTell() && !f.Any(func(m *Machine) bool { return m.instance.Ready }) {
		return nil
	}
	return why.NotYetReady{Evidence: evidence}
}

// readinessDelay puts that wait on the join's clock. The only voter has no deadline: to abandon it would end the cluster.
func (f *Facts) readinessDelay(m *Machine) why.Reason {
	if f.voters == 1 {
		return nil
	}
	return f.AwaitedReadiness(m)
}

// NeverReady reports whether the node's join was given up, and it is still not ready.
func (f *Facts) NeverReady(m *Machine) bool { return m.gaveUp != nil && f.Unready(m) != nil }

// UnreadyJoiner returns a new member that may yet become ready, or nil.
func (f *Facts) UnreadyJoiner() *Machine {
	return f.First(func(m *Machine) bool { return m.Wanted() && f.AwaitedReadiness(m) != nil })
}

// UnreadyVotersLeftWithout lists those of VotersLeftWithout that have not shown that they can take the leaving one's place, oldest first.
// Where no API server tells, a voter that came before the leaving one is not doubted: it is no replacement.
func (f *Facts) UnreadyVotersLeftWithout(leaving *Machine) (unready []*Machine) {
	doubted := f.machines
	if !f.apiServersTell() {
		doubted = doubted[slices.Index(doubted, leaving)+1:]
	}
	for _, m := range doubted {
		if m.isLeftWithout(leaving) && f.Unready(m) != nil {
			unready = append(unready, m)
		}
	}
	return unready
}
