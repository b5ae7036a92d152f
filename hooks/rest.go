package hooks

import (
	"context"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
)

// A hook may be held for hours, and AWS's quotas are the whole account's. So a run that has nothing to do but wait
// rests: it gives up the lease, asks AWS less and less, and goes on watching etcd and the nodes as closely as before.
// What changes in a group comes with an event, and the run which that wakes finds the lease free.
const (
	restAfter = 15 * time.Second
	// restTime lasts until the next scheduled run, which takes over the watch.
	restTime = 70 * time.Second
)

func mayRest(d *decide.Decision) bool {
	return d.Step == nil && len(d.Recorded) == 0 && d.Poll > 0 && d.Facts.QuietFor() >= restAfter
}

// beginRest ends the run instead, if another has long enough left to watch.
func (r *run) beginRest(ctx context.Context, d *decide.Decision) (done bool, err error) {
	now := r.Clock.Now()
	if left := r.rec.WatchedUntil.Sub(now); left > restTime/2 && left < restTime+plan.ClockSkew && len(r.unstored) == 0 {
		return true, nil
	}
	r.logWaits(d)
	r.rec.WatchedUntil = now.Add(restTime)
	if err = r.save(ctx, plan.Lease{}); err == nil {
		r.restUntil, r.quietFor = r.rec.WatchedUntil, d.Facts.QuietFor()
	}
	return false, err
}

// rest is a turn of a resting run. Its picture of AWS and of the record is old, so it acts on nothing and keeps nothing.
func (r *run) rest(ctx context.Context, d *decide.Decision) (done bool) {
	if !mayRest(d) {
		r.endRest()
		return false
	}
	r.quietFor = d.Facts.QuietFor()
	r.logWaits(d)
	r.heartbeat(ctx)
	r.Etcd.Await(ctx, d.Poll)
	if r.Clock.Now().Before(r.restUntil) {
		return false
	}
	// The last scheduled run may have left the watch to this one, and the next be yet to come.
	stored, _, err := r.Store.Load(ctx)
	relieved := err == nil && !stored.WatchedUntil.Equal(r.restUntil)
	r.endRest()
	return relieved
}

func (r *run) endRest() { r.restUntil, r.quietFor, r.loaded = time.Time{}, 0, false }

func (r *run) resting() bool { return !r.restUntil.IsZero() }

// oldestCloud is how old AWS's answers may be. It bounds what a lost event costs.
func (r *run) oldestCloud() time.Duration {
	if r.Clock.Now().Sub(r.lastJoinStep) < joinGoesOn {
		return cloudAgeInAJoin
	}
	return min(max(cloudAge, r.quietFor/4), restTime*3/5)
}
