package testenv

import (
	"context"
	"sync"
	"time"

	"etcd-usher/testenv/cloud"
)

const pollPeriod = 200 * time.Millisecond

// poll has the question open at most once to each instance, so a frozen one delays no other.
func (w *Watcher) poll(question func(context.Context, cloud.Instance)) {
	var asking sync.Map
	for ticks := time.Tick(pollPeriod); ; {
		select {
		case <-w.ctx.Done():
			return
		case <-ticks:
		}
		for _, i := range w.env.running() {
			if _, busy := asking.LoadOrStore(i.ID, true); !busy {
				w.polls.Go(func() {
					defer asking.Delete(i.ID)
					ctx, cancel := context.WithTimeout(w.ctx, askTimeout)
					defer cancel()
					question(ctx, i)
				})
			}
		}
	}
}

// askStatus asks only what needs no quorum, since a breach of rule 3 or 5 leaves none, at least for a while.
func (w *Watcher) askStatus(ctx context.Context, i cloud.Instance) {
	s, err := w.env.Status(ctx, i)
	if w.ignores(i.ID) {
		return
	}
	var confirmed sighting
	w.locked(func() {
		if err != nil {
			w.etcd.noteSilence(i.ID)
			return
		}
		w.judgeClusterID(s.Header.ClusterId, i.ID)
		w.etcd.noteStatus(i.ID, s)
		confirmed = w.etcd.readers[i.ID].confirmed
	})
	if err != nil || s.IsLearner {
		return
	}
	local, err := w.env.LocalMembers(ctx, i)
	if err != nil {
		return
	}
	w.locked(func() {
		w.judgeQuorum(confirmed, local)
		if s.Leader == s.Header.MemberId && local.ClusterID == w.last.ClusterID {
			w.noteLeader(s.Leader, s.RaftTerm)
		}
	})
	if s.Leader != 0 && !local.has(s.Leader) {
		// Only a status that is later than the list shows who led after the removal.
		if s, err = w.env.Status(ctx, i); err == nil {
			w.locked(func() { w.judgeHandover(local, s) })
		}
	}
}

// askForRead learns whether a voter serves: a confirmed member list is a linearizable read.
func (w *Watcher) askForRead(ctx context.Context, i cloud.Instance) {
	var voter bool
	w.locked(func() { voter = w.etcd.readers[i.ID].answersAsVoter })
	if !voter {
		return
	}
	asked := time.Now()
	list, err := w.env.membersFrom(ctx, i)
	now := sighting{list, asked, time.Now()}
	switch {
	case w.ignores(i.ID):
	case err != nil:
		w.locked(func() { w.etcd.noteMiss(i.ID) })
	default:
		w.locked(func() { w.etcd.noteRead(i.ID, now) })
		w.judgeMembers(now)
	}
}

// followAWS also looks when nothing changes, so that each state is known to have lasted until just before its end.
func (w *Watcher) followAWS() {
	for ticks := time.Tick(pollPeriod); ; {
		changed := w.env.Cloud.Changed()
		w.locked(func() { w.aws.note(w.env.Cloud) })
		select {
		case <-w.ctx.Done():
			return
		case <-changed:
		case <-ticks:
		}
	}
}
