package model

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

// This part of the judge follows defragmentations and NOSPACE.

const (
	// mostTurns is more than the retries of the longest story, and far less than a loop would take.
	mostTurns = 10
	// requestLasts is how long a person's request may be worked on.
	requestLasts = 40 * time.Minute
)

func (w *world) isBeingDefragmented(m *member) bool { return w.now.Before(m.file.doneAt) }

func (w *world) checkDefrag(m *machine, step plan.Step) {
	w.checkNotPaused(step.Kind)
	w.checkTakenOut(m)
	c, own := m.cluster, m.member
	asked, settledSizes := w.within(requestLasts, c.askedAt), !w.within(window, c.movedAt)
	switch {
	case c.count(func(o *member) bool { return o != own && w.isBeingDefragmented(o) && o.host.on(w.now) }) > 0 && !w.forgot:
		w.broke("rule 3: %s is defragmented while another voter is", m.id)
	case c.leader == own && step.Kind == plan.Defragment && !w.within(moment, own.leadsFrom):
		w.broke("rule 5: the leader %s is restarted with no handover", m.id)
	case !asked && !w.policy.Defrag:
		w.broke("upkeep: %s is defragmented unasked, though that is off", m.id)
	case !asked && own.file.size-c.inUse < 5 && settledSizes:
		w.broke("upkeep: %s is defragmented with nothing to free", m.id)
	case own.file.turns >= mostTurns && !w.forgot:
		w.broke("upkeep: %s is defragmented again and again", m.id)
	case m.handicap == fullDisk && settledSizes && !w.policy.SelfJoining, m.handicap == oldNode && settledSizes && !asked:
		w.broke("upkeep: %s is defragmented, though its disk is not known to have room", m.id)
	case slices.ContainsFunc(w.machines, func(o *machine) bool {
		onlyWaits := c.noSpace != 0 && w.now.Sub(o.stateAt) >= 2*time.Minute // and no write succeeds meanwhile
		return (o.state == launching || o.state == leaving) && !w.within(window, o.stateAt) && !onlyWaits
	}):
		w.broke("upkeep: %s is defragmented while an instance joins or leaves", m.id)
	case c.leader == own && !w.within(moment, own.leadsFrom) && settledSizes && w.policy.Defrag && c.count(w.awaitsFirstTurn) > 1 && !w.forgot:
		w.broke("upkeep: the leader %s goes before its followers", m.id)
	}
}

// awaitsFirstTurn holds for a voter whose file is near the quota for want of nothing but its turn.
func (w *world) awaitsFirstTurn(m *member) bool {
	neverAsked := m.host.busyUntil.IsZero() || m == w.current().leader
	return !m.learner && m.file.size >= 90 && w.current().inUse <= 30 && m.host.handicap == noHandicap && neverAsked
}

func (w *world) checkNoSpaceDisarmed(c *cluster) {
	w.checkNotPaused(plan.DisarmNoSpace)
	switch {
	case !w.policy.Defrag && !w.within(requestLasts, c.askedAt):
		w.broke("upkeep: NOSPACE is disarmed unasked, though that is off")
	case c.count(func(m *member) bool { return m.file.size >= 100 }) > 0 && !w.within(window, c.movedAt):
		w.broke("upkeep: NOSPACE is disarmed while a member is full")
	}
}

// isLeftFull holds while the function has yet to free space that it could.
func (w *world) isLeftFull(c *cluster) bool {
	handicapped := c.count(func(m *member) bool { return m.host.handicap != noHandicap && m.host.handicap != fallsBehind }) > 0
	if !w.policy.Defrag || c.inUse == 0 || c.inUse >= 90 || c.voters() < 3 || handicapped || c.count(func(m *member) bool { return m.rotted }) > 0 {
		return false
	}
	return c.noSpace != 0 || c.count(func(m *member) bool { return m.file.size >= 90 }) > 0
}
