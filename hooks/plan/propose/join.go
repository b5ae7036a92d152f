package propose

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// join moves the learner on, or fills the learner slot from the queue.
func join(f *assess.Facts, ask Ask) (out []Proposal) {
	ahead := f.First((*assess.Machine).IsLearner)
	if ahead != nil && ahead.Wanted() && !ahead.LostItsData() && !f.Policy().SelfJoining {
		out = advanceLearner(f, ahead)
	}
	for _, m := range queue(f) {
		switch {
		case !m.HasAddress():
			out = append(out, wait(m, why.NoAddress{EC2Error: m.Instance().EC2Error}))
		case ahead != nil:
			out = append(out, wait(m, why.InQueue{Behind: ahead.Name()}))
		case f.Policy().SelfJoining:
			out = append(out, wait(m, why.CannotAddItself))
		default:
			step := Admit(f, m)
			out = append(out, offer(m, step))
			switch ask(step) {
			case nil:
				ahead = m
			case why.NeedsSnapshotToUpgrade:
				out = append(out, saveToKeep(f, why.AboutToUpgrade{From: f.NewestEtcd(), To: m.Node().Version})...)
			}
		}
	}
	return out
}

// AdmitOnceSigned is the admission that join is likely to offer after a Sign step, or nil.
// A wrong guess does no harm, but may hold up another run's change for some seconds.
func AdmitOnceSigned(f *assess.Facts, sign *plan.Step) *plan.Step {
	clusterAdmits := f.Stage() == assess.Running && !f.Corrupt() && !f.Any((*assess.Machine).IsLearner)
	_, signingFails := f.Failure(sign.Key)
	m := f.OnInstance(sign.Instance)
	if !clusterAdmits || signingFails || m.IsMember() || !m.Wanted() {
		return nil
	}
	return Admit(f, m)
}

// queue holds the instances that wait only for their turn, longest first.
func queue(f *assess.Facts) (waiting []*assess.Machine) {
	for m := range f.Machines {
		if !m.IsMember() && m.Wanted() && m.Delay() == nil {
			waiting = append(waiting, m)
		}
	}
	slices.SortStableFunc(waiting, func(a, b *assess.Machine) int { return a.PhaseSince().Compare(b.PhaseSince()) })
	return waiting
}

func advanceLearner(f *assess.Facts, m *assess.Machine) []Proposal {
	switch {
	case m.NodeWaits():
		return only(offer(m, Invite(f, m)))
	case m.CaughtUp():
		return only(offer(m, Promote(f, m)))
	case f.StuckLeader() != nil:
		return only(wait(m, why.LeaderIsStuck))
	case f.Corrupt(): // its clock stands still, so it has no delay of its own to show
		return only(wait(m, why.CorruptAlarm))
	}
	return nil
}

// clearLearners frees the slot of a learner that will never be a voter.
func clearLearners(f *assess.Facts, _ Ask) (out []Proposal) {
	for m := range f.Machines {
		if !m.IsLearner() || !m.HasInstance() {
			continue
		}
		if because := whyNeverAVoter(f, m); because != nil {
			out = append(out, offer(m, Remove(f, m, because)))
		}
	}
	return out
}

func whyNeverAVoter(f *assess.Facts, m *assess.Machine) why.Reason {
	in := m.Instance()
	listed := in.Lifecycle != ""
	switch {
	case m.GaveUp() != nil:
		return m.GaveUp()
	case listed && !m.Launching() && m.Phase() != plan.InService:
		return why.LeftAsLearner{Lifecycle: in.Lifecycle}
	case !listed && in.Power == plan.Running && f.Since(m.LastListed()) > f.Policy().JoinTimeout:
		return why.LeftTheGroupAsLearner
	}
	return m.CauseOfDeath()
}

// resetOwnerlessData stops etcd on data that no member owns, so that the instance can join afresh.
func resetOwnerlessData(f *assess.Facts, _ Ask) (out []Proposal) {
	for m := range f.Machines {
		if f.RunsOwnerlessData(m) {
			out = append(out, offer(m, Reset(f, m)))
		}
	}
	return out
}
