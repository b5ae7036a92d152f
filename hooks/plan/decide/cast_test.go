package decide_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/internal/ticket"
)

const ourCluster, committed = 0xc1, 1000

// cast is the state of a story.
type cast struct {
	space                 space
	now                   time.Time
	policy                plan.Policy
	group                 plan.Group
	cloud                 plan.Cloud
	record                plan.Record
	machines              []*machine
	oldRecord             plan.Record
	badSnapshot, electing bool
	saved                 int
	leader                *machine
	cluster               plan.ID
	lastID                plan.ID
	etcdAlarm             []plan.MemberAlarm
	revision              int64
	timeForUpkeep         bool
	refusesAdditions      bool
	nodesDrain            bool
	otherEntries          uint64 // raft entries that leave the revision as it is
	assumed               []string
	unreadable            error
	retryAt               map[plan.Key]time.Time
}

type machine struct {
	plan.Instance
	credentials                                 plan.Credentials
	addr                                        netip.Addr
	version                                     string
	member                                      plan.ID
	learner, started                            bool
	node                                        ticket.State // empty when it does not answer
	cluster                                     plan.ID      // zero when its etcd does not answer
	traffic                                     plan.Traffic // as its peers count it
	behind                                      uint64
	foreign, outside                            bool
	isolated, denied                            bool
	stuck, hangs, noMetrics, refusesConnections bool
	etcdutl                                     string
	nodeRevision                                int64
	rehearsal                                   ticket.Rehearsal
	readyz                                      plan.Readyz
	namedForItself                              bool // as `usher join` names its member
	portClosed                                  bool
	streams                                     plan.Streams
	db                                          database
	room                                        room
	exits                                       ticket.Exits
	// badPage fails a snapshot of it, and smallDisk a rehearsal on it.
	badPage, smallDisk bool
	pace               plan.Pace
	disk               disk
}

func (m *machine) endpoint() string { return plan.URL("https", m.addr, ticket.ClientPort) }

func newCast() *cast {
	hook := plan.Hook{Heartbeat: 5 * time.Minute, Limit: 500 * time.Minute}
	return &cast{
		now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), cluster: ourCluster, revision: committed,
		policy: plan.Policy{Cluster: "c", Scheme: "https", JoinTimeout: 10 * time.Minute, HealAfter: 10 * time.Minute, LaunchWait: 5 * time.Minute, SnapshotKeep: 1},
		group:  plan.Group{Desired: 3, Launch: hook, Terminate: hook},
		cloud:  plan.Cloud{Bucket: plan.Bucket{Listed: true}},
	}
}

func (c *cast) machine(name string) *machine {
	if i := slices.IndexFunc(c.machines, func(m *machine) bool { return m.ID == name }); i >= 0 {
		return c.machines[i]
	}
	addr := netip.AddrFrom4([4]byte{127, 0, 0, name[0]})
	m := &machine{ID: name, Power: plan.Running, Addrs: []netip.Addr{addr}, addr: addr, version: "3.6.18", etcdutl: "3.6.18"}
	c.machines = append(c.machines, m)
	return m
}

func (c *cast) owner(id plan.ID) *machine {
	return c.machines[slices.IndexFunc(c.machines, func(m *machine) bool { return m.member == id })]
}

func (c *cast) add(m *machine) {
	c.lastID++
	m.member, m.learner, m.started = c.lastID, true, false
}

func (c *cast) start(m *machine) {
	m.started, m.node, m.cluster, m.traffic = true, ticket.Running, c.cluster, noFigures
}

func (c *cast) found(names []string) {
	var urls []string
	for _, name := range names {
		m := c.machine(name)
		c.add(m)
		c.start(m)
		m.learner, m.Lifecycle, urls = false, "InService", append(urls, m.endpoint())
		c.record.Members = append(c.record.Members, plan.Binding{Member: m.member, Instance: name})
	}
	c.record.Generation = 1
	c.leader, c.group.Desired, c.record.Cluster = c.machines[0], len(names), ourCluster
	c.record.Endpoints, c.cloud.Endpoints = strings.Join(urls, ","), strings.Join(urls, ",")
}

