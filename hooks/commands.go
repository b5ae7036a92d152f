package hooks

import (
	"context"
	"errors"
	"time"

	"etcd-usher/hooks/plan"
)

// SaveSnapshot copies a member now, without the lease. If that member proves damaged, it tries another.
func (u *Usher) SaveSnapshot(ctx context.Context) (plan.Snapshot, error) {
	var damage error
	for tried := map[plan.ID]bool{}; ; {
		step, err := plan.SnapshotNow(u.Look(ctx, Closely))
		if err != nil || tried[step.Snapshot.Member] {
			return plan.Snapshot{}, errors.Join(damage, err)
		}
		out := u.await(ctx, step)
		if !errors.Is(out.Err, plan.ErrDamaged) {
			return out.Snapshot, out.Err
		}
		damage, tried[step.Snapshot.Member] = out.Err, true
		err = u.Amend(ctx, Plainly, func(o *plan.Observation) (plan.Record, error) {
			o.Record.NoteDamage(step.Snapshot.Member, "a snapshot of it failed its check: "+damage.Error())
			return o.Record, nil
		})
		if err != nil {
			return plan.Snapshot{}, errors.Join(damage, err)
		}
	}
}

func (u *Usher) await(ctx context.Context, step plan.Step) plan.Outcome {
	task := u.Tasks.Start(ctx, step)
	defer task.Stop()
	for ; ctx.Err() == nil; u.Clock.Sleep(ctx, 5*time.Millisecond) {
		if out, ended := task.Outcome(); ended {
			return out
		}
	}
	return plan.Outcome{Err: ctx.Err()}
}

// Rehearse asks the loop to rehearse the restore that a person has agreed to. It stops nothing.
func (u *Usher) Rehearse(ctx context.Context, id string, req plan.RestoreRequest, agreed plan.Source) error {
	return u.Amend(ctx, Closely, func(o *plan.Observation) (plan.Record, error) { return plan.BeginRehearsal(o, id, req, agreed) })
}

// OrderRestore has the loop carry out the restore whose rehearsal has passed.
func (u *Usher) OrderRestore(ctx context.Context, id string) error {
	return u.Amend(ctx, Closely, func(o *plan.Observation) (plan.Record, error) { return plan.OrderRestore(o, id) })
}
