package plan

import (
	"fmt"
	"slices"
	"time"

	"etcd-usher/internal/ticket"
)

// Quorum is the majority of n voters.
func Quorum(n int) int { return n/2 + 1 }

// Rule 1: learners enter one at a time, and are promoted only when they have caught up.

func (p *planner) learnerInSlot() *Seat { return p.first((*Seat).learner) }

// caughtUp is stricter than etcd, which accepts a learner that has received
// 90% of the log, has applied none of it, and has since died.
func (p *planner) caughtUp(s *Seat) bool {
	return s.Status != nil && s.Status.Applied >= p.Etcd.Mark
}

// mayServe lets a launch hook go: the instance is a voter and has served a linearizable read.
func mayServe(s *Seat) bool { return s.Healthy }

// Rule 2: a terminate hook is released only when the survivors confirm that the member is gone.

// mayStillBeMember says why an instance that no confirmed member is bound to could be one anyway.
func (p *planner) mayStillBeMember(s *Seat) string {
	if p.rec.InFlight.Kind == Admit && p.rec.InFlight.Instance == s.ID {
		return "its admission may still take effect"
	}
	if s.Power == PowerUnknown && p.first((*Seat).stranger) != nil {
		return "EC2 does not give its address, and one member matches no instance"
	}
	return ""
}

// Rule 3: no change leaves the healthy voters short of a quorum of the new membership.

// answeredAsItself is the test of health: the member answered just now, with the right ids.
func (p *planner) answeredAsItself(m *Member) bool {
	st := m.Answer.Etcd
	return st != nil && st.Cluster == p.rec.Cluster && st.Member == m.ID
}

// lasting leaves out voters that are healthy now but that no hook holds any more.
func (p *planner) lasting(except *Seat) int {
	return p.count(func(s *Seat) bool { return s != except && s.Healthy && s.Phase() != Going })
}

func (p *planner) quorumAfterRemoving(s *Seat) string {
	return shortOfQuorum("removing it", p.lasting(s), p.Voters-1)
}

func (p *planner) quorumAfterPromoting() string {
	return shortOfQuorum("promoting it", p.lasting(nil)+1, p.Voters+1)
}

func shortOfQuorum(change string, healthy, voters int) string {
	if healthy >= Quorum(voters) {
		return ""
	}
	return fmt.Sprintf("%s would leave %d healthy voters of %d, short of a quorum", change, healthy, voters)
}

// settleTime is how long a membership call with no answer may still take effect:
// etcd gives up on a proposal after 7 s, and the record is at most 5 s older than the call.
const settleTime = 12 * time.Second

// earlierChangeMayLand holds a change while another is undecided: each is safe alone, not both.
func (p *planner) earlierChangeMayLand(step Step) bool {
	return step.Kind.ChangesMembers() && p.rec.InFlight.Kind.ChangesMembers() && p.rec.InFlight.Key != step.Key
}

// settleInFlight forgets a step that shows in the confirmed list, or that no longer can.
func (p *planner) settleInFlight() {
	f := p.rec.InFlight
	m := p.member(f.Member)
	if !f.Kind.ChangesMembers() || p.Asked.Sub(f.At) > settleTime ||
		f.Kind == Remove && m == nil ||
		f.Kind == Promote && (m == nil || !m.Learner) ||
		f.Kind == Admit && slices.ContainsFunc(p.rec.Members, func(b Binding) bool { return b.Instance == f.Instance }) {
		p.rec.InFlight = Attempt{}
	}
}

// Rule 4: make before break.

// lastVoter, like every voter at a capacity of 0, leaves only on `usher dismantle`.
func (p *planner) lastVoter(s *Seat) bool { return s.Voter() && p.Voters == 1 }

// makeBeforeBreak returns why a live voter may leave, or else why it is held.
func (p *planner) makeBeforeBreak(s *Seat) (release, hold string) {
	desired := p.Cloud.Desired()
	left := p.count(func(o *Seat) bool {
		phase := o.Phase()
		return o != s && o.Healthy && (phase == Launching || phase == Serving || phase == Leaving)
	})
	groupMayWait := left >= Quorum(desired) && p.groupIsQuiet(s)
	switch {
	case left >= desired:
		return fmt.Sprintf("it is leaving, and %d healthy voters remain for a capacity of %d", left, desired), ""
	case groupMayWait && !p.launchesFail(s):
		return fmt.Sprintf("the group has launched nothing for %s and may be waiting for this instance to go", p.Policy.LaunchWait), ""
	case p.lastChance(s) && !p.Cloud.Group(s.Group).Retains:
		return "its hook is about to time out, and the group will not retain it", ""
	case groupMayWait:
		p.alarm(JoinStuck, fmt.Sprintf("%s is held since its replacement failed, and the group has started no other for %s", s.ID, p.Policy.LaunchWait))
	}
	return "", fmt.Sprintf("held until its replacement is a voter: %d of %d would remain", left, desired)
}

