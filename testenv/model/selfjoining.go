package model

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

// runDistribution is a node that adds and promotes its own member, as kubeadm and k3s do. It has no `usher join`.
func (w *world) runDistribution(m *machine) {
	working := m.on(w.now) && !w.now.Before(m.frozenUntil) && !w.now.Before(m.cutUntil) && !w.now.Before(m.splitUntil)
	if !working || m.image == silentImage || m.image == oldImage {
		return
	}
	if len(w.clusters) == 0 { // the user data lets exactly one node found the cluster
		w.found(m)
		return
	}
	switch c := w.clusters[0]; {
	case m.member == nil:
		w.addItself(m, c)
	case m.member.learner && m.member.up && !w.now.Before(m.syncedAt) && c.mayPromote(c.member(m.member.id)) == nil:
		w.say("%s promotes itself", m.id)
		m.member.learner, m.member.changedItselfAt = false, w.now
		m.readyAt = w.now.Add(w.upTo(w.boot))
	}
}

func (w *world) addItself(m *machine, c *cluster) {
	via := slices.IndexFunc(c.members, func(o *member) bool { return !o.learner && o.up && !o.stuck })
	// Each distribution keeps to one learner at a time, with a lock of its own if etcd allows more.
	if via < 0 || c.voters() < len(c.members) || c.mayAdd(c.members[via], m.addrs[0], w.now) != nil {
		return
	}
	w.say("%s adds itself", m.id)
	m.cluster, m.member, m.syncedAt = c, c.add(m.addrs[0]), w.now.Add(w.upTo(w.catchUp))
	m.member.host, m.member.changedItselfAt = m, w.now
}

// isReady is the node's API server. With a crashing image etcd works, and the API server never does.
func (m *machine) isReady(now time.Time) bool {
	return m.serving && !m.member.learner && m.image != crashingImage && !now.Before(m.readyAt)
}

func (w *world) readyz(m *machine) plan.Readyz {
	switch {
	case m == nil || !m.reachable(w.now):
		return plan.ReadyzSilent
	case m.isReady(w.now) && m.member.up && !m.member.stuck && m.cluster.leader != nil:
		return plan.ReadyzOK
	case m.serving && m.image != crashingImage:
		return plan.ReadyzFailing
	}
	return plan.ReadyzClosed
}

// checkReadiness holds that a node which works is never given up for one whose API server cannot.
func (w *world) checkReadiness(c *cluster, leaving *member, desired int) {
	working := c.count(func(m *member) bool { return m != leaving && !m.learner && m.host.image != crashingImage })
	broken := c.count(func(m *member) bool { return m != leaving && !m.learner && m.host.image == crashingImage })
	if leaving.host.image != crashingImage && working < desired && working+broken >= desired {
		w.broke("rule 4: %s is removed for a node that is not ready", leaving.host.id)
	}
}
