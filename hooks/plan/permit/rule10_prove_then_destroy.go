package permit

import (
	"cmp"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// proveThenDestroy is rule 10. No copy of the data is stopped, pruned or released until what replaces it
// has been opened and found whole. A member that is named as damaged is never a source.
//
// Without it, a restore stops a cluster for a snapshot that will not load, and a dismantle drops the last writes.
// Its stories are in restoring.txt and snapshots.txt, in ../decide/stories.
func proveThenDestroy(f *assess.Facts, r Request) why.Reason {
	switch m := r.Departing; {
	case m != nil && m.Health() == assess.Damaged:
		return savedBeforeRepair(f, m)
	case m != nil:
		return savedBeforeShrinking(f, m)
	}
	switch r.Kind {
	case plan.Admit, plan.Invite, plan.Promote:
		return cmp.Or(learnerGetsSoundData(f, r.Kind), savedBeforeUpgrade(f, r))
	case plan.SaveSnapshot:
		return sourceIsSound(f, r)
	case plan.Prune:
		return mayBePruned(f, r.Snapshot.Name)
	case plan.DeleteSnapshot:
		if f.LatestRestoreUses(r.Snapshot.Name) && (f.Rehearsing() || f.Restoring()) {
			return why.RestoreNeedsIt{Snapshot: r.Snapshot.Name}
		}
	case plan.Continue, plan.Abandon:
		return diskMayGo(f, r)
	case plan.CompareHashes, plan.DisarmCorrupt, plan.ReleaseSetAside, plan.MarkUnhealthy, plan.Replace:
		return damageIsRepairedInOrder(f, r)
	case plan.Reset:
		return dataMayBeSetAside(f, r.Machine)
	default:
		return restoreIsProved(f, r)
	}
	return nil
}

// savedBeforeShrinking wants a kept snapshot before fewer than three voters remain, unless the hook would end first.
func savedBeforeShrinking(f *assess.Facts, m *assess.Machine) why.Reason {
	if f.Voters() > 3 || m.IsDown() || f.HookIsAboutToEnd(m) || f.SurvivingRevision() <= plan.FirstRevision {
		return nil
	}
	if f.KeptSince(m.PhaseSince()).Name == "" {
		return why.NeedsSnapshotFirst
	}
	return nil
}

// learnerGetsSoundData matters because etcd gives a learner the leader's own file.
func learnerGetsSoundData(f *assess.Facts, kind plan.Kind) why.Reason {
	switch leader := f.Leader(); {
	case f.Corrupt():
		return why.CorruptAlarm
	case f.VotersDisagree():
		return why.VotersDisagree
	case kind == plan.Admit && leader != nil && leader.Damaged():
		return why.LeaderIsDamaged
	}
	return nil
}

func sourceIsSound(f *assess.Facts, r Request) why.Reason {
	damaged := r.Machine.Damaged()
	if r.Purpose == plan.ToCompleteUndo { // that data is not the machine's present member's
		damaged = f.DamageOf(r.Snapshot.Member) != nil
	}
	if damaged {
		return why.SourceIsDamaged
	}
	return nil
}

func mayBePruned(f *assess.Facts, name string) why.Reason {
	old, listed := f.Snapshot(name)
	best := f.FreshestSnapshot(f.GoodAndCurrent)
	replaced := listed && !old.Kept && best.Name != "" && best.Name != name && f.AtLeastAsFresh(&best, &old)
	switch {
	case f.Corrupt(): // the older snapshots may be the only good ones
		return why.CorruptAlarm
	case f.VotersDisagree():
		return why.VotersDisagree
	case f.Restoring() || f.LatestRestoreUses(name) || f.IsOrigin(name):
		return why.RestoreNeedsIt{Snapshot: name}
	case !replaced:
		return why.NothingReplacesIt
	}
	return nil
}

// diskMayGo judges the completion of a hook, after which the group may delete the instance's disk.
func diskMayGo(f *assess.Facts, r Request) why.Reason {
	m := r.Machine
	switch {
	case r.makesRoomForRestore(f):
		return nil
	case f.Stage() == assess.Dismantling:
		return savedInDismantle(f, m)
	case !r.releases():
		return nil
	}
	// The group may launch nothing while the hook is open, and then the new generation could never be whole.
	cannotWait := f.GroupLaunchesNothing(m) || f.HookIsAboutToEnd(m) || m.HasUnreadOldData() && m.GroupRetains()
	switch {
	case f.HasSetAsideData(m) && !cannotWait:
		return why.KeptUntilWhole
	case r.Kind == plan.Continue && f.ShouldBeRetained(m):
		return why.RetainedForItsDisk
	}
	return nil
}

// savedInDismantle lets followers go once there is a last snapshot, and the voter with most data once that has all of it.
func savedInDismantle(f *assess.Facts, m *assess.Machine) why.Reason {
	saved, last := f.RevisionSavedInDismantle(), f.LastToGo()
	// The newest learner is on record only once a member list has shown it, and an old record may lack any member.
	mayHaveJoined := m.IsRecordedMember() || m.NodeRunsEtcd() || f.MayStillBeMember(m) != nil || f.LastStep(plan.Admit).Instance == m.ID()
	switch silent := m.Revision() == 0; {
	case m == last && saved > 0:
		return lastCopyIsSaved(f, m, saved)
	case silent && (!mayHaveJoined || m.GoneForGood()): // a stopped instance still has its disk
		return nil
	case silent && f.Dismantle().NeverWritten && !f.IsKnownVoter(m): // a learner has nothing that the voters lacked
		return nil
	case silent && !f.HasQuorum(): // only a quorum shows that the others have all its data
		return why.SilentWithUnsavedData
	case last == nil && (saved == 0 || m.Revision() > saved):
		return why.OnlyDamagedDataLeft
	case saved == 0:
		return why.AwaitingLastSnapshot
	}
	return nil
}

// writesEnded is how long the revision of a last voter must stand still.
const writesEnded = 2 * time.Second

// lastCopyIsSaved holds the last voter until it can take no more writes. Once the others are gone it has no quorum.
// A voter that is alone always has one, so its clients must stop, and they are waited for until the join timeout.
func lastCopyIsSaved(f *assess.Facts, m *assess.Machine, saved int64) why.Reason {
	othersServe := f.Any(func(other *assess.Machine) bool {
		return other != m && other.Serves() && other.OnItsWayOut()
	})
	writing := f.HasQuorum() && f.Since(f.Dismantle().LastWrite.Seen) < writesEnded
	deadline := f.Dismantle().Begun.Add(f.Policy().JoinTimeout)
	savedSinceLastWrite := f.Dismantle().NeverWritten || f.KeptSince(f.Dismantle().LastWrite.Seen).Name != ""
	switch {
	case f.HasQuorum() && othersServe:
		return why.GoesLast
	case writing && f.Now().Before(deadline):
		return why.ClientsStillWrite{Until: deadline}
	case m.Revision() <= saved && savedSinceLastWrite, writing && f.KeptSince(deadline).Name != "":
		return nil
	}
	return why.LastWritesUnsaved
}

func dataMayBeSetAside(f *assess.Facts, m *assess.Machine) why.Reason {
	if f.Stage() != assess.CuttingOver {
		if !f.RunsOwnerlessData(m) {
			return why.DataIsInUse
		}
		return nil
	}
	if reason := replacementIsReady(f); reason != nil {
		return reason
	}
	// Only then is it sure to have every write, for the undo.
	othersRun := f.Any(func(other *assess.Machine) bool { return other != m && other.NodeRunsEtcd() })
	if m.ID() == f.Order().StopsLast.Instance && othersRun {
		return why.LeaderStopsLast
	}
	return nil
}
