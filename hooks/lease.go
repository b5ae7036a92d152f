package hooks

import (
	"context"
	"errors"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/internal/record"
)

const (
	// leaseTime bounds how long a crashed run holds up the next.
	leaseTime  = 10 * time.Second
	renewAfter = 3 * time.Second
)

// lease is a run's copy of the record. Every write is conditional on the version last seen,
// so a write that succeeds also proves that no other run has taken a step since.
type lease struct {
	rec    plan.Record
	tag    string
	loaded bool // unset when the stored record may differ from ours
	dirty  bool
	// stored is the record as this run last wrote it.
	stored plan.Record
	// unstored holds the steps that have changed rec since then. They count, and are logged, once it is written.
	unstored []decide.Permitted
	// logged is the history as far as the log has told of its lost replies.
	logged []plan.Entry
}

func (r *run) load(ctx context.Context) error {
	rec, tag, err := r.Store.Load(ctx)
	if err == nil && rec.Serial != r.rec.Serial {
		// Another run may have acted on AWS since we asked.
		r.published = ""
		r.relist()
	}
	r.lease = lease{rec: rec, tag: tag, loaded: err == nil, logged: rec.History}
	return err
}

func (r *run) save(ctx context.Context, l plan.Lease) error {
	rec := r.rec
	if rec.Lease = l; l.Holder != "" {
		rec.WatchedUntil = time.Time{}
	}
	rec.Serial++
	tag, err := r.Store.Save(ctx, rec, r.tag)
	if err != nil {
		r.loaded = false // it may have been written all the same
		return err
	}
	for _, step := range r.unstored {
		r.logRecorded(step)
	}
	r.logLostReplies()
	r.lease = lease{rec: rec, tag: tag, loaded: true, stored: rec, logged: rec.History}
	return nil
}

func (r *run) holding() bool { return r.loaded && r.rec.Lease.Holder == r.Name }

func (r *run) heldByAnother() bool {
	// No run takes a lease for longer than leaseTime, so one that ends far ahead is nobody's.
	left := r.rec.Lease.Expires.Sub(r.Clock.Now())
	return r.loaded && !r.holding() && left > 0 && left < leaseTime+time.Minute
}

// renew writes the record with a fresh lease of ours.
func (r *run) renew(ctx context.Context) error {
	return r.save(ctx, plan.Lease{Holder: r.Name, Expires: r.Clock.Now().Add(leaseTime)})
}

// hold takes the lease, or renews it when that is due or a step is yet to be stored.
func (r *run) hold(ctx context.Context) error {
	if r.holding() && len(r.unstored) == 0 && r.rec.Lease.Expires.Sub(r.Clock.Now()) > leaseTime-renewAfter {
		return nil
	}
	return r.renew(ctx)
}

func (r *run) release(ctx context.Context) error {
	if r.stopTask(); !r.holding() {
		return nil
	}
	r.rec.Running = plan.Task{}
	if err := r.save(ctx, plan.Lease{}); !errors.Is(err, record.ErrConflict) {
		return err
	}
	return nil
}

// outwait stays until the holder shows that it is alive. If it has crashed, the work
// goes on when its lease ends, rather than at the next scheduled run.
func (r *run) outwait(ctx context.Context) (done bool, err error) {
	for seen := r.rec.Lease; r.heldByAnother() && ctx.Err() == nil; {
		if !r.rec.Lease.Expires.Equal(seen.Expires) {
			return true, nil
		}
		r.Clock.Sleep(ctx, cloudAge/2)
		if err := r.load(ctx); err != nil {
			return false, err
		}
	}
	return false, nil
}