// What a silent voter's peers have counted for it.
var (
	noConnection = plan.Traffic{Complete: true}
	heartbeats   = plan.Traffic{Complete: true, After: plan.PeerCounters{Connections: 1, BytesReceived: 100}}
	noFigures    = plan.Traffic{}
)

func silence(traffic plan.Traffic) func(*cast, *machine) {
	return func(_ *cast, m *machine) { m.node, m.cluster, m.traffic = "", 0, traffic }
}

func state(lifecycle string) func(*cast, *machine) {
	return func(_ *cast, m *machine) { m.Lifecycle = lifecycle }
}

var machineVerbs = map[string]func(*cast, *machine){
	"launches":                        state("Pending:Wait"),
	"is in service":                   state("InService"),
	"is terminating":                  state("Terminating:Wait"),
	"is being deregistered":           state("Terminating"),
	"is past its hook":                state("Terminating:Proceed"),
	"is bound for the warm pool":      state("Warmed:Pending:Wait"),
	"is on standby":                   state("Standby"),
	"is retained":                     state("Terminating:Retained"),
	"is ready":                        func(_ *cast, m *machine) { m.node, m.cluster = ticket.Waiting, 0 },
	"loses its disk":                  func(_ *cast, m *machine) { m.node, m.cluster = ticket.Waiting, 0 },
	"has no etcdutl":                  func(_ *cast, m *machine) { m.etcdutl = "" },
	"has an old etcdutl":              func(_ *cast, m *machine) { m.etcdutl = "3.5.9" },
	"has a bad page":                  func(_ *cast, m *machine) { m.badPage = true },
	"has a small disk":                func(_ *cast, m *machine) { m.smallDisk = true },
	"loses what it staged":            func(_ *cast, m *machine) { m.rehearsal = ticket.Rehearsal{} },
	"is detached":                     state(""),
	"is named by CORRUPT":             func(c *cast, m *machine) { c.etcdAlarm = []plan.MemberAlarm{{Member: m.member, Kind: plan.Corrupt}} },
	"is assumed stopped":              func(c *cast, m *machine) { c.assumed = append(c.assumed, m.ID) },
	"has an etcd that does not serve": func(_ *cast, m *machine) { m.node, m.cluster = ticket.Running, 0 },
	"has foreign data":                func(_ *cast, m *machine) { m.foreign = true },
	"has an etcd that only its node speaks for": func(c *cast, m *machine) { m.cluster, m.nodeRevision = 0, c.revision },
	"starts":                      (*cast).start,
	"adds itself":                 (*cast).add,
	"promotes itself":             func(_ *cast, m *machine) { m.learner = false },
	"is a few writes behind":      func(_ *cast, m *machine) { m.behind = 20 },
	"lags":                        func(_ *cast, m *machine) { m.behind = 500 },
	"gains":                       func(_ *cast, m *machine) { m.behind -= 100 },
	"catches up":                  func(_ *cast, m *machine) { m.behind = 0 },
	"goes down":                   silence(noConnection),
	"is hidden from us":           silence(heartbeats),
	"refuses our certificate":     func(_ *cast, m *machine) { m.node, m.cluster, m.denied = "", 0, true },
	"refuses connections":         func(c *cast, m *machine) { silence(noFigures)(c, m); m.refusesConnections = true },
	"recovers":                    func(_ *cast, m *machine) { m.stuck = false },
	"is counted twice":            func(_ *cast, m *machine) { m.traffic = plan.Traffic{After: plan.PeerCounters{Connections: 1}} },
	"is stuck":                    func(_ *cast, m *machine) { m.stuck = true },
	"hangs":                       func(c *cast, m *machine) { silence(heartbeats)(c, m); m.hangs = true },
	"has no metrics":              func(_ *cast, m *machine) { m.noMetrics = true },
	"is silent":                   silence(noFigures),
	"is cut off from its peers":   func(_ *cast, m *machine) { m.isolated = true },
	"is terminated":               func(_ *cast, m *machine) { m.Power, m.Addrs = plan.Gone, nil },
	"is stopped":                  func(_ *cast, m *machine) { m.Power = plan.Stopped },
	"is still listed as healthy":  func(_ *cast, m *machine) { m.Unhealthy = false },
	"is unknown to EC2":           func(_ *cast, m *machine) { m.Power, m.Addrs = plan.PowerUnknown, nil },
	"is marked unhealthy":         func(_ *cast, m *machine) { m.Unhealthy = true },
	"is drained":                  func(_ *cast, m *machine) { m.Drained = true },
	"answers for another cluster": func(_ *cast, m *machine) { m.node, m.cluster = ticket.Running, 0xbad },
	"answers as another member":   func(_ *cast, m *machine) { m.foreign = true },
	"serves the old cluster":      func(_ *cast, m *machine) { m.node, m.cluster = ticket.Running, ourCluster },
	"runs a removed member":       func(_ *cast, m *machine) { m.node = ticket.Running },
	"gets C's address": func(c *cast, m *machine) {
		m.addr = c.machine("C").addr
		m.Addrs = []netip.Addr{m.addr}
	},
	"has its address again": func(_ *cast, m *machine) { m.Addrs = []netip.Addr{m.addr} },
	"is outside the groups": func(c *cast, m *machine) {
		m.outside, c.record.Members[m.member-1].Instance = true, ""
	},
}

