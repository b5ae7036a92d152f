package permit

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// joinAsLearner is rule 1. Every instance but the founder enters as a learner, one at a time.
// Its launch hook is continued only once it is a voter and has itself served a linearizable read.
//
// Without it, a broken image takes the learner slot, a dead learner gets a vote, and an empty instance goes into service.
// Its stories are in joining.txt, in ../decide/stories.
func joinAsLearner(f *assess.Facts, r Request) why.Reason {
	switch m := r.Machine; {
	case r.Kind == plan.Admit:
		return mayBeAdmitted(f, m)
	case r.Kind == plan.Invite || r.Kind == plan.Promote:
		return learnerMayAdvance(f, m, r.Kind)
	case r.Kind == plan.Continue && m.Launching() && !m.Serves():
		return why.ServedNoRead{Problem: m.Problem()}
	case r.Kind == plan.Abandon && m.Launching() && !mayBeAbandoned(f, r):
		return why.JoinHasNotFailed
	}
	return nil
}

func mayBeAdmitted(f *assess.Facts, m *assess.Machine) why.Reason {
	learner := f.First((*assess.Machine).IsLearner)
	switch {
	case f.Policy().SelfJoining:
		return why.ToAddItsOwnMember
	case m.IsMember():
		return why.AlreadyAMember
	case !m.Wanted():
		return why.NotWanted
	case !m.HasAddress():
		return why.NoAddress{EC2Error: m.Instance().EC2Error}
	case learner != nil:
		return why.InQueue{Behind: learner.Name()}
	case f.StuckLeader() != nil:
		return why.LeaderIsStuck
	case f.AddressIsTaken(m):
		return why.AddressIsTaken
	}
	return f.Unfit(m)
}

func learnerMayAdvance(f *assess.Facts, m *assess.Machine, kind plan.Kind) why.Reason {
	switch {
	case f.Policy().SelfJoining:
		return why.ToBePromotedByDistribution
	case !m.IsLearner():
		return why.NotALearner
	case !m.Wanted():
		return why.NotWanted
	case m.LostItsData(): // a member that has once run must not start again on an empty disk
		return why.DataLost
	case kind == plan.Promote && !m.CaughtUp():
		return why.NotCaughtUp
	}
	return nil
}

// mayBeAbandoned leaves a failed learner's hook open until its member has been removed.
func mayBeAbandoned(f *assess.Facts, r Request) bool {
	joinFailed := r.Machine.GaveUp() != nil && !r.Machine.IsLearner()
	nothingToJoin := f.Stage() == assess.Dismantling && f.Desired() == 0
	return joinFailed || nothingToJoin || r.makesRoomForRestore(f)
}