func (p *planner) groupIsQuiet(s *Seat) bool {
	launching := p.first(func(o *Seat) bool { return o.Phase() == Booting || o.Phase() == Launching }) != nil
	return !launching && p.Now.Sub(s.Clock.Since) >= p.Policy.LaunchWait && p.Now.Sub(p.rec.LastLaunch) >= p.Policy.LaunchWait
}

// launchesFail tells a group that backs off from one that waits for us: a broken image must not cost a good voter.
func (p *planner) launchesFail(s *Seat) bool {
	since := s.Clock.Since
	return p.rec.FailedJoins > 0 && !p.rec.LastFailure.Before(since) ||
		slices.ContainsFunc(p.Cloud.Groups, func(g Group) bool { return g.LaunchFailed.After(since.Add(-p.Policy.LaunchWait)) })
}

// Rule 5: a leader hands over before it leaves, to a caught-up voter that is staying.

// successor prefers the newest voter, which a refresh will not come for next.
func (p *planner) successor() *Seat {
	for _, s := range slices.Backward(p.Seats) {
		if s.Healthy && !s.Leader && p.caughtUp(s) && !p.damaged(s) && (s.wantsIn() || s.stranger()) {
			return s
		}
	}
	return nil
}

// Rule 6: a voter is reaped without a hook only on two pieces of evidence.

// unreachable is the first piece. A reboot, or a fault between it and us alone, is not enough.
func unreachable(s *Seat) bool {
	if s.Status != nil || s.Member.Peers == Reached {
		return false
	}
	// Where the peers cannot be asked, only a machine that runs no etcd is beyond doubt.
	return s.Member.Peers == Unreached || s.poweredOff() || lostData(s)
}

// deathCertificate is the second. A member that matched no instance never has one.
func deathCertificate(s *Seat) string {
	switch {
	case s.poweredOff():
		return "its instance is " + string(s.Power)
	case s.Unhealthy:
		return "the group says that its instance is unhealthy"
	case lostData(s):
		return "its instance has lost its data"
	}
	return ""
}

func lostData(s *Seat) bool {
	return s.nodeIs(ticket.Waiting) && (s.Member.Name != "" || s.Voter())
}

// Rule 7: a cluster is founded once, and then its id is pinned.

// earlierCluster returns any sign that a cluster exists or has existed.
func (p *planner) earlierCluster() string {
	blank := func(s Snapshot) bool {
		return s.Checked && s.Revision == unwritten && slices.Contains(p.rec.Retired, s.Cluster)
	}
	if n := len(without(p.Cloud.Bucket.Snapshots, blank)); n > 0 {
		return fmt.Sprintf("the bucket holds %d snapshots", n)
	}
	for _, s := range p.Seats {
		phase := s.Phase()
		switch {
		case s.ID == p.rec.Founder.Instance:
		case phase == Serving:
			return s.ID + " is in service"
		case s.Power == Gone:
		case p.Policy.SelfJoining && phase == Launching: // it founds the cluster itself
		case s.Answer.Etcd != nil || s.Node != nil && (s.Node.State != ticket.Waiting || s.Node.ForeignData):
			return s.ID + " has etcd data"
		case phase != Booting && phase != Launching && !s.warm() && !s.Clock.Newborn && s.Node == nil:
			return s.ID + " does not answer and may have etcd data"
		}
	}
	return ""
}

// mayHaveJoined is a launching instance that could be a learner of a cluster which the record has forgotten.
func mayHaveJoined(s *Seat) bool {
	return s.Phase() == Launching && !s.Clock.Newborn && s.Power != Gone
}

// foreigner is an instance of ours that answers for a cluster we have never known.
// A founder that we gave up on may, and is on its way out.
func (p *planner) foreigner() *Seat {
	return p.first(func(s *Seat) bool {
		st := s.Answer.Etcd
		return st != nil && st.Cluster != p.rec.Cluster && !p.retired(st) && s.Clock.GaveUp == ""
	})
}

func (p *planner) retired(st *Status) bool {
	return st != nil && slices.Contains(p.rec.Retired, st.Cluster)
}

// Rule 8, that events only wake the function, holds because an Observation has no events.
// Rule 9, that every wait has a reason and an end, is Seat.Waiting, clocks.go and alarms.go.
