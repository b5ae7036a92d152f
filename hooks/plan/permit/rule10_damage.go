package permit

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// This is rule 10 for the repair of damaged data. Its stories are in damage.txt, in ../decide/stories.

// savedBeforeRepair wants a copy of the majority's data, opened and found whole, before the odd member goes.
// One that merely cannot start is a voter that is down, and takes nothing away that served.
func savedBeforeRepair(f *assess.Facts, m *assess.Machine) why.Reason {
	since := f.OutvotedAt(m.MemberID())
	if since.IsZero() || f.IsAboutToBeTerminated(m) || f.KeptSince(since).Name != "" {
		return nil
	}
	return why.NeedsSoundSnapshot
}

// onlySoundDataIsLeft judges a disarm, after which clients read from every member, and joiners copy the leader.
func onlySoundDataIsLeft(f *assess.Facts) why.Reason {
	c := f.Comparison()
	isOdd := func(m *assess.Machine) bool { return m.IsMember() && slices.Contains(c.Odd, m.MemberID()) }
	switch leader := f.Leader(); {
	case !f.AlarmStands():
		return why.NoCorruptAlarm
	case c.Judged.IsZero():
		return f.NoVerdict()
	case f.AlarmCameBack():
		return why.AlarmCameBack
	case !f.VerdictIsSaved():
		return why.NeedsSoundSnapshot
	// A learner gives no hash, and has copied whoever led.
	case f.Any(isOdd), f.Any((*assess.Machine).IsLearner), f.InFlight().Kind.ChangesMembers(), leader == nil:
		return why.DamageRemains
	}
	return nil
}

// setAsideIsReplaced judges the release of data, which its node then deletes if the disk runs short.
func setAsideIsReplaced(f *assess.Facts, r Request) why.Reason {
	inDoubt := f.Corrupt() || f.VotersDisagree() || f.Restoring() || f.Rehearsing()
	for a := range f.SetAside {
		if a.Instance == r.Instance && a.Token == r.Ticket.Token && !inDoubt && f.IsReplaced(a) {
			return nil
		}
	}
	return why.SetAsideIsNeeded
}

// mayHaveTheRightData holds for every voter while they disagree: a node that says why it cannot start does not say so between two starts.
func mayHaveTheRightData(f *assess.Facts, m *assess.Machine) bool {
	return m.IsVoter() && f.VotersDisagree() || m.SaysItDiffers() && f.Corrupt()
}

func damageIsRepairedInOrder(f *assess.Facts, r Request) why.Reason {
	switch {
	case r.Kind == plan.DisarmCorrupt:
		return onlySoundDataIsLeft(f)
	case r.Kind == plan.ReleaseSetAside:
		return setAsideIsReplaced(f, r)
	case r.Kind == plan.CompareHashes && !f.ComparisonIsDue():
		return why.NothingToCompare
	case (r.Kind == plan.MarkUnhealthy || r.Kind == plan.Replace) && mayHaveTheRightData(f, r.Machine):
		return f.NoVerdict()
	}
	return nil
}
