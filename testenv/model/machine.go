package model

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/ticket"
)

type image int

const (
	goodImage     image = iota
	silentImage         // never runs `usher join`
	crashingImage       // its etcd ends on every start
	oldImage            // its etcd cannot join
	bakedImage          // it carries another machine's data
	noCapacity          // the launch fails with no instance
)

// machine is an instance and the node on it.
type machine struct {
	id       string
	addrs    []netip.Addr
	endpoint string
	image    image
	handicap handicap
	power    plan.Power

	state     string // in the group; empty once it has left
	stateAt   time.Time
	beatAt    time.Time
	hookOpen  bool
	unhealthy bool
	outdated  bool
	abandoned bool // its launch was
	detached  bool
	servedAt  time.Time // when it was last in service or launching, and not marked unhealthy
	noticeAt  time.Time // when the group notices that it is off

	downUntil   time.Time // booting or rebooting
	frozenUntil time.Time
	cutUntil    time.Time // cut off from everyone
	hiddenUntil time.Time // cut off from the function alone
	splitUntil  time.Time // cut off from its peers, while the function reaches it
	stuckUntil  time.Time // it takes part in raft, and applies nothing
	hangs       bool      // while stuck, it does not even give its status
	flapUntil   time.Time // it is down three quarters of the time
	unseenUntil time.Time // EC2 will not describe it
	drainedTo   time.Time // its node has stopped etcd, and starts it again then
	troubledAt  time.Time // when the function last could not reach it

	credentials

	node     ticket.State
	nonce    int
	foreign  bool
	problem  string
	wipedAt  time.Time
	ticket   ticket.Ticket
	startAt  time.Time // when the ticket takes effect
	cluster  *cluster  // what its data belongs to
	member   *member
	serving  bool // etcd serves only once it has seen a quorum since it started
	syncedAt time.Time
	data     data
	fails    startFailure
	slow     bool // it applies writes a little late

	rehearsal     ticket.Rehearsal
	rehearsing    ticket.Ticket
	rehearsedAt   time.Time // when the rehearsal ends
	stagedAt      time.Time // when it last had that ready
	staged        *cluster
	setAside      data
	setAsideToken string

	busyUntil time.Time // the deadline that the function last wrote down for stopping this voter

	readyAt   time.Time // when a self-joining node's API server is up
	startedAt time.Time // when a person last started it from stopped
}

func (m *machine) on(now time.Time) bool { return m.power == plan.Running && !now.Before(m.downUntil) }

func (m *machine) reachable(now time.Time) bool {
	return m.on(now) && !now.Before(m.frozenUntil) && !now.Before(m.cutUntil) && !now.Before(m.hiddenUntil)
}

func (m *machine) become(state ticket.State) {
	m.node = state
	m.nonce++
}

func (m *machine) restart(until time.Time) {
	m.downUntil, m.serving, m.drainedTo = until, false, time.Time{}
	if m.member != nil { // a crash ends a defragmentation, and leaves the old file
		m.member.file.doneAt = time.Time{}
	}
	if !m.rehearsal.Staged {
		m.rehearsal = ticket.Rehearsal{}
	}
	if m.ticket = (ticket.Ticket{}); m.member == nil {
		m.become(ticket.Waiting)
	}
}

func (m *machine) dropData(now time.Time) {
	if m.member != nil {
		m.member.set(false, false, now)
	}
	m.cluster, m.member, m.serving, m.data, m.ticket, m.wipedAt = nil, nil, false, data{}, ticket.Ticket{}, now
	m.drainedTo = time.Time{}
	m.fails = starts
	m.stuckUntil = time.Time{} // that was the fault of the process
	m.become(ticket.Waiting)
}

func (m *machine) wipe(now time.Time) {
	m.credentials = credentials{}
	m.dropData(now)
	m.rehearsal, m.setAside = ticket.Rehearsal{}, data{}
}

