package model

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/hooks/plan/explain"
)

// command is a person running `usher`.
func (w *world) command(do func(context.Context, *hooks.Usher) error) {
	w.people++
	w.start(func(ctx context.Context, u *hooks.Usher) {
		defer func() { w.people-- }()
		if err := do(ctx, u); err != nil {
			w.say("  the command fails: %v", err)
			w.lastRefusal = err.Error()
		}
		w.woken = true
	})
}

func amend(ctx context.Context, u *hooks.Usher, how hooks.Manner, command decide.Command) error {
	_, err := u.Amend(ctx, how, command)
	return err
}

func (w *world) dismantle() {
	w.dismantled = true
	w.command(func(ctx context.Context, u *hooks.Usher) error {
		return amend(ctx, u, hooks.Plainly, u.Planner.PermitDismantle)
	})
	w.setDesired(0)
}

func (w *world) adopt() {
	w.command(func(ctx context.Context, u *hooks.Usher) error {
		return amend(ctx, u, hooks.AnyCluster, u.Planner.Adopt(0))
	})
}

func (w *world) snapshotNow() {
	w.command(func(ctx context.Context, u *hooks.Usher) error { _, err := u.SaveSnapshot(ctx); return err })
}

// restore is `usher restore --yes`. A rollback names one of the snapshots.
func (w *world) restore(rollback, rehearseOnly bool) {
	req := plan.RestoreRequest{RehearseOnly: rehearseOnly}
	if w.lastRefusal = ""; rollback && len(w.snapshots) > 0 {
		req.Snapshot = w.snapshots[w.rng.IntN(len(w.snapshots))].Name
	}
	for _, m := range w.current().members {
		if m.host.power == plan.Gone { // the person can see that in the console
			req.AssumeStopped = append(req.AssumeStopped, m.id.String())
		}
	}
	w.rehearsed = true
	p, id := w.look(req.Snapshot != ""), strconv.Itoa(w.runCount)
	w.command(func(ctx context.Context, u *hooks.Usher) error {
		src, err := u.Planner.Source(u.Facts(ctx, hooks.Closely), req)
		if shown := w.look(p.named); shown.ends != p.ends { // another restore was done while this command was held up
			p = shown
		}
		if err == nil {
			err = amend(ctx, u, hooks.Closely, u.Planner.RequestRehearsal(id, req, src))
		}
		if err != nil {
			return err
		}
		w.woken, p.revision = true, src.Revision
		now := w.look(p.named) // the command took a moment to start
		p.best, p.acknowledged = min(p.best, now.best), now.acknowledged
		for w.record.Rehearsal.ID == id && w.record.Rehearsal.Open() {
			u.Clock.Sleep(ctx, time.Second)
		}
		if failure := w.record.Rehearsal.Failure; failure != "" || rehearseOnly || w.record.Rehearsal.ID != id {
			return fmt.Errorf("the rehearsal ends. %s", failure)
		}
		p.acknowledged = min(p.ends.revision, max(p.acknowledged, w.record.Rehearsal.Snapshot.Revision))
		w.promises[w.record.Rehearsal.Proof.Cluster] = p
		return amend(ctx, u, hooks.Closely, u.Planner.OrderRestore(id))
	})
}

// attend does what only a person can, and only when the function's messages would ask for it.
// It returns false when the faults have left nothing to bring back.
func (w *world) attend() bool {
	c := w.current()
	var data, faults bool
	if c.corrupt != nil && !w.leavesItToTheFunction(c) {
		w.say("> disarm by hand")
		c.corrupt = nil
	}
	if w.record.Restore.Open() && c.noSpace != 0 && !w.isLeftFull(c) && w.alarmed(plan.EtcdAlarm, "etcd has a NOSPACE") {
		w.say("> make room by hand") // a restore does not end without it
		c.makeRoom(w.now)
	}
	for _, m := range w.machines {
		w.attendTo(m)
		data = data || m.cluster == c && m.data.revision > 0 && !m.member.rotted && c.member(m.member.id) != nil && m.power == plan.Running && m.state != "" && m.state != going
		faults = faults || m.power == plan.Running && (!m.reachable(w.now.Add(-moment)) || m.halfAlive(w.now.Add(-moment))) && m.member != nil
	}
	switch {
	case w.failure != nil:
		return false
	case w.policy.SelfJoining && !faults && w.needsTheDistribution():
		return false
	case w.pinned == nil && w.people == 0 && w.firstClusterNeedsAdopting():
		w.adopt()
	case faults || w.people > 0 || w.pinned == nil:
	case w.record.Dismantle.NeverWritten && (!w.forgot || w.record.Cluster == c.id): // the function forgets that cluster by itself
	case w.record.Cluster != c.id && c.quorum():
		w.say("> adopt")
		w.adopt()
	case !c.quorum() || !w.record.Dismantle.Begun.IsZero():
		usable := func(s *storedSnapshot) bool { return s.data.rot != badPage }
		w.say("> restore")
		w.restore(c.quorum() || strings.Contains(w.lastRefusal, "with --snapshot"), false)
		return data || slices.ContainsFunc(w.snapshots, usable)
	}
	// After an adoption, a member that died before it is the person's to remove.
	for _, b := range w.record.Members {
		if m := c.member(b.Member); b.Instance == "" && m != nil && !m.up && c.quorum() && (w.forgot || w.policy.SelfJoining) {
			c.remove(m)
		}
	}
	return true
}

