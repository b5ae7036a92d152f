package permit

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// restoreIsProved is the part of rule 10 for the steps of a restore, in the order in which they are taken.
func restoreIsProved(f *assess.Facts, r Request) why.Reason {
	switch r.Kind {
	case plan.RequestRehearsal:
		return mayRehearse(f, r.Rehearsal, r.Agreed)
	case plan.Rehearse, plan.FailRehearsal:
		if !f.Rehearsing() {
			return why.NoRehearsalIsOpen
		}
	case plan.PassRehearsal:
		if !f.Rehearsing() || !f.Rehearsal().Proof.Passed() {
			return why.NeverRehearsed
		}
	case plan.OrderRestore:
		return rehearsalStillHolds(f, r.Order.ID)
	case plan.PinRestored:
		return replacementIsReady(f)
	case plan.GiveUpUndo:
		if !f.LastWritesAreLost() {
			return why.UndoCanBeCompleted
		}
	case plan.FinishRestore: // it lets go of the disks that hold the old generation's data
		whole := f.ServingVoters() >= max(1, f.Desired()) && !f.HasEtcdAlarm()
		if !f.Restoring() || f.Order().StopsLast.Instance != "" || !whole {
			return why.NotWholeYet
		}
	}
	return nil
}

func mayRehearse(f *assess.Facts, asked *plan.Rehearsal, agreed plan.Source) why.Reason {
	source, earlier := asked.Source, f.Rehearsal()
	switch {
	case asked.Request.RehearseOnly && earlier.Open() && !earlier.Request.RehearseOnly: // a drill must not push a real restore aside
		return why.AlreadyRehearsing
	case source.Rollback != agreed.Rollback || source.Snapshot.Name != agreed.Snapshot.Name || source.Revision < agreed.Revision:
		return why.ClusterHasChanged
	}
	return freshestCopyIsKnown(f, asked.Request)
}

// freshestCopyIsKnown keeps a restore from falling back on a snapshot, unasked, while better data may be at hand.
func freshestCopyIsKnown(f *assess.Facts, req plan.RestoreRequest) why.Reason {
	if !f.BucketListed() {
		return why.BucketNotListed
	}
	if req.Snapshot != "" || f.MajorityAnswers() || f.FreshestSource().Survivor != "" {
		return nil
	}
	if m := f.First(func(m *assess.Machine) bool { return m.HasNode() && m.IsSilentSurvivor() && !m.Damaged() }); m != nil {
		return why.SurvivorDoesNotSay{Instance: m.ID(), Problem: m.Problem()}
	}
	return nil
}

// rehearsalStillHolds refuses an order if the person agreed to something that is no longer true.
func rehearsalStillHolds(f *assess.Facts, id string) why.Reason {
	rehearsal := f.Rehearsal()
	if rehearsal.ID != id || rehearsal.Passed.IsZero() || rehearsal.Failure != "" || rehearsal.Request.RehearseOnly {
		return why.RehearsalSuperseded
	}
	// A quorum may have come back while we copied, and with it writes that the copy lacks.
	named, best := rehearsal.Request.Snapshot != "", f.FreshestSource()
	fresherCopy := !named && best.Snapshot.Name != rehearsal.Snapshot.Name && best.Revision > rehearsal.Snapshot.Revision
	lacksUndo := named && rehearsal.Undo.Name == "" && f.FreshestSurvivor() != nil
	anotherCluster := f.Cluster() != rehearsal.Replaces || f.MajorityAnswers() != rehearsal.Source.Rollback
	revisionWouldRepeat := f.LatestRevision() >= rehearsal.Proof.Revision
	cameIntoDoubt := !named && f.Doubt(&rehearsal.Snapshot) != nil
	if fresherCopy || lacksUndo || anotherCluster || revisionWouldRepeat || cameIntoDoubt {
		return why.ClusterHasChanged
	}
	if m := f.OnInstance(rehearsal.Founder.Instance); m == nil || !m.HasStaged(rehearsal.Founder) {
		return why.StagedDataLost{Instance: rehearsal.Founder.Instance}
	}
	return freshestCopyIsKnown(f, rehearsal.Request)
}

// replacementIsReady asks the founder itself, at each step. So an old record that is put back stops nothing.
func replacementIsReady(f *assess.Facts) why.Reason {
	order := f.Order()
	oldClusterMovedOn := f.AnsweringCluster() != 0 || f.SurvivingRevision() > order.Latest
	switch founder := f.OnInstance(order.Founder.Instance); {
	case order.Proof.Cluster == 0:
		return why.NeverRehearsed
	case oldClusterMovedOn && !order.Rollback:
		return why.OldClusterIsBack
	case founder == nil || !founder.Wanted():
		return why.StagedDataLost{Instance: order.Founder.Instance}
	case !founder.HasNode():
		return why.StagedDataSilent{Instance: founder.ID()}
	case !founder.HasStaged(order.Founder):
		return why.StagedDataLost{Instance: founder.ID()}
	}
	return nil
}
