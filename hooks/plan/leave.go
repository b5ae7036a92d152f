package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// DrainedTag is the instance tag that ends the wait for a drain.
const DrainedTag = "etcd-usher:drained"

// nextDeparture picks the one voter to remove now, and says why the other leavers wait.
// The dead go first and the leader last, so that one handover is enough.
func (p *planner) nextDeparture() *Seat {
	rank := func(s *Seat) int {
		switch {
		case s.Leader:
			return 2
		case s.Healthy:
			return 1
		}
		return 0
	}
	var next *Seat
	for _, s := range p.Seats {
		if !s.Voter() {
			continue
		}
		release, hold := p.mayLeave(s)
		if release != "" {
			hold = p.quorumAfterRemoving(s)
		}
		// To unlist a second voter meanwhile could leave clients with none.
		if f := p.rec.InFlight; release != "" && f.Kind == Remove && f.Member != s.Member.ID {
			hold = p.undecided()
			p.poll(pollEtcd)
		}
		if hold != "" {
			s.Waiting = hold
		} else if release != "" {
			s.departure, s.Waiting = release, "waiting its turn to be removed"
			if next == nil || rank(s) < rank(next) {
				next = s
			}
		}
	}
	return next
}

func (p *planner) mayLeave(s *Seat) (release, hold string) {
	if why := deathCertificate(s); why != "" && unreachable(s) {
		return "etcd cannot reach it and " + why, ""
	}
	if s.Phase() != Leaving {
		return "", ""
	}
	if p.Cloud.Desired() == 0 && !p.lastVoter(s) {
		return "", "every voter is held at a desired capacity of 0; raise it, or run `usher dismantle`"
	}
	if p.lastVoter(s) {
		return "", "it is the last voter and holds the only copy of the data; raise the desired capacity, or run `usher dismantle`"
	}
	if s.Status == nil && s.Member.Peers != Reached {
		return "it is leaving and its etcd is down", ""
	}
	if release, hold = p.makeBeforeBreak(s); release == "" {
		return "", hold
	}
	if end := s.Clock.Since.Add(p.Policy.DrainWait); !s.Drained && p.Now.Before(end) && !p.lastChance(s) {
		s.Deadline = end
		return "", "waiting for the node to drain and be tagged " + DrainedTag
	}
	if source := p.snapshotSource(); p.Voters <= 3 && source != nil && p.revision(source) > unwritten && !p.lastChance(s) &&
		!p.saveSince(s.Clock.Since, "the cluster is about to have fewer than three voters") {
		return "", "waiting for a snapshot, since fewer than three voters would remain"
	}
	if s.Leader && p.successor() == nil {
		p.poll(pollEtcd)
		return "", "it leads, and no caught-up voter is staying to take over"
	}
	return release, ""
}

// depart takes the next of three steps: unlist, hand over, remove.
func (p *planner) depart(s *Seat, unlisted bool) {
	joiner := p.first(p.starting)
	switch {
	case !unlisted:
		s.Waiting = "waiting for its endpoint to be unlisted"
	case s.Healthy && joiner != nil:
		s.Waiting = fmt.Sprintf("waiting for %s to start, since a removal would outdate its member list", joiner.Name())
		p.poll(pollEtcd)
	case s.Leader:
		to := p.successor()
		step := s.step(HandOver, fmt.Sprintf("the leader is leaving and %s is staying", to.Name())).via(s)
		step.Member = to.Member.ID
		p.offer(s, step)
	case s.Status == nil && s.Member.ID == p.elder(s).Status.Leader:
		s.Waiting = "it leads, but we cannot reach it to ask for a handover"
		p.poll(pollEtcd)
	default:
		p.offer(s, s.step(Remove, s.departure).via(p.elder(s)))
	}
}

// starting reports whether a new member is between its add and its first start.
// Our own nodes just ask for a fresh list, so they are not waited for long.
func (p *planner) starting(s *Seat) bool {
	return s.Member != nil && s.Member.Name == "" && s.wantsIn() &&
		(p.Policy.SelfJoining || p.Now.Sub(s.Clock.Stuck) < 5*time.Second)
}

