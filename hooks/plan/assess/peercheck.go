package assess

import (
	"time"

	"etcd-usher/hooks/plan"
)

// Where no metrics can be read, etcd has one other way to say whether it is connected to a voter:
// it refuses to add a member while it has too few. A CheckPeers step asks that, with an addition that cannot succeed.
const (
	// refusalLasts is well over the 5 s for which etcd also refuses after any voter has connected.
	refusalLasts = 10 * time.Second
	// checkHolds outlasts the time between two scheduled runs, and checkAgainAfter does not.
	checkHolds      = 100 * time.Second
	checkAgainAfter = 45 * time.Second
	// A removal rests only on a refusal that is this fresh.
	checkIsFresh = 5 * time.Second
)

// verdictOfPeerCheck draws only what must follow. An answer counts voters, and names none.
//
// Of three voters, with two serving, etcd needs all three: both answers tell. Of five, with four serving,
// a newer etcd needs four: it accepts whatever has become of the fifth.
func (f *Facts) verdictOfPeerCheck(m *Machine) Health {
	o, needed := f.outageOf(m), f.connectedVotersNeededToAdd()
	age, refused := f.Since(o.Checked).Abs(), !o.RefusedSince.IsZero()
	switch {
	case age > checkHolds || mayBeRemoved(m) && refused && age > checkIsFresh:
		return Silent
	case !refused && needed == f.voters:
		return Unseen
	case refused && o.Checked.Sub(o.RefusedSince) >= refusalLasts && f.serving+1 >= needed:
		return Unreachable
	}
	return Silent
}

func mayBeRemoved(m *Machine) bool { return m.Leaving() || m.MarkedUnhealthy() }

// sparesAVoterFrom is, for a minor version of etcd 3, the first patch that adds a member while some voter is missing.
var sparesAVoterFrom = map[int]int{5: 30, 6: 11}

// connectedVotersNeededToAdd goes by the version of the voter that is asked, which is the oldest that serves.
func (f *Facts) connectedVotersNeededToAdd() int {
	asked := f.First((*Machine).Serves)
	if asked == nil {
		return f.voters
	}
	if v := parse(asked.status.Version); v.patch < sparesAVoterFrom[v.minor] {
		return f.voters
	}
	return min(f.voters, plan.Majority(f.voters+1))
}

// NextPeerCheck is when a CheckPeers step would tell something about a voter, and whether the answer so far is open.
// The time is zero if there is no need for one.
func (f *Facts) NextPeerCheck(m *Machine) (at time.Time, open bool) {
	switch o := m.outage; {
	case !m.IsVoter() || !m.peersCannotSay || m.PoweredOff() || m.LostItsData() || m.health == Stuck:
		return time.Time{}, false
	case o.Checked.IsZero():
		return o.Since.Add(OutageLasts / 2), true
	case !o.RefusedSince.IsZero() && o.Checked.Sub(o.RefusedSince) < refusalLasts:
		return o.Checked.Add(refusalLasts / 2), true
	case !o.RefusedSince.IsZero() && mayBeRemoved(m):
		return o.Checked.Add(checkIsFresh), false
	default:
		return o.Checked.Add(checkAgainAfter), false
	}
}
