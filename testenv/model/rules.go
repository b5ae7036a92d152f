package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/internal/ticket"
)

// The judge sees the world as it is, and shares no code with the planner. A fault may strike
// between a look and a step, so it gives the function the benefit of these spans.
const (
	moment = 5 * time.Second  // for what etcd said
	window = 30 * time.Second // for what AWS said, which lags and is cached
)

type judge struct {
	failure error
	// pinned is the generation that the record has last named.
	pinned       *cluster
	published    *cluster
	changes      int
	rehearsed    bool               // a person has asked for a rehearsal
	dismantled   bool               // a person has allowed it
	forgot       bool               // the record was deleted
	writer       *cluster           // the newest generation that has acknowledged a write
	promises     map[uint64]promise // by the cluster that each would start
	bucketRotted bool
	endedAt      map[*cluster]time.Time
	blockedAt    time.Time
	pausedAt     time.Time
	emptied      bool // the capacity has been 0
	marked       *machine
	alarms       []explain.Alarm // the function's latest
	// disturbedAt is when the function was last kept from its work.
	disturbedAt time.Time
}

func (w *world) broke(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf(format, args...)
		w.say("BROKEN: %v", w.failure)
	}
}

func (w *world) within(span time.Duration, t time.Time) bool { return w.now.Sub(t) <= span }

// healthy counts the voters, but for one, that were part of a quorum a moment ago.
func (w *world) healthy(c *cluster, except *member) int {
	return c.count(func(m *member) bool { return m != except && !m.learner && w.within(moment, m.healthyAt) })
}

// checkNotPaused is for every call that changes the cluster or its group.
func (w *world) checkNotPaused(what plan.Kind) {
	if w.paused && !w.within(window, w.pausedAt) {
		w.broke("rule 9: %s while the function is paused", what)
	}
}

// checkRequest judges what the function asks of etcd, whether or not etcd's own check would refuse it.
func (w *world) checkRequest(c *cluster, step plan.Step) {
	switch m := c.member(step.Member); {
	case m == nil:
	case step.Kind == plan.Promote && m.learner && w.healthy(c, nil)+1 <= (c.voters()+1)/2:
		w.broke("rule 3: promoting %s leaves no healthy quorum", m.host.id)
	case step.Kind == plan.Remove && !m.learner && w.healthy(c, m) <= (c.voters()-1)/2:
		w.broke("rule 3: removing %s leaves no healthy quorum", m.host.id)
	}
}

// checkChange judges a request that etcd accepts.
func (w *world) checkChange(c *cluster, step plan.Step) {
	m := c.member(step.Member)
	if w.checkNotPaused(step.Kind); c != w.pinned {
		w.broke("rule 7: %s on a cluster that is not the pinned one", step.Kind)
	}
	switch step.Kind {
	case plan.Admit:
		if c.voters() < len(c.members) {
			w.broke("rule 1: a second learner")
		}
		if host := w.machine(step.Instance); host.image == silentImage || host.image == oldImage {
			w.broke("rule 1: %s takes the learner slot, though it can never join", host.id)
		}
	case plan.Promote:
		if !w.within(moment, m.workedAt) || w.now.Before(m.host.syncedAt) {
			w.broke("rule 1: %s is promoted, though dead or behind", m.host.id)
		}
	case plan.HandOver:
		// A member that is in no group, and that the record has forgotten, is left alone. So it does stay.
		isOutsider := m.host.state == "" && !w.record.HasMemberOn(m.host.id)
		// A look may be held up. The function acts on it even so, since a stuck leader can make every look slow.
		wasStuck := w.within(window, c.leader.stuckAt)
		if !w.within(window, m.host.servedAt) && !isOutsider && !wasStuck && !c.leader.accused {
			w.broke("rule 5: the lead goes to %s, which is not staying", m.host.id)
		}
	case plan.Remove:
		if !m.learner && !w.within(moment, m.changedItselfAt) {
			w.checkRemoval(c, m)
		}
	}
}

