package assess

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

// This file is the evidence over time: how long a voter has failed to serve while a quorum has.

const (
	// OutageLasts is how long a voter must fail before anything is done about it.
	// It outlasts a restart, and an election with a timeout of 5 s.
	OutageLasts = 10 * time.Second
	// noteEvery keeps an outage from changing the record at every look.
	noteEvery = 5 * time.Second
	// madeUpAt is how many seconds of serving make up for one of failing.
	// So a voter that is down more than a third of the time reaches HealAfter in the end.
	madeUpAt = 2
	// flappingFrom is how many failures that are not yet made up for make a voter Flapping.
	flappingFrom = 3
)

func (f *Facts) outageOf(m *Machine) *plan.Outage {
	i := slices.IndexFunc(f.rec.Members, func(b plan.Binding) bool { return b.Member == m.member.ID })
	return &f.rec.Members[i].Outage // each member in f.machines came from a binding
}

// owed is the downtime that serving has yet to make up for, not counting a failure that goes on.
func (f *Facts) owed(o *plan.Outage) time.Duration {
	if !o.Since.IsZero() {
		return o.Earlier
	}
	return max(0, o.Earlier-f.Since(o.Seen)/madeUpAt)
}

func (f *Facts) isFlapping(m *Machine) bool {
	o := f.outageOf(m)
	if !o.Since.IsZero() { // it has only just come back
		return o.Count+1 >= flappingFrom
	}
	return o.Count >= flappingFrom && f.owed(o) > 0
}

// followOutages counts the time between two looks as whatever the earlier one found.
func (f *Facts) followOutages() {
	for _, m := range f.machines {
		if !m.IsVoter() {
			continue
		}
		o := f.outageOf(m)
		if !o.Seen.IsZero() && (f.Since(o.Seen) > forgetAfter+2*f.seen.Policy.HealAfter || f.InFuture(o.Seen)) {
			*o = plan.Outage{} // it is from an old record, or nobody has been looking
		}
		switch {
		case f.stage != Running:
			f.pauseOutage(o)
		case m.health == Unseen: // its peers vouch for it
			*o = plan.Outage{Checked: o.Checked}
		case m.Serves():
			f.endOutage(o)
		case o.Since.IsZero():
			o.Earlier, o.Since, o.Seen = f.owed(o), f.Now(), f.Now()
		case f.Since(o.Seen) >= noteEvery:
			o.Seen = f.Now()
		}
		m.outage = *o
		m.outageLasts = !o.Since.IsZero() && f.Since(o.Since) >= OutageLasts
	}
}

// pauseOutage keeps the time without a quorum, or paused, from counting against a voter.
func (f *Facts) pauseOutage(o *plan.Outage) {
	if gap := f.Since(o.Seen); !o.Since.IsZero() && gap >= noteEvery {
		o.Since, o.Seen = o.Since.Add(gap), f.Now()
	}
}

func (f *Facts) endOutage(o *plan.Outage) {
	if !o.Since.IsZero() {
		most := max(f.seen.Policy.HealAfter, time.Minute)
		*o = plan.Outage{Seen: f.Now(), Earlier: min(most, o.Earlier+f.Since(o.Since)), Count: o.Count + 1}
	}
	if f.owed(o) == 0 {
		*o = plan.Outage{}
	}
}

// OutageIsNew reports whether a voter has begun to fail, and it is too soon to say whether that will last.
func (m *Machine) OutageIsNew() bool { return !m.outage.Since.IsZero() && !m.outageLasts }

// Publishable reports whether clients should be sent to the member. Silence counts against it too, once that has lasted.
func (m *Machine) Publishable() bool {
	return m.IsVoter() && m.HasStarted() && m.health != Flapping && !m.outageLasts
}

// Where no metrics can be read, etcd has one other way to say whether it is connected to a voter:
// it refuses to add a member while it lacks one. A CheckPeers step asks that, with an addition that cannot succeed.
const (
	// refusalLasts is well over the 5 s for which etcd also refuses after any voter has connected.
	refusalLasts = 10 * time.Second
	// checkHolds outlasts the time between two scheduled runs, and checkAgainAfter does not.
	checkHolds      = 100 * time.Second
	checkAgainAfter = 45 * time.Second
)

func (f *Facts) verdictOfPeerCheck(m *Machine) Health {
	o := f.outageOf(m)
	// A refusal does not say which voter is missing, so it counts only where no other is known to be.
	anotherIsToBlame := f.Any(func(other *Machine) bool {
		return other != m && other.IsVoter() && !other.Serves() && (other.status != nil || other.PoweredOff())
	})
	switch {
	case o.Checked.IsZero() || f.Since(o.Checked).Abs() > checkHolds:
		return Silent
	case o.RefusedSince.IsZero() && f.voters <= 3: // with more voters, newer releases of etcd can spare one
		return Unseen
	case !o.RefusedSince.IsZero() && o.Checked.Sub(o.RefusedSince) >= refusalLasts && !anotherIsToBlame:
		return Unreachable
	}
	return Silent
}

// NextPeerCheck is when a CheckPeers step would tell something about a voter, and whether the answer so far is open.
// The time is zero if there is no need for one.
func (f *Facts) NextPeerCheck(m *Machine) (at time.Time, open bool) {
	switch o := m.outage; {
	case !m.IsVoter() || !m.peersCannotSay || m.health == Dead || m.health == Stuck:
		return time.Time{}, false
	case o.Checked.IsZero():
		return o.Since.Add(OutageLasts / 2), true
	case !o.RefusedSince.IsZero() && o.Checked.Sub(o.RefusedSince) < refusalLasts:
		return o.Checked.Add(refusalLasts / 2), true
	default:
		return o.Checked.Add(checkAgainAfter), false
	}
}
