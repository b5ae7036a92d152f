// Package plan decides what to do next. It is pure: an observation goes in,
// the time included, and one step and its reason come out.
//
// The rules are named functions in rules.go. Every step that is offered is safe
// by itself, so the order below is about speed and never about safety.
package plan

import (
	"cmp"
	"fmt"
	"time"
)

// Decision is what to do next, and why everything else waits.
type Decision struct {
	Step Step // no Kind when there is nothing to do now
	// Record is the observed record with its bindings and clocks brought up to date.
	Record        Record
	RecordChanged bool
	// Poll is how soon to look again. It is zero when nothing is open.
	Poll time.Duration

	Seats []*Seat
	// Blocked says what stops every change.
	Blocked string
	Notes   []string
	Alarms  []Alarm

	Quorum          bool
	Voters, Healthy int
	// NewestSnapshot is when the latest good snapshot of this generation was begun.
	NewestSnapshot time.Time
}

const (
	pollEtcd = 50 * time.Millisecond  // the awaited thing shows in etcd or on a node
	pollSlow = 250 * time.Millisecond // likewise, but it is not likely to come soon
	pollAWS  = time.Second            // it shows in AWS, whose quota is the whole account's
)

type planner struct {
	*Observation
	Decision
	rec *Record // Decision.Record
	// timing is set once it is known that a delay is an instance's own fault.
	timing bool
}

// Next decides on one step.
func Next(o *Observation) Decision {
	p := newPlanner(o)
	p.decide()
	if !p.timing {
		for _, s := range p.Seats {
			p.pauseClock(s)
		}
	}
	p.rehearse()
	p.saveBeforeLimit()
	p.saveOnSchedule()
	p.prune()
	p.NewestSnapshot = p.newestSnapshot()
	p.raiseAlarms()
	p.storeClocks()
	p.RecordChanged = p.rec.differs(&o.Record)
	return p.Decision
}

func newPlanner(o *Observation) *planner {
	p := &planner{Observation: o}
	p.Decision.Record = o.Record.Clone()
	p.rec = &p.Decision.Record
	if p.rec.distrustDates(o.Now) {
		p.rec.note(Key{Kind: repaired}, "the record had dates in the future, and they are ignored", o.Now)
	}
	p.distrustFounding()
	p.seat()
	p.noteStopped()
	p.noteDamage()
	return p
}

func (p *planner) decide() {
	switch {
	case p.Fault != "":
		p.block(Blocked, p.Fault)
	case p.Cloud.Paused:
		p.block(Blocked, "paused; run `usher resume`")
	case p.cuttingOver():
		p.cutOver()
	case p.dismantling():
		p.dismantle()
	case p.startFounder():
	case p.rec.Cluster == 0:
		p.found()
	default:
		p.maintain()
	}
}

// maintain looks after a cluster that exists.
func (p *planner) maintain() {
	if s := p.foreigner(); s != nil {
		p.block(Blocked, fmt.Sprintf("%s answers for cluster %s, but this one is %s; stop that etcd, or run `usher adopt` if it is the right one",
			s.ID, s.Answer.Etcd.Cluster, p.rec.Cluster))
		return
	}
	if why := p.lockedOut(); why != "" {
		p.block(Blocked, why)
		return
	}
	if !p.Quorum {
		p.block(QuorumLost, fmt.Sprintf("no quorum: %d of %d voters are healthy%s; bring voters back, or run `usher restore`",
			p.Healthy, max(p.Voters, len(p.rec.Members)), p.firstProblem()))
		return
	}
	p.runClocks()
	departing := p.nextDeparture()
	published := p.publish(departing)
	if departing != nil && !departing.Healthy {
		p.depart(departing, published) // a dead voter blocks admissions, so it goes first
	}
	p.clearLearners()
	p.completeHooks()
	p.advanceJoins()
	if departing != nil && departing.Healthy {
		p.depart(departing, published)
	}
	p.resetLeftovers()
	p.heal()
	p.moveLeadOffDamage()
	p.finishRestore()
}

// offer proposes a step for a seat. The first one offered that can be taken is chosen.
func (p *planner) offer(s *Seat, step Step) {
	reason := string(step.Kind) + ", because " + step.Reason
	if refusal, ok := p.Refused[step.Key]; ok {
		reason = refusal.Reason
	} else if p.earlierChangeMayLand(step) {
		reason = p.undecided()
	} else if step.Kind.Long() && p.rec.Running.Kind != "" {
		reason = "waiting for the " + string(p.rec.Running.Kind) + " of " + p.rec.Running.Instance + " to end"
	} else if p.Step.Kind == "" {
		p.Step = step
	}
	if s != nil {
		s.Waiting = reason
	} else {
		p.Notes = append(p.Notes, reason)
	}
	if step.Kind.Long() {
		p.poll(pollSlow)
	} else {
		p.poll(pollEtcd)
	}
}

func (p *planner) undecided() string {
	return fmt.Sprintf("the outcome of an earlier %s of %s is not known yet", p.rec.InFlight.Kind, p.rec.InFlight.Instance)
}

func (p *planner) poll(every time.Duration) {
	if p.Poll == 0 || every < p.Poll {
		p.Poll = every
	}
}

// explainHooks gives a reason to each open hook that has none of its own.
func (p *planner) explainHooks(reason string) {
	for _, s := range p.Seats {
		if s.HookOpen() && s.Waiting == "" {
			s.Waiting = reason
		}
	}
}

// block stops every change. Hooks are held and their heartbeats go on.
func (p *planner) block(kind AlarmKind, reason string) {
	p.Blocked = reason
	p.alarm(kind, reason)
	for _, s := range p.Seats {
		if s.HookOpen() {
			s.Waiting = "held while changes are blocked"
			// An election ends within seconds, and the work should go on as soon as it does.
			p.poll(pollSlow)
		}
	}
}

// lockedOut tells a cluster that we cannot get into from one that is down, which a restore would replace.
func (p *planner) lockedOut() string {
	if s := p.first(func(s *Seat) bool { return s.Answer.Denied && s.Phase() == Serving }); s != nil && !p.Quorum {
		return fmt.Sprintf("the function cannot get into %s (%s); the cluster itself may be well, so mend the certificates or the login", s.ID, s.Answer.Problem)
	}
	return ""
}

// firstProblem prefers a member's to that of an instance which may still be booting.
func (p *planner) firstProblem() string {
	troubled := func(s *Seat) bool { return s.Answer.Problem != "" && s.Node == nil }
	if s := cmp.Or(p.first(func(s *Seat) bool { return troubled(s) && p.recorded(s) }), p.first(troubled)); s != nil {
		return fmt.Sprintf(" (%s: %s)", s.ID, s.Answer.Problem)
	}
	return ""
}