// publish lists the voters, less the one about to be removed, and reports whether that is done.
func (p *planner) publish(departing *Seat) bool {
	var urls []string
	for _, s := range p.Seats {
		mayBeGone := s.Voter() && p.rec.InFlight.Kind == Remove && p.rec.InFlight.Member == s.Member.ID
		if s.Voter() && s.Member.Name != "" && s != departing && !mayBeGone {
			urls = append(urls, s.Member.Endpoint)
		}
	}
	slices.Sort(urls)
	want := strings.Join(urls, ",")
	// Parameter Store reads can be stale and the parameter can be edited, so both must agree.
	if p.rec.Endpoints == want && p.Cloud.Endpoints == want && !p.rec.Publishing {
		return true
	}
	p.offer(nil, Step{Key: Key{Kind: Publish}, Reason: "the voters are " + want, Endpoints: want})
	return false
}

// completeHooks answers each open hook that has earned an answer.
func (p *planner) completeHooks() {
	for _, s := range p.Seats {
		switch {
		case !s.HookOpen():
		case s.Phase() == Leaving && s.Member == nil:
			p.release(s, "it is not a member")
		case s.Phase() == Leaving:
		case mayServe(s):
			p.rec.FailedJoins = 0
			p.offer(s, s.step(Continue, "it is a voter and has served a linearizable read"))
		case s.Clock.GaveUp != "" && !s.learner():
			p.offer(s, s.step(Abandon, s.Clock.GaveUp))
		case s.Voter() && s.Waiting == "":
			s.Waiting = "waiting for it to serve a linearizable read: " + problem(s)
			p.poll(pollEtcd)
		}
	}
}

func (p *planner) release(s *Seat, reason string) {
	if s.Waiting = p.mayStillBeMember(s); s.Waiting != "" {
		return
	}
	if s.Clock.Keep && s.Power != Gone && p.Cloud.Group(s.Group).Retains {
		p.offer(s, s.step(Abandon, "the group retains it, since its disk holds data from before the restore"))
		return
	}
	if p.holdsSetAsideData(s) {
		// The group may launch nothing while the hook is open, and then the new generation could never be whole.
		switch {
		case !p.groupIsQuiet(s) && !p.lastChance(s):
			s.Waiting = "its disk holds data from before the restore, so it stays until the new generation is whole"
			return
		case p.Cloud.Group(s.Group).Retains:
			p.offer(s, s.step(Abandon, "the group retains it, since its disk holds data from before the restore"))
			return
		}
	}
	p.offer(s, s.step(Continue, reason))
}

// moveLeadOffDamage keeps new members from copying bad data: a learner is given the leader's file.
func (p *planner) moveLeadOffDamage() {
	if s, to := p.leader(), p.successor(); s != nil && to != nil && p.damaged(s) {
		step := s.step(HandOver, fmt.Sprintf("the leader's data is damaged, and that of %s is not", to.Name())).via(s)
		step.Member = to.Member.ID
		p.offer(s, step)
	}
}

// heal has the group replace an instance in service that nobody has reached for a long time.
func (p *planner) heal() {
	busy := p.first(func(s *Seat) bool { return s.Unhealthy && !s.Healthy && (s.Member != nil || s.Phase() == Serving) })
	for _, s := range p.Seats {
		if s.Phase() != Serving || s.Power != Running || s.Unhealthy || s.learner() || s.Healthy || s.Clock.Stuck.IsZero() && s.Clock.GaveUp == "" {
			continue
		}
		if s.Clock.GaveUp != "" {
			s.Waiting = s.Clock.GaveUp
		}
		if p.Policy.HealAfter == 0 {
			continue
		}
		s.Deadline = s.Clock.Stuck.Add(p.Policy.HealAfter)
		switch {
		case p.Now.Before(s.Deadline):
		case busy != nil:
			s.Waiting = "to be replaced after " + busy.ID
		default:
			p.offer(s, s.step(MarkUnhealthy, fmt.Sprintf("for %s, %s", p.Policy.HealAfter, s.Waiting)))
			busy = s
		}
	}
}
