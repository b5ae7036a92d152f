package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/hooks/plan/why"
	"etcd-usher/internal/record"
)

// This file carries out a person's commands. None needs the lease: if one changes the record,
// the holder's next write fails, and it goes on from the amended record.

// Facts observes once and changes nothing.
func (u *Usher) Facts(ctx context.Context, how Manner) *assess.Facts {
	return assess.Assess(u.Look(ctx, how))
}

// Amend takes a command's step on a fresh observation, and returns that observation with the record as it was stored.
func (u *Usher) Amend(ctx context.Context, how Manner, command decide.Command) (*plan.Observation, error) {
	var permitted decide.Permitted
	o, err := u.store(ctx, how, func(o *plan.Observation) (rec plan.Record, err error) {
		rec, permitted, err = decide.Amend(o, command)
		return rec, err
	})
	if err == nil && permitted.Step != nil {
		u.logRecorded(permitted)
	}
	return o, err
}

// store writes the record that change makes of an observation, and tries again if another run has written first.
func (u *Usher) store(ctx context.Context, how Manner, change func(*plan.Observation) (plan.Record, error)) (*plan.Observation, error) {
	o, tag := u.look(ctx, how)
	for range 8 {
		if o.Unreadable != nil {
			return nil, decide.Refused{Reason: why.CannotRead{Err: o.Unreadable}}
		}
		seen := o.Record
		rec, err := change(o)
		if err != nil {
			return nil, err
		}
		rec.Serial++
		if _, err := u.Store.Save(ctx, rec, tag); !errors.Is(err, record.ErrConflict) {
			o.Record = rec
			return o, err
		}
		if o.Record, tag, err = u.Store.Load(ctx); err != nil {
			return nil, err
		}
		// In an outage a look takes as long as the holder's turn, and would lose every race. So look again only if it is needed.
		if holderHasActed(&seen, &o.Record) {
			o, tag = u.look(ctx, how)
		}
	}
	return nil, fmt.Errorf("%w each time; try again", record.ErrConflict)
}

// holderHasActed is false if the holder of the lease has only kept that and its clocks.
func holderHasActed(was, now *plan.Record) bool {
	sameCluster := now.Cluster == was.Cluster && now.Founder == was.Founder && now.Restore.ID == was.Restore.ID
	sameMembers := now.InFlight == was.InFlight && now.Endpoints == was.Endpoints && slices.EqualFunc(now.Members, was.Members, sameBinding)
	return !sameCluster || !sameMembers
}

func sameBinding(a, b plan.Binding) bool { return a.Member == b.Member && a.Instance == b.Instance }

// SaveSnapshot copies a member now. If that member proves damaged, it tries another.
func (u *Usher) SaveSnapshot(ctx context.Context) (plan.Snapshot, error) {
	var damage error
	for tried := map[plan.ID]bool{}; ; {
		f := u.Facts(ctx, Closely)
		step, err := u.Planner.SnapshotNow(f)
		if err != nil || tried[step.Snapshot.Member] {
			return plan.Snapshot{}, errors.Join(damage, err)
		}
		out := u.await(ctx, step)
		if out.Err == nil {
			u.logPermitted("step asked for", decide.Permitted{Step: step, Facts: f})
		}
		if !errors.Is(out.Err, plan.ErrDamaged) {
			return out.Snapshot, out.Err
		}
		damage, tried[step.Snapshot.Member] = out.Err, true
		_, err = u.store(ctx, Plainly, func(o *plan.Observation) (plan.Record, error) {
			o.Record.AddDamage(plan.Damage{Member: step.Snapshot.Member, Error: damage.Error()})
			return o.Record, nil
		})
		if err != nil {
			return plan.Snapshot{}, errors.Join(damage, err)
		}
	}
}

func (u *Usher) await(ctx context.Context, step *plan.Step) plan.Outcome {
	task := u.Tasks.Start(ctx, *step)
	defer task.Stop()
	for ; ctx.Err() == nil; u.Clock.Sleep(ctx, 5*time.Millisecond) {
		if out, ended := task.Outcome(); ended {
			return out
		}
	}
	return plan.Outcome{Err: ctx.Err()}
}