func (w *world) checkRemoval(c *cluster, m *member) {
	host, left := m.host, w.healthy(c, m)
	if slices.Contains(strings.Split(w.endpoints, ","), host.endpoint) {
		w.broke("endpoints: %s is removed while it is published", host.id)
	}
	if c.leader == m && !w.within(moment, m.leadsFrom) {
		w.broke("rule 5: the leader %s is removed with no handover", host.id)
	}
	backForAMoment := w.within(moment, m.since) || w.noMetrics && w.within(3*moment, m.since) // etcd's word on that is 5 s late
	alive := (m.up && !backForAMoment || w.isDrained(host) && !w.forgot) && !w.within(moment, m.stuckAt)
	if host.state != leaving && (host.state == inService || host.state == draining || host.detached || host.state == launching || host.state == standby || !w.within(window, host.stateAt)) {
		dead := host.power != plan.Running || host.unhealthy || host.member != m || w.within(window, host.downUntil) && host.noticeAt.After(epoch)
		if m.accused && !dead {
			w.checkRepair(c, m)
		} else if !m.accused && (alive || !dead) {
			w.broke("rule 6: %s is reaped without both kinds of evidence", host.id)
		}
		return
	}
	if m.accused && host.fails != tornLog && w.savedSinceRot(c) {
		return
	}
	if w.policy.SelfJoining && host.abandoned { // it never showed that it was ready
		return
	}
	desired := w.leastDesired()
	quiet := w.now.Sub(w.lastLaunch) >= w.policy.LaunchWait || w.within(window, w.lastLaunch)
	failing := w.launchFailed.After(host.stateAt) && !w.within(window, w.launchFailed) && !w.within(window, w.lastLaunch)
	waitsForUs := quiet && !failing && left > desired/2 && (w.now.Sub(host.stateAt) >= w.policy.LaunchWait || host.state != leaving)
	lastChance := !w.retains && w.now.Sub(host.stateAt) >= w.hook.Limit*7/8-w.hook.Heartbeat
	if w.policy.SelfJoining && alive && !lastChance {
		w.checkReadiness(c, m, desired)
	}
	if alive && left < desired && !waitsForUs && !lastChance {
		w.broke("rule 4: healthy %s is removed, leaving %d of %d", host.id, left, desired)
	}
}

func (w *world) checkLanding(l lateChange) {
	if l.changes != w.changes && l.cluster == w.pinned {
		w.broke("rule 8: a late %s lands on a membership that it was not judged against", l.step.Kind)
	}
}

func (w *world) checkCompletion(m *machine, result plan.Kind) {
	w.checkNotPaused(result)
	c := w.current()
	i := slices.IndexFunc(c.members, func(o *member) bool { return o.host == m })
	switch {
	case m.state == launching && result == plan.Abandon && w.leastDesired() == 0:
	case m.state == launching && result == plan.Continue:
		if i < 0 || c.members[i].learner || !c.members[i].served {
			w.broke("rule 1: %s goes into service, but is no voter that has served a read", m.id)
		}
	case m.state == launching:
		if m.image == goodImage && m.power == plan.Running && !m.unhealthy && !m.noticeAt.After(epoch) && w.now.Sub(m.stateAt) < w.policy.JoinTimeout {
			w.broke("rule 9: %s is abandoned before its deadline", m.id)
		}
	case w.rehearsed && !c.quorum() && m.data.of == nil, w.rehearsed && m.power == plan.Gone: // nothing to lose
	case w.rehearsed && !c.quorum() && result == plan.Abandon && w.retains && m.power == plan.Stopped: // its disk is kept
	case i >= 0 && w.policy.SelfJoining && c.members[i].learner && m.power == plan.Gone: // it may have come and gone between two looks
	case i >= 0 && c.members[i].name == "" && m.power == plan.Gone && w.atAddr(c.members[i].addr) != nil: // it never ran, and passes to the heir of its address
	case i >= 0 && w.within(window, c.members[i].changedItselfAt): // it came in after the look, while the run was held up
	case w.forgot && w.rehearsed && !c.quorum() && m.power == plan.Stopped: // an old record does not know that it joined
	case w.forgot && w.published == nil && w.within(window, m.troubledAt): // no client ever knew of it, and nor does the record
	case w.forgot && (m.member == nil || m.power == plan.Gone): // with the record lost, only data counts
	case i >= 0 && m.power == plan.Gone && (w.dismantled || w.emptied):
	case i >= 0 && (w.dismantled || c.first == 1 && w.emptied):
		w.checkVoterRelease(m, c)
	case i < 0 && (w.dismantled || w.looksUnwritten(c)) && w.leastDesired() == 0:
	case i >= 0 || slices.ContainsFunc(w.late, func(l lateChange) bool { return l.step.Instance == m.id && l.step.Kind == plan.Admit && l.cluster == c }):
		w.broke("rule 2: %s is released while it is a member", m.id)
	}
}

func (w *world) checkTimeout(m *machine) {
	if w.now.Sub(m.stateAt) <= w.hook.Limit && !w.within(w.hook.Heartbeat, w.disturbedAt) {
		w.broke("the hook of %s timed out for want of a heartbeat", m.id)
	}
}

func (w *world) isVoter(m *machine) bool {
	return w.current().count(func(o *member) bool { return o.host == m && !o.learner }) > 0
}