// firstClusterNeedsAdopting holds when a cluster left a trace before it was pinned, as when a person saved a snapshot of it.
func (w *world) firstClusterNeedsAdopting() bool {
	const blocked = "the record names no cluster"
	return w.alarmed(plan.Blocked, blocked+", yet the bucket") || w.policy.SelfJoining && w.alarmed(plan.Blocked, blocked)
}

// needsTheDistribution reports whether only its own restore would help, which the model leaves out.
func (w *world) needsTheDistribution() bool {
	return len(w.clusters) > 0 && (!w.clusters[0].quorum() || !w.record.Dismantle.Begun.IsZero() || len(w.record.Retired) > 0)
}

func (w *world) attendTo(m *machine) {
	if m.member != nil && m.member.rotted && m.cluster.corrupt == nil && (m.data.rot != sound || w.alarmed(plan.EtcdAlarm, "the data of "+m.id)) {
		w.say("> wipe %s by hand", m.id)
		m.dropData(w.now)
	}
	if strings.Contains(w.lastRefusal, m.id) && (m.image == crashingImage || m.image == oldImage) {
		w.terminate(m)
	}
	if m.image == silentImage && strings.Contains(w.lastRefusal, "--assume-stopped") && strings.Contains(w.lastRefusal, m.id) {
		w.powerOff(m, plan.Stopped)
	}
	// What the function cannot cure by itself, it must have asked for.
	needsAPerson := !w.current().quorum() || w.alarmed(plan.QuorumLost, "") || w.alarmed(plan.Blocked, "") || w.alarmed(plan.StepFailing, "") || w.pinned == nil
	// Without metrics, an older etcd cannot say which of two silent voters it lacks.
	needsAPerson = needsAPerson || w.noMetrics && w.strictAdd && w.current().count(func(m *member) bool { return m.host.hasLastingFault() }) > 1
	if needsAPerson && m.hasLastingFault() {
		w.say("> mend %s", m.id)
		m.fails = starts
		m.frozenUntil, m.splitUntil, m.stuckUntil, m.flapUntil, m.troubledAt = w.now, w.now, w.now, w.now, w.now
	}
	if w.policy.SelfJoining && m.image == crashingImage && m.state == inService { // the status names it as not ready
		w.terminate(m)
	}
	if m.power == plan.Stopped && m.state == leaving && !w.record.Dismantle.Begun.IsZero() && w.now.Sub(m.stateAt) > time.Minute {
		w.endHook(m, false) // its writes are given up by hand
	}
	if m.detached || m.power == plan.Stopped && strings.Contains(w.lastRefusal, "no instance is ready") {
		w.powerOff(m, plan.Gone)
	}
	if m.state == retained && (!w.record.Restore.Open() || w.isVoter(m) || !w.current().quorum()) || m.state == standby || w.pinned == nil && m.foreign && m.state == launching {
		w.terminate(m)
	}
	if w.pinned == nil && m.state == leaving && w.now.Sub(m.stateAt) > time.Minute && w.record.Founder.Instance != m.id {
		w.endHook(m, false) // the function cannot know that it has no data
	}
	if w.waitsForHook && m.state == leaving && w.now.Sub(w.lastLaunch) > 5*time.Minute && w.alarmed(plan.JoinStuck, m.id+" is held") {
		w.endHook(m, false)
		w.alarms = nil // one voter at a time
	}
	if w.waitsForHook && m.state == inService && w.now.Sub(w.lastLaunch) > 5*time.Minute && w.alarmed(plan.JoinStuck, m.id+" has been joining") {
		w.terminate(m) // as that alarm says
	}
	// An etcd that was out of reach while the record was lost blocks every change until it is stopped.
	if w.forgot && m.cluster == w.pinned && !w.current().quorum() && w.alarmed(plan.Blocked, m.id+" answers for cluster") {
		w.say("> delete the old record") // the right cluster cannot be adopted without a quorum
		w.record, w.alarms = plan.Record{}, nil
	}
	keepsAdoptionOut := m.member != nil && strings.HasPrefix(w.lastRefusal, "two clusters answer")
	if w.forgot && m.cluster != w.pinned && (keepsAdoptionOut || w.alarmed(plan.Blocked, m.id+" answers for cluster")) {
		w.powerOff(m, plan.Stopped)
	}
}

func (w *world) alarmed(kind plan.AlarmKind, start string) bool {
	return slices.ContainsFunc(w.alarms, func(a explain.Alarm) bool { return a.Kind == kind && strings.HasPrefix(a.Message, start) })
}
