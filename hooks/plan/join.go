package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"etcd-usher/internal/ticket"
)

// advanceJoins moves the learner on, or fills the learner slot from the queue.
func (p *planner) advanceJoins() {
	learner := p.learnerInSlot()
	if learner != nil && learner.wantsIn() && !p.Policy.SelfJoining && !lostData(learner) {
		p.advanceLearner(learner)
	}
	var queue []*Seat
	for _, s := range p.Seats {
		if s.Member == nil && s.wantsIn() && s.Waiting == "" {
			queue = append(queue, s)
		}
	}
	slices.SortStableFunc(queue, func(a, b *Seat) int { return a.Clock.Since.Compare(b.Clock.Since) })
	ahead := learner
	for _, s := range queue {
		switch {
		case len(s.Addrs) == 0:
			s.Waiting = cmp.Or(s.Unknown, "waiting for EC2 to give its address")
		case ahead != nil:
			s.Waiting = "in the queue behind " + ahead.Name()
		case p.addressTaken(s):
			s.Waiting = "another member still has its address"
		case p.Policy.SelfJoining:
			s.Waiting = "it cannot add its member while a voter is unhealthy"
		case p.corrupt():
			s.Waiting = corruptReason
		case p.leader() != nil && p.damaged(p.leader()):
			s.Waiting = "the leader's data is damaged, and a new member would copy it"
		default:
			step := s.step(Admit, "it is ready and the learner slot is free").via(p.elder(nil))
			step.PeerURL = p.peerURL(s)
			p.offer(s, step)
			ahead = s
		}
	}
}

func (p *planner) addressTaken(s *Seat) bool {
	return slices.ContainsFunc(p.Etcd.Members, func(m Member) bool { return shareAddr(m.Addrs, s.Addrs) })
}

const corruptReason = "admissions stop while etcd has a CORRUPT alarm, since a new member could copy bad data"

func (p *planner) advanceLearner(s *Seat) {
	switch {
	case p.corrupt():
		s.Waiting = corruptReason
	case s.nodeIs(ticket.Waiting):
		p.offer(s, s.ticket(Invite, "it is a learner and needs the member list", ticket.Ticket{Kind: ticket.Join, Members: p.memberList(s)}))
	case p.caughtUp(s):
		p.poll(pollEtcd)
		if s.Waiting = p.quorumAfterPromoting(); s.Waiting != "" {
			return
		}
		// With auth on, older followers cannot forward a promotion.
		via := p.leader()
		if via == nil {
			via = p.elder(nil)
		}
		p.offer(s, s.step(Promote, "it has applied all that was committed").via(via))
	}
}

// unfit says why an instance cannot be admitted, before any membership changes.
func (p *planner) unfit(s *Seat) string {
	switch n := s.Answer.Node; {
	case n == nil:
		return "waiting for `usher join` to answer: " + problem(s)
	case s.Node == nil:
		return fmt.Sprintf("its address answers as %s of cluster %q", n.Instance, n.Cluster)
	case n.State != ticket.Waiting:
		return "it runs etcd on data that belongs to no member"
	}
	var running []string
	for _, o := range p.Seats {
		if o.Status != nil {
			running = append(running, o.Status.Version)
		}
	}
	return CannotJoin(s.Node.Version, running)
}

// memberList is --initial-cluster for a learner. etcd matches the entries by URL,
// so the others go by their ids, which unlike their names are never empty.
func (p *planner) memberList(joiner *Seat) string {
	var list []string
	for _, m := range p.Etcd.Members {
		name := m.ID.String()
		if m.ID == joiner.Member.ID {
			name = joiner.ID
		}
		for _, url := range m.PeerURLs {
			list = append(list, name+"="+url)
		}
	}
	return strings.Join(list, ",")
}

func (p *planner) peerURL(s *Seat) string { return URL(p.Policy.Scheme, s.Addrs[0], ticket.PeerPort) }

// clearLearners frees the slot of a learner that will never be a voter. That never costs quorum.
func (p *planner) clearLearners() {
	for _, s := range p.Seats {
		if !s.learner() || s.stranger() {
			continue
		}
		reason := deathCertificate(s)
		switch phase := s.Phase(); {
		case s.Clock.GaveUp != "":
			reason = s.Clock.GaveUp
		case phase == Leaving || phase == Going || phase == Parked && s.Lifecycle != "":
			reason = "its instance is " + s.Lifecycle + " before it became a voter"
		case s.Lifecycle == "" && s.Power == Running && p.Now.Sub(s.Clock.Seen) > p.Policy.JoinTimeout:
			reason = "its instance left the group before it became a voter"
		}
		if reason != "" {
			p.offer(s, s.step(Remove, reason).via(p.elder(s)))
		} else if s.Waiting == "" {
			s.Waiting = "waiting for AWS to say where its instance is"
		}
	}
}

// resetLeftovers stops etcd on data that no member owns: a removed member's, or an old generation's.
func (p *planner) resetLeftovers() {
	for _, s := range p.Seats {
		if s.Member != nil {
			continue
		}
		old := p.retired(s.Answer.Etcd) || s.Answer.Etcd == nil && s.Node != nil && slices.Contains(p.rec.Unstopped, s.ID)
		switch {
		case s.nodeIs(ticket.Running) && (old || s.wantsIn() && !p.addressTaken(s)):
			p.offer(s, s.ticket(Reset, "its data belongs to no member of this cluster", ticket.Ticket{Kind: ticket.Reset}))
		case p.retired(s.Answer.Etcd):
			p.alarm(Blocked, s.ID+" still serves the generation before the restore; stop its etcd")
		}
	}
}
