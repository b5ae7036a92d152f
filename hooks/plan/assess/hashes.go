package assess

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/why"
	"etcd-usher/internal/ticket"
)

// This file tells whose data differs. etcd's own word is not enough: its periodic check blames a follower for the
// leader's damage, its check at start stops a sound member that has a damaged peer, and its alarm may name nobody.

const (
	// A comparison with no verdict is made again: soon if a voter only failed to answer, and seldom if they disagree.
	compareAgainAfter = time.Minute
	disagreementLasts = 5 * time.Minute
	// falseAlarmRest is how long after an alarm with no member to blame another such is left to a person.
	falseAlarmRest = time.Hour
)

// AlarmStands reports whether a quorum says that etcd has a CORRUPT alarm. A member that is behind may still tell of an old one.
func (f *Facts) AlarmStands() bool {
	lacksIt := func(m *Machine) bool {
		return m.Serves() && !slices.ContainsFunc(m.status.Alarms, func(a plan.MemberAlarm) bool { return a.Kind == plan.Corrupt })
	}
	return f.quorum && f.Corrupt() && !f.Any(lacksIt)
}

// Comparison is the latest one, with its verdict if it has one.
func (f *Facts) Comparison() plan.Comparison { return f.rec.Comparison }

// VotersDisagree reports whether the voters' data is known to differ, and nobody can say whose is right.
func (f *Facts) VotersDisagree() bool {
	c := &f.rec.Comparison
	hashes := f.hashesOfVoters()
	return c.Judged.IsZero() && slices.ContainsFunc(hashes, func(a plan.Hash) bool {
		return slices.ContainsFunc(hashes, func(b plan.Hash) bool { return differ(a, b, c.UnderAlarm) })
	})
}

// ReasonToCompare says why the voters' hashes are wanted, or is nil.
func (f *Facts) ReasonToCompare() why.Reason {
	switch {
	case !f.rec.Comparison.Judged.IsZero():
		return nil
	case f.AlarmStands():
		return why.AlarmNeedsChecking
	case f.VotersDisagree():
		return why.VotersDisagree
	case f.Any(func(m *Machine) bool { return m.SaysItDiffers() && m.outageLasts && m.health != Damaged }):
		return why.NodeSaysItDiffers
	}
	return nil
}

// ComparisonIsDue spaces them out, since a member commits no write while it hashes.
func (f *Facts) ComparisonIsDue() bool {
	c, rest := &f.rec.Comparison, compareAgainAfter
	if f.VotersDisagree() && !slices.ContainsFunc(c.Hashes, func(h plan.Hash) bool { return h.Error != "" }) {
		rest = disagreementLasts
	}
	outdated := c.UnderAlarm != f.AlarmStands() || f.Any(f.wasNotAsked) || f.Since(c.Begun) >= rest
	return f.ReasonToCompare() != nil && outdated && !f.Rehearsing()
}

// NoVerdict says why it is not known whose data is damaged.
func (f *Facts) NoVerdict() why.Reason {
	var r why.NoVerdict
	for _, h := range f.rec.Comparison.Hashes {
		if m := f.OfMember(h.Member); m != nil {
			r.Hashes = append(r.Hashes, why.VoterHash{Name: m.Name(), Error: h.Error, Value: h.Value, Revision: h.Revision, Compacted: h.Compacted})
		}
	}
	if r.Hashes == nil {
		return why.NotComparedYet
	}
	return r
}

// AlarmCameBack reports whether the voters agree, as they did when etcd last raised its alarm a short while ago.
func (f *Facts) AlarmCameBack() bool {
	c := &f.rec.Comparison
	return !c.Judged.IsZero() && len(c.Odd) == 0 && f.Since(f.rec.FalseAlarm).Abs() < falseAlarmRest
}

// SaysItDiffers reports whether a voter's etcd will not start since it found a peer's data to differ from its own.
func (m *Machine) SaysItDiffers() bool { return m.dataFault() == ticket.DiffersFromPeer }

// followComparison keeps the record's comparison true, and gives its verdict once there is one.
func (f *Facts) followComparison() {
	c := &f.rec.Comparison
	f.spendVerdict()
	if c.Begun.IsZero() || !f.quorum {
		return
	}
	stands, judged := f.AlarmStands(), !c.Judged.IsZero()
	switch {
	case f.InFuture(c.Begun) || f.InFuture(c.Judged), stands && (!c.UnderAlarm || f.Any(f.hasMovedOn) || judged && f.Any(f.wasNotAsked)):
		*c = plan.Comparison{}
		return
	case judged && !f.Corrupt() && len(c.Odd) == 0:
		f.rec.FalseAlarm = f.Now()
	case !judged && c.UnderAlarm == stands:
		f.judgeHashes()
	}
	stillAsked := c.Judged.IsZero() && f.Any((*Machine).SaysItDiffers)
	if !f.Corrupt() && !f.VotersDisagree() && !stillAsked {
		*c = plan.Comparison{}
	}
}

