package testenv

import (
	"cmp"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"etcd-usher/testenv/cloud"
)

// Rules 3 to 6 are about calls to etcd, which the Watcher cannot hold. It knows only that a
// change fell between two answers, so it convicts only if the change was wrong at every
// moment between them, and for an alibi before. All of this file needs the lock.

func majority(of int) int { return of/2 + 1 }

// judgeQuorum is rule 3. Both lists are from one instance, which gave local after confirmed.
func (w *Watcher) judgeQuorum(confirmed sighting, local Membership) {
	voters := local.Voters()
	if local.ClusterID != confirmed.ClusterID || sameIDs(voters, confirmed.Voters()) {
		return
	}
	if up := w.mayHaveServed(voters, confirmed.asked.Add(-alibi)); up < majority(len(voters)) {
		w.convict("rule 3: a change left %d voters, of which at most %d served", len(voters), up)
	}
}

// judgeHandover is rule 5. A member that has applied a removal follows the leader that
// committed it, or a later one. So if it still follows the removed member, that one led.
func (w *Watcher) judgeHandover(local Membership, later *pb.StatusResponse) {
	v := w.etcd.voters[memberKey{local.ClusterID, later.Leader}]
	if v == nil || local.has(v.ID) || w.ignored[v.Instance] {
		return
	}
	// It may have been elected after the function looked.
	if v.term == later.RaftTerm && v.leadsFrom.Before(v.lastListed.asked.Add(-alibi)) {
		w.convict("rule 5: the leader %x (%s) was removed with no handover", v.ID, v.Instance)
	}
}

func (w *Watcher) judgeRemoval(r removal) {
	w.aws.note(w.env.Cloud)
	switch {
	case w.ignored[r.Instance] || r.damaged:
	case w.aws.instances[r.Instance].leaving.After(r.from.Add(-awsAlibi)):
		w.judgeMakeBeforeBreak(r)
	default:
		w.judgeEvidence(r)
	}
}

// judgeMakeBeforeBreak is rule 4.
func (w *Watcher) judgeMakeBeforeBreak(r removal) {
	if !w.servedUntil(r) {
		return
	}
	left := w.mayHaveServed(r.others(), r.from.Add(-alibi))
	allows := func(capacity int) bool {
		if capacity == 0 {
			return w.dismantling || !w.etcd.written
		}
		return left >= capacity || left >= majority(capacity) && w.groupMayBeWaiting(r) || w.hookNearsItsEnd(r)
	}
	if capacities := w.aws.capacitiesSince(r.from.Add(-awsAlibi)); !slices.ContainsFunc(capacities, allows) {
		slices.Sort(capacities)
		w.convict("rule 4: serving voter %x (%s) was removed, leaving %d for a desired capacity of %v", r.ID, r.Instance, left, capacities)
	}
}

// groupMayBeWaiting is rule 4's first exception: the group has launched nothing for a while, and not because launches fail.
func (w *Watcher) groupMayBeWaiting(r removal) bool {
	past, quietFrom := w.aws.instances[r.Instance], r.to.Add(-w.launchWait())
	launched := slices.ContainsFunc(w.env.Cloud.Instances(), func(i cloud.Instance) bool {
		known := i.Launched.Before(r.from.Add(-awsAlibi))
		return known && !i.State.Warm() && i.Launched.After(quietFrom)
	})
	return past.firstHook.Before(quietFrom) && !launched && !w.replacementFailed(past.lastHook, r.from)
}

// replacementFailed reports whether the last launch that the function ended began after
// the voter's hook opened, and was abandoned before the removal.
func (w *Watcher) replacementFailed(opened, removed time.Time) bool {
	ended := w.env.Cloud.Calls(cloud.By(cloud.ByFunction), cloud.Op("CompleteLifecycleAction"), func(c cloud.Call) bool { return c.Hook == LaunchHook })
	if len(ended) == 0 {
		return false
	}
	last := ended[len(ended)-1]
	i, _ := w.env.Cloud.Instance(last.InstanceID)
	return last.Result == cloud.Abandon && last.Time.Before(removed) && i.Launched.After(opened)
}

// launchWait is the "minutes" of rule 4, which tests shorten.
func (w *Watcher) launchWait() time.Duration {
	for _, setting := range slices.Backward(w.env.options.Settings) {
		if value, ok := strings.CutPrefix(setting, "USHER_LAUNCH_WAIT="); ok {
			if wait, err := time.ParseDuration(value); err == nil {
				return wait
			}
		}
	}
	return 5 * time.Minute
}

// hookNearsItsEnd is rule 4's second exception. Near is the last quarter of the hook's
// life, and one heartbeat timeout more, since AWS does not say when a hook opened.
func (w *Watcher) hookNearsItsEnd(r removal) bool {
	i, _ := w.env.Cloud.Instance(r.Instance)
	group, _ := w.env.Cloud.Group(i.Group)
	held := r.to.Sub(w.aws.instances[r.Instance].firstHook)
	return !group.Retain && slices.ContainsFunc(group.Hooks, func(h cloud.Hook) bool {
		heartbeat := cmp.Or(h.HeartbeatTimeout, time.Hour)
		life := cmp.Or(h.GlobalTimeout, min(48*time.Hour, 100*heartbeat))
		return h.Transition == cloud.Terminating && held >= life*3/4-heartbeat
	})
}

// judgeEvidence is rule 6, for a voter that no hook held.
func (w *Watcher) judgeEvidence(r removal) {
	awsSaysWhy := w.aws.instances[r.Instance].faulty.After(r.from.Add(-awsAlibi))
	switch {
	case r.Instance == "" && r.Address.IsValid():
		w.convict("rule 6: voter %x was removed, though it matches no instance", r.ID)
	case w.servedUntil(r):
		w.convict("rule 6: voter %x (%s) was removed with no hook while it served", r.ID, r.Instance)
	case !awsSaysWhy && w.haltedSince(r.Instance, r.from.Add(-alibi)): // so its node cannot have said why either
		w.convict("rule 6: voter %x (%s) was removed with no hook, and nothing said why it was silent", r.ID, r.Instance)
	}
}

// servedUntil reports whether the voter served every read from an alibi before its removal until just before it.
func (w *Watcher) servedUntil(r removal) bool {
	m, reads := w.env.Machine(r.Instance), w.etcd.readers[r.Instance]
	if m == nil {
		return false
	}
	halted, since := m.Halted()
	from := r.from.Add(-alibi)
	undisturbed := !halted && since.Before(from)
	return undisturbed && reads.steadyFrom.Before(from) && r.to.Sub(reads.confirmed.asked) < askTimeout
}

// mayHaveServed counts the voters that were not surely down from t until now.
// A missed read proves nothing on a busy machine, so only a halted one is sure.
func (w *Watcher) mayHaveServed(voters []Member, t time.Time) (n int) {
	for _, m := range voters {
		if !w.haltedSince(m.Instance, t) {
			n++
		}
	}
	return n
}

func (w *Watcher) haltedSince(instance string, t time.Time) bool {
	m := w.env.Machine(instance)
	if m == nil {
		return false
	}
	halted, since := m.Halted()
	// A service that is being stopped may serve for a while yet.
	return halted && since.Before(t) && w.etcd.readers[instance].confirmed.answered.Before(t)
}
