package permit

import (
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// twoPiecesOfEvidence is rule 6. A voter is removed without a terminate hook only if it has failed for good, which
// assess/health.go says on two pieces of evidence: it does not serve though a quorum does, and AWS or its own node says why.
// With the first piece alone, the group is asked to replace the instance after HealAfter, one instance at a time.
// A member that was never matched to one of our instances is left alone.
//
// Without it, a reboot or a fault in the function's own network costs a good voter.
// Its stories are in dying.txt, in ../decide/stories.
func twoPiecesOfEvidence(f *assess.Facts, r Request) why.Reason {
	switch m := r.Departing; {
	case r.Kind == plan.Remove && !r.Machine.HasInstance():
		return why.MatchesNoInstance{Member: r.Machine.MemberID().String()}
	case m != nil && !m.Leaving() && !m.HasFailedForGood():
		return why.NotLeaving
	case r.Kind == plan.CheckPeers:
		if at, _ := f.NextPeerCheck(r.Machine); at.IsZero() || f.Now().Before(at) {
			return why.NothingToCheck
		}
	case r.Kind == plan.MarkUnhealthy:
		return mayBeMarkedUnhealthy(f, r.Machine)
	}
	return nil
}

// markShowsWithin allows for a listing that is a moment old.
const markShowsWithin = 5 * time.Second

func mayBeMarkedUnhealthy(f *assess.Facts, m *assess.Machine) why.Reason {
	if f.Stage() == assess.Founding {
		if f.IsFounder(m) && m.GaveUp() != nil {
			return nil
		}
		return why.NotOverdue
	}
	if !f.Overdue(m) {
		return why.NotOverdue
	}
	last := f.LastStep(plan.MarkUnhealthy)
	first := f.First(func(other *assess.Machine) bool {
		justMarked := other != m && other.ID() == last.Instance && f.Since(last.At).Abs() < markShowsWithin
		return (other.MarkedUnhealthy() || justMarked) && mustWaitFor(f, m, other)
	})
	if first == nil {
		// A mark that got no reply may be yet to show too. Always to choose the same instance keeps it at one.
		first = f.First(f.Overdue)
	}
	if first != m {
		return why.ReplacedAfter{Instance: first.ID()}
	}
	return nil
}

// mustWaitFor reports whether one instance's replacement waits for that of another, which is marked unhealthy.
// It never does where it may itself be what keeps the other's replacement out.
func mustWaitFor(f *assess.Facts, m, marked *assess.Machine) bool {
	switch {
	case m.IsDown(): // etcd may admit nobody until it is removed
		return marked.IsDown()
	case m.IsVoter():
		heldBecauseOfIt := marked.Phase() != plan.InService && marked.Serves() && !f.GroupLacksInstances()
		return marked.IsMember() && !heldBecauseOfIt
	}
	// It has no vote, and takes up a place in the group.
	return !marked.Serves() && (marked.IsMember() || marked.Phase() == plan.InService)
}
