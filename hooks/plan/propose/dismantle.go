package propose

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// dismantle ends the cluster once its groups are emptied: it saves the data, and releases the voters with no removal.
func dismantle(f *assess.Facts, ask Ask) []Proposal {
	if f.Stage() != assess.Dismantling {
		switch {
		case f.DismantleIsPermitted() && f.Desired() > f.Dismantle().PermittedAtCapacity:
			return only(offer(nil, ToRecord(plan.EndDismantle, why.CapacityWasRaised)))
		case f.Desired() == 0:
			return only(offer(nil, BeginDismantle(f)))
		}
		return nil
	}
	out := only(offer(nil, ToRecord(plan.Forget, why.NeverTookAWrite)))
	if because := f.EndOfDismantle(); because != nil {
		return append(out, offer(nil, ToRecord(plan.EndDismantle, because)))
	}
	if f.RevisionSavedInDismantle() == 0 && f.LastToGo() != nil {
		out = append(out, saveToKeep(f, why.BeingDismantled)...)
	}
	// A silent follower can go only while a quorum shows that the others have all its data, so it goes first.
	for _, silent := range []bool{true, false} {
		for m := range f.Machines {
			if m.HookOpen() && (m.Revision() == 0) == silent {
				out = append(out, releaseInDismantle(f, ask, m)...)
			}
		}
	}
	return out
}

// BeginDismantle builds the step after which voters are released.
func BeginDismantle(f *assess.Facts) *plan.Step {
	step := ToRecord(plan.BeginDismantle, why.GroupsAreEmptied)
	step.Unwritten = f.NeverWritten()
	return step
}

func releaseInDismantle(f *assess.Facts, ask Ask, m *assess.Machine) []Proposal {
	step := On(m, plan.Continue, why.Dismantled)
	if m.Launching() {
		if f.Desired() > 0 {
			return only(wait(m, why.NoClusterToJoin))
		}
		step.Kind = plan.Abandon
	}
	out := only(offer(m, step))
	if ask(step) == why.LastWritesUnsaved && f.BucketListed() {
		out = append(out, offer(nil, SaveSnapshot(f, m, plan.ToKeep, why.LastWritesUnsaved)))
	}
	return out
}