var clusterVerbs = map[string]func(*cast){
	"nodes can drain":                  func(c *cast) { c.nodesDrain = true },
	"paused":                           func(c *cast) { c.cloud.Paused = true },
	"a listing fails":                  func(c *cast) { c.unreadable = errors.New("page two failed") },
	"the next step is refused":         (*cast).refuseNextStep,
	"the refusal ends":                 func(c *cast) { c.retryAt = nil },
	"the launch hook has another name": func(c *cast) { c.group.Launch = plan.Hook{} },
	"the terminate hook is missing":    func(c *cast) { c.group.Terminate = plan.Hook{} },
	"resumed":                          func(c *cast) { c.cloud.Paused = false },
	"self-joining":                     func(c *cast) { c.policy.SelfJoining = true },
	"drains take up to 10m":            func(c *cast) { c.policy.DrainWait = 10 * time.Minute },
	"the group retains":                func(c *cast) { c.group.Retains = true },
	"the group is missing":             func(c *cast) { c.group.Missing = true },
	"a launch fails":                   func(c *cast) { c.group.LaunchFailed = c.now },
	"the record is lost":               func(c *cast) { c.record = plan.Record{} },
	"etcd finds corruption":            func(c *cast) { c.etcdAlarm = []plan.MemberAlarm{{Kind: plan.Corrupt}} },
	"the alarm is disarmed":            func(c *cast) { c.etcdAlarm = nil },
	"a role is added":                  func(c *cast) { c.otherEntries++ },
	"etcd refuses additions":           func(c *cast) { c.refusesAdditions = true },
	"clients write":                    func(c *cast) { c.revision++ },
	"nothing was ever written":         func(c *cast) { c.revision = 1 },
	"snapshots are hourly":             func(c *cast) { c.policy.SnapshotEvery, c.timeForUpkeep = time.Hour, true },
	"snapshots are every minute":       func(c *cast) { c.policy.SnapshotEvery, c.timeForUpkeep = time.Minute, true },
	"the snapshot is bad":              func(c *cast) { c.badSnapshot = true },
	"a file has next year's name":      func(c *cast) { c.store(plan.Snapshot{Time: c.now.AddDate(1, 0, 0), Revision: 5000}) },
	"there is a released snapshot":     func(c *cast) { c.store(plan.Snapshot{Time: c.now, Revision: c.revision}) },
	"the record is copied":             func(c *cast) { c.oldRecord = c.record.Clone() },
	"the copy is put back":             func(c *cast) { c.record = c.oldRecord.Clone() },
	"the lead is found":                func(c *cast) { c.electing = false },
	"the lead is lost":                 func(c *cast) { c.electing = true },
	"the endpoints are hand-edited":    func(c *cast) { c.cloud.Endpoints = "https://elsewhere:2379" },
	"the snapshots cannot be listed":   func(c *cast) { c.cloud.Bucket = plan.Bucket{} },
	"there is a snapshot": func(c *cast) {
		c.store(plan.Snapshot{Time: c.now, Revision: c.revision, Checked: true, Kept: true, Cluster: c.cluster, Generation: c.record.Generation})
	},
	"a person dismantles it": func(c *cast) { _ = c.amend(planner.PermitDismantle) },
}