func (m *machine) hello() *ticket.Hello {
	h := &ticket.Hello{
		Cluster: policy.Cluster, Instance: m.id, Version: "3.6.18", State: m.node, Nonce: strconv.Itoa(m.nonce),
		Drains: true, CanRelease: true, ForeignData: m.foreign, Etcdutl: "3.6.18", Rehearsal: m.rehearsal, Problem: m.problem,
	}
	if m.member != nil && m.cluster.member(m.member.id) != nil { // a removed member's etcd does not run
		h.Revision = m.data.revision
	}
	if m.fails != starts {
		h.Revision, h.Problem, h.DataFault = 0, "etcd ended", m.fails.asTheNodeSays()
	}
	if m.image == oldImage {
		h.Version = "3.4.37"
	}
	return h
}

// flapUp is how long a flapping machine stays up.
const flapUp = 4 * time.Second

// runNode lets a ticket take effect, and tells the member how its machine is.
func (w *world) runNode(m *machine) {
	now := w.now
	if now.Before(m.flapUntil) && now.Sub(m.downUntil) > flapUp {
		m.restart(now.Add(2*flapUp + w.upTo(3*flapUp)))
	}
	if !m.reachable(now) || !m.serving || m.halfAlive(now) {
		m.troubledAt = now
	}
	if w.policy.SelfJoining {
		w.runDistribution(m)
	}
	if m.ticket.Kind != "" && m.on(now) && !now.Before(m.startAt) {
		w.startEtcd(m)
	}
	if m.rehearsal.Staged && m.power == plan.Running {
		m.stagedAt = now
	}
	if m.rehearsal.Token != "" && !m.rehearsal.Ended && m.on(now) && !now.Before(m.rehearsedAt) {
		w.endRehearsal(m)
	}
	if m.member == nil {
		return
	}
	w.runFile(m)
	running := m.runsEtcd() && m.on(now) && !now.Before(m.drainedTo) && m.cluster.member(m.member.id) != nil
	silent := now.Before(m.frozenUntil) || now.Before(m.cutUntil)
	silent = silent || now.Before(m.splitUntil)
	m.member.set(running && !silent, running && silent, now)
	m.member.stuck = now.Before(m.stuckUntil) || m.member.file.inPlace && now.Before(m.member.file.doneAt) // no other fault cuts that short
	if m.serving = m.serving && running; m.member.up && m.cluster.leader != nil {
		m.serving, m.member.name = true, m.id
	}
}

func (w *world) startEtcd(m *machine) {
	t := m.ticket
	m.ticket, m.foreign = ticket.Ticket{}, false
	switch c := w.current(); {
	case m.image == crashingImage:
		m.problem = "etcd ended"
	case t.Kind == ticket.Join:
		// The list must still be the cluster's, entry for entry.
		for _, own := range c.members {
			if own.host == m && own.name == "" && listMatches(t.Members, c) && c.quorum() {
				m.cluster, m.member, m.syncedAt = c, own, w.now.Add(w.upTo(w.catchUp))
			}
		}
	default:
		w.found(m)
	}
	if m.member == nil {
		m.become(ticket.Waiting)
	}
}

func (w *world) found(m *machine) {
	m.cluster = w.newCluster(data{}, 1)
	m.data = data{of: m.cluster, revision: m.cluster.first}
	m.member = m.cluster.add(m.addrs[0])
	m.member.learner, m.member.host = false, m
}

func listMatches(list string, c *cluster) bool {
	for _, m := range c.members {
		if !strings.Contains(list, m.peerURLs[0]) {
			return false
		}
	}
	return strings.Count(list, "=") == len(c.members)
}

func (m *machine) halfAlive(now time.Time) bool {
	return m.fails != starts || now.Before(m.splitUntil) || now.Before(m.stuckUntil) || now.Before(m.flapUntil)
}

func (m *machine) hasLastingFault() bool {
	return m.power == plan.Running && (m.fails != starts || slices.Contains([]time.Time{m.frozenUntil, m.splitUntil, m.stuckUntil, m.flapUntil}, forGood))
}
