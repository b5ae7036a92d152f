package plan

import (
	"net/netip"
	"slices"
	"time"

	"etcd-usher/internal/ticket"
)

// Seat joins what AWS, etcd and the record say of one machine.
// An instance that is no member has no Member; a member that matched no instance has no ID.
type Seat struct {
	Instance
	Member *Member
	Answer Answer        // what answered at the instance's address
	Node   *ticket.Hello // the node there, if it is this instance's
	Status *Status       // the member's own answer, if it has the right ids
	Clock  Clock

	Healthy, Leader bool
	// Waiting says what it waits for. Deadline is when that wait ends by itself.
	Waiting  string
	Deadline time.Time
	// HookLimit is when its open hook ends whatever we do.
	HookLimit time.Time

	departure string // why it may be removed now
}

// Voter reports whether the seat holds a voting member.
func (s *Seat) Voter() bool { return s.Member != nil && !s.Member.Learner }

func (s *Seat) learner() bool  { return s.Member != nil && s.Member.Learner }
func (s *Seat) stranger() bool { return s.ID == "" }

func (s *Seat) nodeIs(state ticket.State) bool { return s.Node != nil && s.Node.State == state }

// wantsIn reports whether the group means the instance to be a member.
func (s *Seat) wantsIn() bool {
	phase := s.Phase()
	return (phase == Launching || phase == Serving) && !s.Unhealthy && !s.poweredOff() && s.Clock.GaveUp == ""
}

// Name is the instance id, or the member's id when there is no instance.
func (s *Seat) Name() string {
	if s.stranger() {
		return "member " + s.Member.ID.String()
	}
	return s.ID
}

// seat builds the seats: members first, oldest first, then the other instances.
func (p *planner) seat() {
	seats := make([]Seat, len(p.Cloud.Instances))
	for i, in := range p.Cloud.Instances {
		s := &seats[i]
		s.Instance, s.Answer = in, p.Etcd.Answers[in.ID]
		if n := s.Answer.Node; n != nil && n.Instance == in.ID && n.Cluster == p.Policy.Cluster {
			s.Node = n
		}
		p.loadClock(s)
	}
	p.Seats, p.Voters, p.Healthy, p.Quorum = make([]*Seat, 0, len(seats)+1), 0, 0, false
	if p.rec.Cluster != 0 && p.Etcd.Cluster == p.rec.Cluster {
		p.bind(seats)
		if p.Etcd.Confirmed {
			p.rec.Members = slices.DeleteFunc(p.rec.Members, func(b Binding) bool { return p.member(b.Member) == nil })
			p.settleInFlight()
		}
		p.seatMembers(seats)
	}
	for i := range seats {
		if s := &seats[i]; s.Member == nil && (s.Lifecycle != "" || s.Power != Gone && (p.recorded(s) || slices.Contains(p.rec.Unstopped, s.ID) || s.ID == p.rec.Restore.Last.Instance)) {
			p.Seats = append(p.Seats, s)
		}
	}
	for _, s := range p.Seats {
		if s.HookOpen() {
			p.poll(pollAWS)
		}
	}
}

func (p *planner) seatMembers(seats []Seat) {
	place := func(m *Member, instance string) {
		s := &Seat{Instance: Instance{ID: instance}}
		if i := slices.IndexFunc(seats, func(s Seat) bool { return s.ID == instance }); i >= 0 && seats[i].Member == nil {
			s = &seats[i]
		}
		s.Member = m
		if p.answeredAsItself(m) {
			s.Status = m.Answer.Etcd
			s.Healthy = !m.Learner && s.Status.Linearizable
			s.Leader = s.Healthy && s.Status.Leader == m.ID
		}
		p.Seats = append(p.Seats, s)
	}
	for _, b := range p.rec.Members {
		if m := p.member(b.Member); m != nil {
			place(m, b.Instance)
		}
	}
	p.Voters = p.count((*Seat).Voter)
	p.Healthy = p.count(func(s *Seat) bool { return s.Healthy })
	p.Quorum = p.Etcd.Confirmed && p.Healthy >= Quorum(p.Voters)
}

// bind ties each member to its instance, for good.
func (p *planner) bind(seats []Seat) {
	for i := range p.Etcd.Members {
		m := &p.Etcd.Members[i]
		switch at := slices.IndexFunc(p.rec.Members, func(b Binding) bool { return b.Member == m.ID }); {
		case at < 0:
			p.rec.Members = append(p.rec.Members, Binding{m.ID, p.matchNew(m, seats)})
		case p.rec.Members[at].Instance == "":
			// Its address proves nothing now: a new instance may have been given it.
			p.rec.Members[at].Instance = p.matchByAnswer(m, seats)
		}
	}
}

func (p *planner) matchByAnswer(m *Member, seats []Seat) string {
	for i := range seats {
		s := &seats[i]
		st := s.Answer.Etcd
		if st != nil && st.Cluster == p.rec.Cluster && st.Member == m.ID || p.answeredAsItself(m) && shareAddr(s.Addrs, m.Addrs) {
			return s.ID
		}
	}
	return ""
}

// matchNew finds the instance of a member that we see for the first time.
// Only `usher join` names a member for its instance; all others go by their peer address.
func (p *planner) matchNew(m *Member, seats []Seat) string {
	if id := p.matchByAnswer(m, seats); id != "" {
		return id
	}
	if f := p.rec.InFlight; f.Kind == Admit && slices.Contains(m.Addrs, p.rec.Clocks[f.Instance].Addr) {
		return f.Instance
	}
	for i := range seats {
		if s := &seats[i]; m.Name == s.ID {
			return s.ID
		}
	}
	for i := range seats {
		if s := &seats[i]; shareAddr(s.Addrs, m.Addrs) {
			return s.ID
		}
	}
	// It may have died since it was added, and a terminated instance has no address.
	var match string
	var since time.Time
	for id, c := range p.rec.Clocks {
		if slices.Contains(m.Addrs, c.Addr) && (c.Since.After(since) || c.Since.Equal(since) && id > match) {
			match, since = id, c.Since
		}
	}
	return match
}

func shareAddr(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(addr netip.Addr) bool { return slices.Contains(b, addr) })
}

func (p *planner) member(id ID) *Member {
	for i := range p.Etcd.Members {
		if m := &p.Etcd.Members[i]; m.ID == id {
			return m
		}
	}
	return nil
}

func (p *planner) first(match func(*Seat) bool) *Seat {
	if i := slices.IndexFunc(p.Seats, match); i >= 0 {
		return p.Seats[i]
	}
	return nil
}

func (p *planner) seatOf(instance string) *Seat {
	return p.first(func(s *Seat) bool { return s.ID == instance && !s.stranger() })
}

func (p *planner) count(match func(*Seat) bool) int {
	n := 0
	for _, s := range p.Seats {
		if match(s) {
			n++
		}
	}
	return n
}

func (p *planner) recorded(s *Seat) bool {
	return !s.stranger() && slices.ContainsFunc(p.rec.Members, func(b Binding) bool { return b.Instance == s.ID })
}

func (p *planner) mayHaveData(s *Seat) bool {
	return p.recorded(s) && !s.poweredOff() && !s.nodeIs(ticket.Waiting)
}

// elder is the voter to ask for a change: the oldest, since etcd counts only
// the peers that the asked member has been connected to for five seconds.
func (p *planner) elder(except *Seat) *Seat {
	return p.first(func(s *Seat) bool { return s.Healthy && s != except })
}

func (p *planner) leader() *Seat { return p.first(func(s *Seat) bool { return s.Leader }) }