func (c *cast) observe() *plan.Observation {
	o := &plan.Observation{Now: c.now, Asked: c.now, Policy: c.policy, Record: c.record, Cloud: c.cloud, Unreadable: c.unreadable, RetryAt: c.retryAt, TimeForUpkeep: c.timeForUpkeep}
	o.Cloud.Groups, o.Etcd = []plan.Group{c.group}, plan.Survey{Asked: true, Answers: map[string]plan.Answer{}}
	o.Etcd.Readyz = c.askAPIServers()
	var voters, up int
	for _, m := range c.machines {
		if m.member != 0 && !m.learner {
			if voters++; m.cluster == c.cluster && !m.isolated || m.traffic == heartbeats {
				up++
			}
		}
	}
	for _, m := range c.machines {
		var a plan.Answer
		if m.denied {
			a.Failure = plan.Failure{Kind: plan.CertificateRefused, Text: "bad certificate"}
		}
		if m.hangs {
			a.Failure.Kind = plan.Hangs
		}
		if m.node != "" && !c.policy.SelfJoining {
			a.Node = &ticket.Hello{Exits: m.exits, Cluster: "c", Instance: m.ID, Version: m.version, State: m.node, Drains: c.nodesDrain, ForeignData: m.foreign, Etcdutl: m.etcdutl, Rehearsal: m.rehearsal, Revision: m.nodeRevision, CrowdedBy: m.disk.crowdedBy, DataFault: m.disk.fault, CanRelease: m.disk.canRelease}
		}
		c.observeCredentials(m, &a)
		if m.cluster != 0 {
			a.Etcd = &plan.Status{
				Cluster: m.cluster, Member: m.member, Version: m.version, Committed: committed, Applied: committed + c.otherEntries - m.behind, Alarms: c.etcdAlarm,
				Revision: max(1, c.revision-int64(m.behind)), AuthRevision: 1, Linearizable: up > voters/2 && !c.electing && !m.learner && !m.isolated && !m.stuck,
			}
			if c.leader != nil && !m.isolated {
				a.Etcd.Leader = c.leader.member
			}
			if m.foreign {
				a.Etcd.Member = 0xbad
			}
		}
		c.observeSpace(m, &a)
		m.room.observe(&a)
		if m.cluster == c.cluster && !m.learner {
			o.Etcd.Cluster, o.Etcd.Linearizable = c.cluster, up > voters/2 && !c.electing
		}
		if !m.outside {
			o.Cloud.Instances = append(o.Cloud.Instances, m.Instance)
		}
		if len(m.Addrs) > 0 {
			o.Etcd.Answers[m.ID] = a
		}
		if m.member != 0 {
			member := plan.Member{ID: m.member, Learner: m.learner, Addrs: []netip.Addr{m.addr}, Endpoint: m.endpoint(), Answer: a, Traffic: m.traffic}
			if !m.isolated {
				member.AppliedLater = committed + 1
			}
			if m.refusesConnections {
				member.Answer.Failure.Kind = plan.PortClosed
			}
			if m.noMetrics {
				member.Traffic = noFigures
			}
			member.Pace = m.pace
			member.Pace.Measured = a.Etcd != nil && a.Etcd.Linearizable
			c.observeNetwork(m, &member, &o.Etcd)
			if m.started {
				member.Name = "node-" + m.ID
			}
			if m.namedForItself {
				member.Name = m.ID
			}
			o.Etcd.Members = append(o.Etcd.Members, member)
		}
	}
	return o
}

var planner = decide.New()

func (c *cast) decide() *decide.Decision {
	o := c.observe()
	before := fingerprint(o)
	d := planner.Next(o)
	if d.Explain(); fingerprint(o) != before {
		panic("a stage has changed the observation")
	}
	c.record = d.Record
	return &d
}