func (w *world) checkMarking(m *machine) {
	w.checkNotPaused(plan.MarkUnhealthy)
	if m.member != nil && m.cluster == w.pinned && !m.member.learner && m.member.up && !w.within(window, m.member.since) && !w.mayLookDown(m) {
		w.broke("rule 6: %s is marked unhealthy, though its peers reach it", m.id)
	}
	if o := w.marked; o != nil && o.state == inService && !o.serving && (w.isVoter(o) && !w.noMetrics || !w.isVoter(m)) && m.state == inService && !w.now.Before(w.staleUntil.Add(window)) {
		w.broke("rule 6: %s is marked unhealthy while %s still is", m.id, o.id)
	}
	w.marked = m
}

func (w *world) checkTicket(m *machine, t ticket.Ticket) {
	w.checkNotPaused(plan.Kind(t.Kind))
	switch t.Kind {
	case ticket.Found:
		if w.pinned != nil && slices.ContainsFunc(w.machines, func(o *machine) bool { return o.cluster == w.pinned && o.state == inService }) ||
			slices.ContainsFunc(w.snapshots, func(s *storedSnapshot) bool { return s.data.revision > 1 }) {
			w.broke("rule 7: a second cluster is founded")
		}
		if w.pinned != nil { // the record and all of the cluster were lost
			w.pinned, w.published, w.writer = nil, nil, nil
		}
	case ticket.Release:
		w.checkRelease(m, t.Token)
	case ticket.Drain:
		w.checkDrain(m)
	case ticket.Reset:
		if m.member != nil && m.cluster == w.pinned && m.cluster.member(m.member.id) != nil && !w.replacementIsProved(m.cluster) {
			w.broke("rule 10: the data of member %s is set aside", m.id)
		}
	}
}

// checkRecord follows the pinned cluster, which only a person's restore may change.
func (w *world) checkRecord(rec *plan.Record) {
	w.noteDrainsAsked(rec)
	if order := &rec.Restore; !order.Done.IsZero() && w.record.Restore.Done.IsZero() && order.UndoLacks == "" {
		w.checkUndo(order.Proof.Cluster, order.Undo.Name)
	}
	if rec.Cluster == 0 || rec.Cluster == w.record.Cluster || rec.Cluster == w.current().id {
		return
	}
	c := w.clusters[rec.Cluster-1]
	if c.origin.of != nil {
		w.checkGeneration(c)
	} else if w.pinned != nil {
		w.broke("rule 7: the pinned cluster changes from %s to %s", w.pinned.id, c.id)
	}
	w.pinned = c
}

// checkPublication holds that a list names voters of one generation, and never of an earlier one than the last list.
func (w *world) checkPublication(endpoints string) {
	w.checkNotPaused(plan.Publish)
	c := w.current()
	for endpoint := range strings.SplitSeq(endpoints, ",") {
		if c.count(func(m *member) bool { return !m.learner && m.host.endpoint == endpoint }) == 0 {
			w.broke("endpoints: %s is published, but is no voter of the newest generation", endpoint)
		}
	}
	if w.published != nil && c.id < w.published.id {
		w.broke("endpoints: an old generation is published after a new one")
	}
	w.published = c
}

func (w *world) checkWaits(d *decide.Decision) {
	account := d.Explain()
	w.alarms = account.Alarms
	w.checkAlarms(account.Alarms, d.Facts.Commit().At)
	for _, row := range account.Rows {
		if m := row.Machine; m.HookOpen() && row.Waiting == "" {
			w.broke("rule 9: %s waits in %s with no reason given", m.ID(), m.Instance().Lifecycle)
		}
	}
}

// unsettled says why the cluster is not whole and at rest.
func (w *world) unsettled() string {
	c := w.current()
	serving := 0
	for _, m := range w.machines {
		switch {
		case m.state == "":
		case m.state != inService || m.unhealthy || m.outdated:
			return "an instance is not in service"
		case m.cluster != c || !m.serving || m.member.learner || m.halfAlive(w.now) || m.hasLastingFault() || !strings.Contains(w.endpoints, m.endpoint):
			return "an instance is not a published voter"
		default:
			serving++
		}
	}
	if serving != w.desired || len(c.members) != serving || strings.Count(w.endpoints, ",")+1 != serving {
		return "members, endpoints and capacity differ"
	}
	if c.corrupt != nil {
		return "the data is corrupt"
	}
	if w.isLeftFull(c) {
		return "free pages keep the database full"
	}
	if len(w.runs) > 0 || len(w.late) > 0 || w.record.Cluster != c.id {
		return "the function is not at rest"
	}
	return ""
}
