package hooks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/internal/record"
)

const (
	// cloudAge bounds how often a run polls AWS while it waits.
	cloudAge = time.Second
	// joinGoesOn is how soon the next step of a quick join follows. A listing in between would add a quarter to its time,
	// so it is put off until the last is cloudAgeInAJoin old.
	joinGoesOn      = 250 * time.Millisecond
	cloudAgeInAJoin = 2 * cloudAge
	// bucketAge is cloudAge for the snapshots, which a person may save or delete meanwhile.
	bucketAge = time.Minute
	// linger bounds the wait for a listing that lags behind its event.
	linger = 3 * time.Second
	// watchEvery is how soon the end of a long step is noticed.
	watchEvery = 250 * time.Millisecond
	// paceEvery leaves most looks quick, since to time a slow voter takes a second or two.
	paceEvery = 5 * time.Second
	// troubleLimit bounds a run that cannot read AWS or write the record. The schedule tries again.
	troubleLimit = 5 * time.Second
)

// run is the state of one invocation. Nothing in it is needed by the next.
type run struct {
	*Usher
	lease
	wake           Wake
	started, until time.Time
	task           *running

	cloud     plan.Cloud
	cloudErr  error
	cloudAt   time.Time // zero when the next look must ask AWS
	listedAt  time.Time // when the snapshots were last listed
	published string    // by this run, which a stale read must not undo

	restUntil time.Time     // zero unless the run rests
	quietFor  time.Duration // likewise

	commit       plan.Commit // at the previous look
	retryAt      map[plan.Key]time.Time
	pacedAt      time.Time // when the voters' pace was last measured
	beats        map[waitKey]beat
	linesSaved   map[plan.Key]bool
	lastStep     time.Time
	lastJoinStep time.Time
	lastWait     time.Time // when the waits were last logged
	waits        string
}

// Run works until nothing is open, another run has the work in hand, or the time is up.
func (u *Usher) Run(ctx context.Context, wake Wake, until time.Time) error {
	now := u.Clock.Now()
	r := &run{
		Usher: u, wake: wake, started: now, until: until, lastStep: now,
		retryAt: map[plan.Key]time.Time{}, beats: map[waitKey]beat{}, linesSaved: map[plan.Key]bool{},
	}
	defer r.stopTask()
	var err error
	for healthy := now; ctx.Err() == nil && u.Clock.Now().Before(until); {
		var done bool
		switch done, err = r.turn(ctx); {
		case done:
			return nil
		case err == nil || errors.Is(err, record.ErrConflict):
			healthy, err = u.Clock.Now(), nil
		case u.Clock.Now().Sub(healthy) > troubleLimit:
			return errors.Join(err, r.release(ctx))
		default:
			u.Clock.Sleep(ctx, cloudAge)
		}
	}
	return errors.Join(err, r.release(ctx))
}

// turn is one round of observe, decide and apply.
func (r *run) turn(ctx context.Context) (done bool, err error) {
	o, err := r.observeNow(ctx)
	d := r.Planner.Next(o)
	r.commit = d.Facts.Commit()
	if r.FirstLook != nil {
		r.FirstLook(&d)
		r.FirstLook = nil
	}
	if r.resting() {
		return r.rest(ctx, &d), nil
	}
	if r.loaded {
		r.rec, r.dirty = d.Record, r.dirty || d.Record.Differs(&o.Record)
		r.unstored = append(r.unstored, d.Recorded...)
	}
	if r.heldByAnother() {
		if d.Poll == 0 && err == nil {
			return !r.lingers(ctx), nil
		}
		return r.outwait(ctx)
	}
	if r.heartbeat(ctx) || err != nil {
		return false, err
	}
	switch {
	case d.Step != nil:
		return false, r.apply(ctx, o, &d)
	case mayRest(&d) && r.task == nil && len(r.retryAt) == 0:
		return r.beginRest(ctx, &d)
	case d.Poll > 0 || r.task != nil:
		return false, r.wait(ctx, &d)
	case r.holding():
		// A run that was woken just now has left the work to us, so look once more.
		r.cloudAt = time.Time{}
		return false, r.release(ctx)
	case r.dirty:
		if err := r.save(ctx, plan.Lease{}); err != nil {
			return false, err
		}
	}
	return !r.lingers(ctx), nil
}

func (r *run) observeNow(ctx context.Context) (*plan.Observation, error) {
	var err error
	if !r.loaded {
		err = r.load(ctx)
	}
	if err == nil {
		err = r.watchTask(ctx)
	}
	if r.Clock.Now().Sub(r.cloudAt) >= r.oldestCloud() {
		bucket, relist := r.cloud.Bucket, r.Clock.Now().Sub(r.listedAt) >= bucketAge
		if r.cloud, r.cloudErr = r.describe(ctx, &r.rec, relist); !relist && !r.cloud.Bucket.Listed {
			r.cloud.Bucket = bucket
		}
		if r.cloudAt = r.Clock.Now(); relist && r.cloud.Bucket.Listed {
			r.listedAt = r.cloudAt
		}
		if r.wake.listed(&r.cloud) {
			r.wake.Notices = nil
		}
	}
	if r.published != "" {
		r.cloud.Endpoints = r.published
	}
	if r.holding() {
		err = r.hold(ctx)
	}
	r.markClosedHooks()
	err = errors.Join(err, r.cloudErr)
	o := r.observe(ctx, r.rec, r.manner(), r.cloud, err)
	o.Earlier, o.RetryAt, o.TimeForUpkeep = r.commit, r.retryAt, r.timeForUpkeep()
	return o, err
}

// manner measures the voters' pace once in a scheduled run, and now and then while one of them is slow.
func (r *run) manner() Manner {
	now := r.Clock.Now()
	if r.wake.Scheduled && r.pacedAt.IsZero() || r.rec.SuspectsSlowness() && now.Sub(cmp.Or(r.pacedAt, r.started)) >= paceEvery {
		r.pacedAt = now
		return WithPace
	}
	return Plainly
}

// timeForUpkeep holds while half of the run's time is left. A run that an event woke does the event's work first.
func (r *run) timeForUpkeep() bool {
	age := r.Clock.Now().Sub(r.started)
	return age <= r.until.Sub(r.started)/2 && (r.wake.Scheduled || age >= time.Minute)
}

// relist has the next look read AWS and the bucket afresh.
func (r *run) relist() { r.cloudAt, r.listedAt = time.Time{}, time.Time{} }

// lingers waits a moment if the instance that woke us is yet to show in the listing.
func (r *run) lingers(ctx context.Context) bool {
	if len(r.wake.Notices) == 0 || r.Clock.Now().Sub(r.started) >= linger {
		return false
	}
	r.Clock.Sleep(ctx, cloudAge)
	r.loaded = false
	return true
}

// wait sleeps for longer as time passes: most waits after a step end within milliseconds.
func (r *run) wait(ctx context.Context, d *decide.Decision) error {
	if err := r.hold(ctx); err != nil {
		return err
	}
	r.logWaits(d)
	pause := d.Poll
	if r.task != nil && (pause == 0 || pause > watchEvery) {
		pause = watchEvery
	}
	if pause < cloudAge {
		pause = min(pause, 2*time.Millisecond+r.Clock.Now().Sub(r.lastStep)/20)
	}
	r.Etcd.Await(ctx, pause)
	now := r.Clock.Now()
	if r.rec.AwaitsOrder(now) && !r.dirty {
		r.loaded = false // or the order would not be seen until the lease is next renewed
	}
	maps.DeleteFunc(r.retryAt, func(_ plan.Key, at time.Time) bool { return !now.Before(at) })
	return nil
}