func fingerprint(o *plan.Observation) string {
	text, err := json.Marshal(struct {
		Record plan.Record
		Cloud  plan.Cloud
		Etcd   plan.Survey
	}{o.Record, o.Cloud, o.Etcd})
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (c *cast) amend(command decide.Command) (err error) {
	c.record, _, err = decide.Amend(c.observe(), command)
	return err
}

func (c *cast) apply(s *plan.Step) {
	if c.applyUpkeep(s) {
		return
	}
	if c.applyRepair(s) {
		return
	}
	switch s.Kind {
	case plan.Publish:
		c.cloud.Endpoints = s.Endpoints
		return
	case plan.SaveSnapshot, plan.Rehearse:
		_ = c.record.EndTask(s, c.run(s)) // what follows shows whether it failed
		return
	case plan.Prune:
		c.cloud.Bucket.Snapshots = slices.DeleteFunc(c.cloud.Bucket.Snapshots, func(o plan.Snapshot) bool { return o.Name == s.Snapshot.Name })
		return
	}
	switch m := c.machine(s.Instance); s.Kind {
	case plan.Restore:
		for _, old := range c.machines {
			old.member = 0
		}
		c.cluster, c.revision, m.rehearsal.Staged = plan.ID(m.rehearsal.Cluster), m.rehearsal.Revision, false
		m.member, m.learner, m.node, c.leader = plan.ID(m.rehearsal.Member), false, ticket.Running, m
	case plan.Sign, plan.Revoke:
		c.grant(m, &s.Grant)
	case plan.Found:
		c.add(m)
		m.learner, m.node, c.leader = false, ticket.Running, m
	case plan.Admit:
		c.add(m)
	case plan.Invite:
		m.node, m.foreign = ticket.Running, false
	case plan.CheckPeers:
		c.record.NotePeerCheck(s, m.traffic != heartbeats || c.refusesAdditions, c.now)
	case plan.Promote:
		m.learner = false
	case plan.HandOver:
		c.leader = c.owner(s.Member)
	case plan.Drain:
		m.cluster, m.traffic = 0, noConnection
	case plan.Remove:
		m.member, m.cluster, m.learner = 0, 0, false
	case plan.Reset:
		m.node, m.cluster = ticket.Waiting, 0
	case plan.MarkUnhealthy:
		m.Unhealthy = true
	case plan.Continue, plan.Abandon:
		next := map[bool]string{true: "InService", false: "Terminating:Wait"}[s.Kind == plan.Continue]
		if m.Phase() == plan.TerminatingWait {
			next = ""
		}
		m.Lifecycle = next
	}
}

// store names snapshots s1, s2 and so on.
func (c *cast) store(snap plan.Snapshot) plan.Snapshot {
	c.saved++
	snap.Name = "s" + strconv.Itoa(c.saved)
	c.cloud.Bucket.Snapshots = append(c.cloud.Bucket.Snapshots, snap)
	return snap
}

func (c *cast) run(s *plan.Step) plan.Outcome {
	m, snap := c.machine(s.Instance), s.Snapshot
	switch {
	case s.Kind == plan.Rehearse:
		m.rehearsal = ticket.Rehearsal{Token: s.Ticket.Token, Ended: true, BadSnapshot: c.badSnapshot}
		if c.badSnapshot || m.smallDisk {
			m.rehearsal.Problem = "it does not load"
		} else {
			c.lastID++
			m.rehearsal.Cluster, m.rehearsal.Member = uint64(c.cluster+1), uint64(c.lastID)
			m.rehearsal.Revision, m.rehearsal.Staged = s.Ticket.RevisionFloor, s.Ticket.Stage
		}
		return plan.Outcome{Rehearsal: m.rehearsal}
	case m.badPage:
		return plan.Outcome{Err: plan.ErrDamaged}
	}
	snap.Time, snap.Checked = c.now, true
	return plan.Outcome{Snapshot: c.store(snap)}
}

func (c *cast) refuseNextStep() {
	step := c.decide().Step
	c.record.Fail(step, errors.New("it said no"), c.now)
	c.retryAt = map[plan.Key]time.Time{step.Key: c.now}
}
