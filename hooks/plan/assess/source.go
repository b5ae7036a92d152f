package assess

import "etcd-usher/hooks/plan"

// FreshestSource is the best copy of the data that is not in doubt: a survivor's, or else a snapshot.
// It has neither if there is none. Only the fields Survivor, Snapshot and Revision are set.
func (f *Facts) FreshestSource() plan.Source {
	snapshot := f.FreshestSnapshot(f.NotInDoubt)
	if m := f.FreshestSurvivor(); m != nil && m.HasInstance() && (snapshot.Name == "" || f.hasAsMuchAs(m, &snapshot)) {
		return plan.Source{Survivor: m.ID(), Revision: m.revision}
	}
	return plan.Source{Snapshot: snapshot, Revision: snapshot.Revision}
}

// NotInDoubt also holds for a snapshot that was never checked. A rehearsal checks it before it is used.
func (f *Facts) NotInDoubt(s *plan.Snapshot) bool { return f.Doubt(s) == nil }

// hasAsMuchAs compares a survivor with a snapshot.
func (f *Facts) hasAsMuchAs(m *Machine, s *plan.Snapshot) bool {
	theirs := f.freshness(s)
	if f.rec.Cluster == 0 && s.Source != plan.Imported { // the generation is not known, but each restore raises the revision
		return m.revision >= theirs.revision
	}
	return freshness{f.rec.Generation, m.revision}.compare(theirs) >= 0
}
