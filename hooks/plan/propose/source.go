package propose

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// ChooseSource picks the snapshot that a person named, or else the freshest data there is.
// It gives a reason if there is none, or if no instance could restore it.
func ChooseSource(f *assess.Facts, req plan.RestoreRequest) (source plan.Source, problem why.Reason) {
	switch {
	case req.Snapshot != "":
		source, problem = namedSource(f, req.Snapshot)
	case req.RehearseOnly && f.MajorityAnswers(): // what is worth proving on a healthy cluster is its backup
		if source.Snapshot = f.FreshestSnapshot(f.NotInDoubt); source.Snapshot.Name == "" {
			problem = why.NothingToRehearse
		}
		source.Revision = source.Snapshot.Revision
	default:
		source, problem = freshestSource(f)
	}
	source.Rollback, source.Latest = f.MajorityAnswers(), f.LatestRevision()
	for m := range f.Machines {
		if m.IsSilentSurvivor() {
			source.Silent = append(source.Silent, m.Name())
		}
	}
	if problem == nil {
		problem = whyNobodyCanRestore(f, req, source.Snapshot)
	}
	return source, problem
}

func namedSource(f *assess.Facts, name string) (plan.Source, why.Reason) {
	snapshot, listed := f.Snapshot(name)
	if !listed {
		return plan.Source{}, why.NoSuchSnapshot{Name: name, Stray: slices.Contains(f.Strays(), name)}
	}
	return plan.Source{Snapshot: snapshot, Revision: snapshot.Revision}, nil
}

func freshestSource(f *assess.Facts) (plan.Source, why.Reason) {
	source := f.FreshestSource()
	if source.Survivor != "" {
		return source, nil
	}
	if best := f.FreshestSnapshot(func(*plan.Snapshot) bool { return true }); f.Doubt(&best) != nil {
		source.PassedOver = best
	}
	switch {
	case source.Snapshot.Name != "":
		return source, nil
	case source.PassedOver.Name != "":
		return source, why.EverySnapshotInDoubt
	}
	return source, why.NoSourceAtAll
}

// whyNobodyCanRestore lets a cluster with no quorum and no node at all through: a restore frees the group to launch some.
func whyNobodyCanRestore(f *assess.Facts, req plan.RestoreRequest, snapshot plan.Snapshot) why.Reason {
	switch m := f.First(func(m *assess.Machine) bool { return m.Wanted() && m.HasNode() }); {
	case chooseRehearser(f, snapshot, nil) != nil:
		return nil
	case m != nil:
		return why.CannotRestore{Instance: m.ID(), Because: m.CannotRestore()}
	case f.AnsweringCluster() != 0 || req.RehearseOnly:
		return why.NoNodeRuns
	case f.Desired() == 0:
		return why.CapacityIsZero
	}
	return nil
}
