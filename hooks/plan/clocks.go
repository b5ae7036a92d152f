package plan

import (
	"fmt"
	"time"

	"etcd-usher/internal/ticket"
)

// forgetAfter is how long the clock of an unlisted instance is kept. It outlasts
// a stale listing, and a member that was added just before its instance died.
const forgetAfter = 10 * time.Minute

func (p *planner) loadClock(s *Seat) {
	c := p.rec.Clocks[s.ID]
	if s.Lifecycle == "" {
		s.Clock = c
		return
	}
	if s.Phase() == Serving && p.Now.Sub(c.Seen) > forgetAfter+p.Policy.HealAfter { // from an old record: nobody was timing it
		c.Stuck = time.Time{}
	}
	phase := s.Phase()
	if c.Lifecycle != s.Lifecycle {
		c.Lifecycle, c.Since, c.Stuck = s.Lifecycle, p.Now, time.Time{}
		if phase == Launching { // the same id comes back from a warm pool or a root-volume swap
			c.GaveUp = ""
		}
	}
	if phase == Booting || phase == Launching {
		p.rec.LastLaunch = p.Now
		// Published endpoints tell of a cluster that the record has forgotten, which it may have joined.
		c.Newborn = p.rec.Cluster == 0 && (p.Cloud.Endpoints == "" || c.Newborn || s.nodeIs(ticket.Waiting))
	}
	if len(s.Addrs) > 0 {
		c.Addr = s.Addrs[0]
	}
	c.Keep = c.Keep && !s.Retained() && !s.nodeIs(ticket.Waiting)
	c.Seen = p.Now
	s.Clock = c
	if hook := p.Cloud.Group(s.Group).Hook(&s.Instance); s.HookOpen() && hook.Limit > 0 {
		// The hook may have been open for one heartbeat timeout before we saw it.
		s.HookLimit = c.Since.Add(hook.Limit - hook.Heartbeat)
	}
}

func (p *planner) storeClocks() {
	for id, c := range p.rec.Clocks {
		if p.Now.Sub(c.Seen) > forgetAfter {
			delete(p.rec.Clocks, id)
		}
	}
	for _, s := range p.Seats {
		phase := s.Phase()
		switch {
		case s.Lifecycle == "":
		case s.Healthy && (phase == Serving || phase == Launching && s.HookClosed):
			delete(p.rec.Clocks, s.ID)
		default:
			if p.rec.Clocks == nil {
				p.rec.Clocks = map[string]Clock{}
			}
			p.rec.Clocks[s.ID] = s.Clock
		}
	}
}

// pauseClock keeps the time since the last look from counting against an instance.
// To start it afresh instead would let one throttled call now and then put off a deadline for ever.
func (p *planner) pauseClock(s *Seat) {
	if was := p.Observation.Record.Clocks[s.ID]; !s.Clock.Stuck.IsZero() && s.Lifecycle != "" {
		s.Clock.Stuck = p.Now.Add(-max(0, was.Seen.Sub(was.Stuck)))
	}
}

// runClocks times each instance that ought to be a healthy voter, and gives up on joins that fail.
func (p *planner) runClocks() {
	p.timing = true
	for _, s := range p.Seats {
		phase := s.Phase()
		if phase != Launching && phase != Serving || s.Clock.GaveUp != "" {
			continue
		}
		if phase == Launching && !s.Healthy && (s.poweredOff() || s.Unhealthy) {
			p.giveUp(s, "it died while joining")
			continue
		}
		if len(s.Addrs) == 0 {
			p.pauseClock(s)
			continue
		}
		if s.Waiting = p.ownDelay(s); s.Waiting == "" {
			s.Clock.Stuck = time.Time{}
			continue
		}
		if p.progresses(s) || s.Clock.Stuck.IsZero() {
			s.Clock.Stuck = p.Now
		}
		if phase == Serving && !s.learner() && s.ID != p.rec.Founder.Instance {
			continue // heal has its own deadline
		}
		if p.poll(pollSlow); s.Member != nil || s.nodeIs(ticket.Running) || p.Policy.SelfJoining {
			p.poll(pollEtcd)
		}
		if s.Deadline = s.Clock.Stuck.Add(p.Policy.JoinTimeout); !p.Now.Before(s.Deadline) {
			p.giveUp(s, fmt.Sprintf("no progress for %s: %s", p.Policy.JoinTimeout, s.Waiting))
		}
	}
}

// hasCaughtUp, as a clock's Applied, keeps a learner that nobody promotes from
// passing for one that makes progress each time it falls behind for a moment.
const hasCaughtUp = 1 << 53

// progresses notes how far a learner has come, and reports whether that is further than before.
func (p *planner) progresses(s *Seat) bool {
	switch {
	case !s.learner():
		s.Clock.Applied = 0
	case p.caughtUp(s):
		s.Clock.Applied = hasCaughtUp
	case s.Status != nil && s.Status.Applied > s.Clock.Applied:
		s.Clock.Applied = s.Status.Applied
		return true
	}
	return false
}

func (p *planner) giveUp(s *Seat, reason string) {
	s.Clock.GaveUp, s.Deadline = reason, time.Time{}
	p.rec.FailedJoins++
	p.rec.LastFailure = p.Now
}

// ownDelay says what the instance itself has yet to do. Time in the queue is not its own.
func (p *planner) ownDelay(s *Seat) string {
	switch {
	case s.Healthy:
		return ""
	case s.Voter():
		if !unreachable(s) {
			return ""
		}
		return "neither we nor its peers reach its etcd: " + problem(s)
	case s.learner():
		if p.caughtUp(s) && !p.Policy.SelfJoining || p.corrupt() {
			return ""
		}
		return p.learnerDelay(s)
	case p.Policy.SelfJoining:
		if p.learnerInSlot() != nil || p.Healthy < p.Voters {
			return ""
		}
		return "waiting for it to add its own member"
	case s.ID == p.rec.Founder.Instance:
		return "waiting for the founder's etcd: " + problem(s)
	}
	return p.unfit(s)
}

func (p *planner) learnerDelay(s *Seat) string {
	switch {
	case p.caughtUp(s) || s.Status != nil && s.Clock.Applied == hasCaughtUp:
		return "waiting for the distribution to promote it"
	case s.Status != nil:
		return fmt.Sprintf("catching up, %d entries behind", p.Etcd.Mark-s.Status.Applied)
	}
	return "waiting for its learner, which is silent while it receives a snapshot: " + problem(s)
}

func problem(s *Seat) string {
	switch {
	case s.Node != nil && s.Node.Problem != "":
		return s.Node.Problem
	case s.Answer.Problem != "":
		return s.Answer.Problem
	}
	return "no answer"
}

// hookWithin reports whether less than the given share of the hook's life is left, or less than most.
func (p *planner) hookWithin(s *Seat, share, most time.Duration) (time.Time, bool) {
	from := s.HookLimit.Add(-min(most, p.Cloud.Group(s.Group).Hook(&s.Instance).Limit/share))
	return from, !s.HookLimit.IsZero() && !p.Now.Before(from)
}

func (p *planner) lastChance(s *Seat) bool {
	_, near := p.lastChanceFrom(s)
	return near
}

// lastChanceFrom leaves time for a handover and a removal, or for a large snapshot.
func (p *planner) lastChanceFrom(s *Seat) (time.Time, bool) {
	return p.hookWithin(s, 8, 10*time.Minute)
}