// spendVerdict drops a verdict on which an alarm may have been disarmed, unless that alarm is seen to be gone.
// One that stands now may be a new one, for new damage, and with no write between the two nothing else would show that.
func (f *Facts) spendVerdict() {
	c := &f.rec.Comparison
	gotNoReply := f.seen.Record.InFlight.Kind == plan.DisarmCorrupt // our own copy has already settled that step
	wasDone := !c.Judged.IsZero() && slices.ContainsFunc(f.rec.History, func(e plan.Entry) bool {
		return e.Kind == plan.DisarmCorrupt && e.At.After(c.Judged) && !f.InFuture(e.At)
	})
	switch {
	case gotNoReply && (f.Corrupt() || !f.quorum):
		*c = plan.Comparison{}
	case wasDone && f.AlarmStands():
		if len(c.Odd) == 0 {
			f.rec.FalseAlarm = f.Now()
		}
		*c = plan.Comparison{}
	}
}

// VerdictIsSaved reports whether a kept snapshot has the data that the voters agree on. A recent one of the same revision
// will do if none is odd, so that a disarm that is tried again and again does not fill the bucket.
func (f *Facts) VerdictIsSaved() bool {
	c := &f.rec.Comparison
	recent := f.KeptSince(c.Judged.Add(-falseAlarmRest))
	isItsSource := func(h plan.Hash) bool {
		return h.Member == recent.Member && h.Revision == recent.Revision && slices.Contains(c.Sound, h.Member)
	}
	return f.KeptSince(c.Judged).Name != "" || len(c.Odd) == 0 && slices.ContainsFunc(c.Hashes, isItsSource)
}

func (f *Facts) wasNotAsked(m *Machine) bool {
	return m.Serves() && !slices.ContainsFunc(f.rec.Comparison.Hashes, func(h plan.Hash) bool { return h.Member == m.MemberID() })
}

// hasMovedOn shows that the alarm was lifted since, so that the voters may have been hashed at different points.
func (f *Facts) hasMovedOn(m *Machine) bool {
	h, ok := f.hashOf(m)
	return ok && m.Serves() && m.status.Revision > h.Revision
}

func (f *Facts) hashOf(m *Machine) (plan.Hash, bool) {
	for _, h := range f.rec.Comparison.Hashes {
		if h.Member == m.MemberID() && h.Error == "" {
			return h, true
		}
	}
	return plan.Hash{}, false
}

func (f *Facts) hashesOfVoters() (hashes []plan.Hash) {
	for _, m := range f.machines {
		if h, ok := f.hashOf(m); ok {
			hashes = append(hashes, h)
		}
	}
	return hashes
}

func agree(a, b plan.Hash) bool {
	return a.Revision == b.Revision && a.Compacted == b.Compacted && a.Value == b.Value
}

// differ is not the opposite of agree: two hashes may be neither. Under the alarm,
// members that have applied the same log and reached different revisions have lost or gained writes.
func differ(a, b plan.Hash, underAlarm bool) bool {
	if a.Revision != b.Revision {
		return underAlarm
	}
	return a.Compacted == b.Compacted && a.Value != b.Value
}

// judgeHashes needs a majority that agrees, and a member that explains what etcd saw.
func (f *Facts) judgeHashes() {
	c, enough := &f.rec.Comparison, max(2, plan.Majority(f.voters))
	hashes := plan.Without(f.hashesOfVoters(), func(h plan.Hash) bool { return !f.OutvotedAt(h.Member).IsZero() })
	at := slices.IndexFunc(hashes, func(a plan.Hash) bool {
		return len(plan.Without(hashes, func(b plan.Hash) bool { return !agree(a, b) })) >= enough
	})
	if at < 0 {
		return
	}
	var sound, odd, namedButAgree, namedAndSilent []plan.ID
	var unchecked bool
	for _, m := range f.machines {
		id := m.MemberID()
		named := m.SaysItDiffers() || slices.Contains(f.alarms, plan.MemberAlarm{Member: id, Kind: plan.Corrupt})
		switch h, ok := f.hashOf(m); {
		case !m.IsVoter():
		case !f.OutvotedAt(id).IsZero(), ok && differ(h, hashes[at], c.UnderAlarm):
			odd = append(odd, id)
		case ok && agree(h, hashes[at]):
			if sound = append(sound, id); named {
				namedButAgree = append(namedButAgree, id)
			}
		case named:
			namedAndSilent = append(namedAndSilent, id)
		case m.Serves():
			return // clients would read from it
		default:
			unchecked = true
		}
	}
	if len(odd) == 0 && unchecked { // the damage may be that voter's, whomever etcd has named
		return
	}
	odd = append(odd, namedAndSilent...)
	if len(odd) == 0 && len(sound)-len(namedButAgree) >= enough {
		// etcd also hashes history that it then compacts away. It remembers the difference, and would raise the alarm again.
		odd = namedButAgree
		sound = plan.Without(sound, func(id plan.ID) bool { return slices.Contains(odd, id) })
	}
	c.Judged, c.Sound, c.Odd = f.Now(), sound, odd
	// What only the alarm said gives way to the verdict. What a snapshot's check found stays.
	f.rec.Damaged = plan.Without(f.rec.Damaged, func(d plan.Damage) bool {
		return slices.Contains(sound, d.Member) && d.Error == "" || slices.Contains(odd, d.Member) && d.Outvoted.IsZero()
	})
	for _, id := range odd {
		f.rec.AddDamage(plan.Damage{Member: id, Outvoted: f.Now()})
	}
}

// OutvotedAt is when a comparison found a member to be the odd one, or zero.
func (f *Facts) OutvotedAt(member plan.ID) time.Time {
	for _, d := range f.rec.Damaged {
		if d.Member == member {
			return d.Outvoted
		}
	}
	return time.Time{}
}
