package propose

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// cutOver carries out a person's order: it stops the old generation, the member with most data last, and then pins the new one's id.
func cutOver(f *assess.Facts, ask Ask) []Proposal {
	if f.Stage() != assess.CuttingOver {
		return nil
	}
	step, m := PinRestored(f), nextToStop(f)
	if m != nil {
		step = Reset(f, m)
	}
	next := offer(m, step)
	if refusal := ask(step); refusal != nil {
		next = wait(nil, why.RestoreWaits{For: refusal})
		if !isTransient(refusal) || f.Since(f.Order().Since) > f.Policy().JoinTimeout/4 {
			next = offer(nil, ToRecord(plan.CancelRestore, refusal))
		}
	}
	return append(only(next.pollEvery(PollEtcd)), holdHooks(f, why.AwaitingOldGeneration)...)
}

func nextToStop(f *assess.Facts) *assess.Machine {
	last := f.Order().StopsLast.Instance
	if m := f.First(func(m *assess.Machine) bool { return m.NodeRunsEtcd() && m.ID() != last }); m != nil {
		return m
	}
	return f.First((*assess.Machine).NodeRunsEtcd)
}

// isTransient tells a machine that is silent for a moment from a reason to call the restore off.
func isTransient(refusal why.Reason) bool {
	switch refusal.(type) {
	case why.StagedDataSilent, why.CannotBeStopped, why.SilentQuorum:
		return true
	}
	return false
}

// startRestored starts etcd on the data that the founder has staged.
func startRestored(f *assess.Facts, _ Ask) []Proposal {
	if f.Stage() != assess.StartingRestored {
		return nil
	}
	order := f.Order()
	m := f.OnInstance(order.Founder.Instance)
	next := wait(m, why.StartingRestoredData).until(order.Since.Add(f.Policy().JoinTimeout)).pollEvery(PollEtcd)
	if m.NodeWaits() {
		next = offer(m, Restore(f, m))
	}
	return append(only(next), holdHooks(f, why.AwaitingNewGeneration)...)
}

// finishRestore completes the undo from the old leader's data, and ends the restore once the new generation is whole.
func finishRestore(f *assess.Facts, _ Ask) []Proposal {
	if !f.Restoring() {
		return nil
	}
	order := f.Order()
	switch {
	case order.StopsLast.Instance == "":
		return only(offer(nil, ToRecord(plan.FinishRestore, why.NewGenerationIsWhole)))
	case f.RunningTask().Kind != "":
		return only(wait(nil, nil).pollEvery(PollSlow))
	case f.LastWritesAreLost():
		return only(offer(nil, ToRecord(plan.GiveUpUndo, why.SetAsideDataLost{Instance: order.StopsLast.Instance})))
	}
	step := On(f.OnInstance(order.StopsLast.Instance), plan.SaveSnapshot, why.HasLastWrites)
	step.Purpose, step.Ticket.Token, step.Snapshot = plan.ToCompleteUndo, order.Founder.Token, order.Undo
	step.Snapshot.Source, step.Snapshot.Member = order.StopsLast.Instance, order.StopsLast.Member
	step.Snapshot.Revision++ // a copy with no later write is not worth keeping
	return only(offer(nil, step))
}
