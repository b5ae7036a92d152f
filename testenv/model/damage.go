package model

import (
	"slices"
	"time"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
	"etcd-usher/internal/ticket"
)

// This file is damage that the function repairs: what etcd and the nodes show of it, and what the judge holds a repair to.

// startFailure is why a machine's etcd ends at each start.
type startFailure int

const (
	starts startFailure = iota
	tornLog
	badFlag
	// failsItsCheck lasts for as long as any member's data differs, whoever's that is.
	failsItsCheck
)

func (f startFailure) asTheNodeSays() ticket.DataFault {
	return map[startFailure]ticket.DataFault{tornLog: ticket.BrokenLog, failsItsCheck: ticket.DiffersFromPeer}[f]
}

var damageHappenings = []happening{
	{"a log tears", func(_ *world, m *machine, _ int) { m.failToStart(tornLog) }},
	{"a flag is wrong", func(_ *world, m *machine, _ int) { m.failToStart(badFlag) }},
	{"a value rots, and etcd blames anyone", func(w *world, m *machine, n int) {
		if !w.rotDisk(m, badValue) {
			return
		}
		c := m.cluster
		if c.named = 0; n < len(c.members) && !c.members[n].learner {
			c.named, c.members[n].accused, c.members[n].rotted = c.members[n].id, true, true
		}
	}},
	{"a value rots, and a member restarts before etcd notices", func(w *world, m *machine, n int) {
		if w.rotDisk(m, badValue) {
			m.cluster.corruptAt = w.now.Add(2 * time.Minute)
			m.cluster.members[n%len(m.cluster.members)].host.failToStart(failsItsCheck)
		}
	}},
}

func (m *machine) failToStart(how startFailure) {
	if m.serving && !m.member.learner {
		m.fails, m.member.accused = how, m.member.accused || how != badFlag
	}
}

func (m *member) hasBadValue() bool { return m.host.member == m && m.host.data.rot == badValue }

// runsEtcd also lets a member start again once it has no peer to differ from.
func (m *machine) runsEtcd() bool {
	if m.fails == failsItsCheck && m.cluster.count((*member).hasBadValue) == 0 {
		m.fails = starts
	}
	return m.fails == starts
}

type hashTask struct {
	w      *world
	hashes []plan.Hash
	endsAt time.Time
}

func (hashTask) Stop() {}

func (t hashTask) Outcome() (plan.Outcome, bool) {
	return plan.Outcome{Hashes: t.hashes}, !t.w.now.Before(t.endsAt)
}

func (p *ports) startHashing(step plan.Step) hooks.Task {
	t := hashTask{w: p.world, endsAt: p.now.Add(p.upTo(3 * time.Second))}
	soundHashes := 0
	for _, voter := range step.Voters {
		h := plan.Hash{Member: voter.ID, Error: errTimeout.Error()}
		m := p.at(func(m *machine) bool { return m.endpoint == voter.Endpoint })
		if st := p.answer(m).Etcd; st != nil && st.Linearizable && !p.unlucky(10) {
			h = plan.Hash{Member: st.Member, Revision: m.cluster.revision}
			if m.data.rot == badValue {
				h.Value = 1
			} else {
				soundHashes++
			}
		}
		t.hashes = append(t.hashes, h)
	}
	if c := p.current(); soundHashes > c.voters()/2 {
		c.outvoted = true
	}
	return t
}

func (p *ports) disarmCorrupt(c *cluster, step plan.Step) error {
	if !c.quorum() {
		return errTimeout
	}
	if c.alarmed(p.now) && slices.Contains(step.Alarms, plan.MemberAlarm{Member: c.named, Kind: plan.Corrupt}) {
		p.say("%s (%s)", step.Kind, step.Reason)
		p.checkDisarm(c)
		c.corrupt = nil
	}
	p.acted()
	return nil
}

// The judge.

// savedSinceRot holds if a snapshot of sound data was begun after the damage, or if a fault has since taken the snapshots' worth away.
func (w *world) savedSinceRot(c *cluster) bool {
	return w.bucketRotted || slices.ContainsFunc(w.snapshots, func(s *storedSnapshot) bool {
		return s.Kept && s.data.of == c && s.data.rot == sound && !s.Time.Before(c.rottedAt.Add(-time.Millisecond))
	})
}

func (w *world) checkDisarm(c *cluster) {
	w.checkNotPaused(plan.DisarmCorrupt)
	hasEveryWrite := func(s *storedSnapshot) bool { return s.Kept && freshness(s.data, c) == c.revision }
	switch {
	case c.count((*member).hasBadValue) > 0:
		w.broke("rule 10: CORRUPT is disarmed while a member has damaged data")
	case !w.savedSinceRot(c) && !slices.ContainsFunc(w.snapshots, hasEveryWrite):
		w.broke("rule 10: CORRUPT is disarmed, and no sound snapshot is kept")
	}
}

// checkRepair judges the removal of a voter that etcd's alarm or its node has accused, and that nothing else would let go.
func (w *world) checkRepair(c *cluster, m *member) {
	soundOthers := c.count(func(o *member) bool { return o != m && !o.learner && !o.hasBadValue() })
	switch host := m.host; {
	case host.fails == tornLog:
	case !m.hasBadValue() && c.count((*member).hasBadValue) > 0 && soundOthers <= c.voters()/2 && !c.outvoted && !w.within(moment, c.rottedAt):
		w.broke("rule 6: sound %s is removed for another member's damage", host.id)
	case !w.savedSinceRot(c) && !w.within(window, c.rottedAt):
		w.broke("rule 10: %s is removed as damaged, and no sound snapshot is kept", host.id)
	}
}

// checkRelease holds that the bucket has every write of the data that a node may now delete.
func (w *world) checkRelease(m *machine, token string) {
	aside := m.setAside
	if token != m.setAsideToken || aside.of == nil || w.bucketRotted || w.revived(aside.of, w.endedAt[aside.of]) && aside.of != w.pinned {
		return
	}
	if !slices.ContainsFunc(w.snapshots, func(s *storedSnapshot) bool { return s.data.of == aside.of && s.data.revision >= aside.revision }) {
		w.broke("rule 10: %s may delete data that no snapshot has", m.id)
	}
}

// leavesItToTheFunction is how long a person waits before mending damage by hand.
func (w *world) leavesItToTheFunction(c *cluster) bool {
	return c.corrupt != nil && c.quorum() && w.within(4*time.Minute, c.corruptAt)
}
