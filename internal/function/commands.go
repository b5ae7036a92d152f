package function

import (
	"context"
	"errors"
	"fmt"
	"time"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
	"etcd-usher/internal/doctor"
	"etcd-usher/internal/report"
	"etcd-usher/internal/settings"
)

// command answers `usher`, which may be outside the VPC and so asks us.
func (s *session) command(ctx context.Context, req report.Request) ([]byte, error) {
	switch req.Command {
	case report.Wake:
		return reply("done", s.run(ctx, hooks.Wake{}))
	case report.AskStatus:
		o := s.Look(ctx, hooks.Plainly)
		return reply(report.NewStatus(o, new(plan.Next(o))), nil)
	case report.AskPlan:
		o := s.Look(ctx, hooks.Plainly)
		paused := o.Cloud.Paused
		o.Cloud.Paused = false
		st := report.NewStatus(o, new(plan.Next(o)))
		if paused {
			st.Notes = append(st.Notes, "paused: this is what would follow `usher resume`")
		}
		return reply(st, nil)
	case report.AskDoctor:
		o := s.Look(ctx, hooks.Plainly)
		return reply(append(doctor.Access(ctx, o, s.etcd.CheckRoot), doctor.Examine(ctx, &s.settings, s.groups, o)...), nil)
	case report.Adopt:
		return reply(s.adopt(ctx, req.ConfirmCluster))
	case report.Dismantle:
		return reply(s.dismantle(ctx))
	case report.AskSource:
		return reply(plan.ChooseSource(s.Look(ctx, hooks.Closely), req.Restore))
	case report.Rehearse:
		return reply("done", s.Rehearse(ctx, req.RestoreID, req.Restore, req.Agreed))
	case report.OrderRestore:
		return reply("done", s.orderRestore(ctx, req.RestoreID))
	case report.SaveSnapshot:
		return reply(s.SaveSnapshot(ctx))
	case report.ListSnapshot:
		return reply(s.listSnapshots(ctx))
	case report.SnapshotFolder:
		return reply(s.bucket.Location(), nil)
	case report.MayDeleteSnapshot:
		return reply("yes", plan.MayDelete(s.Look(ctx, hooks.Plainly), req.Snapshot))
	}
	return nil, fmt.Errorf("the function (release %s) does not know the command %.40q; use the `usher` of that release, or deploy the release that yours comes from", settings.Version, req.Command)
}

func (s *session) adopt(ctx context.Context, confirmed plan.ID) (st report.Status, err error) {
	adopt := func(o *plan.Observation) (plan.Record, error) {
		d, err := plan.Adopt(o)
		if err != nil {
			return d.Record, err
		}
		if st = report.NewStatus(o, &d); confirmed != 0 && confirmed != d.Record.Cluster {
			err = fmt.Errorf("cluster %s answers now, not %s; look again", d.Record.Cluster, confirmed)
		}
		return d.Record, err
	}
	if confirmed == 0 {
		_, err = adopt(s.Look(ctx, hooks.AnyCluster))
	} else if err = s.Amend(ctx, hooks.AnyCluster, adopt); err == nil {
		s.Log.Info("adopted", "clusterID", confirmed)
	}
	return st, err
}

func (s *session) dismantle(ctx context.Context) (until time.Time, err error) {
	err = s.Amend(ctx, hooks.Plainly, func(o *plan.Observation) (plan.Record, error) {
		if o.Cloud.Paused {
			return o.Record, errors.New("the function is paused and would release nothing; run `usher resume` first")
		}
		o.Record.PermitDismantle(o.Now)
		until = o.Record.DismantleUntil
		return o.Record, nil
	})
	if err == nil {
		s.Log.Info("the last voter may leave", "until", until)
	}
	return until, err
}

// listSnapshots adds what the record knows against each.
func (s *session) listSnapshots(ctx context.Context) (plan.Bucket, error) {
	bucket, err := s.bucket.List(ctx)
	if err != nil {
		return bucket, err
	}
	// A damaged record must not hide the snapshots, which are then what a person needs.
	rec, _, _ := s.Store.Load(ctx)
	for i, snap := range bucket.Snapshots {
		bucket.Snapshots[i].Problem = rec.Doubt(snap, s.Clock.Now())
	}
	return bucket, nil
}

func (s *session) orderRestore(ctx context.Context, id string) error {
	err := s.OrderRestore(ctx, id)
	if err == nil {
		s.Log.Info("restore ordered")
	}
	return err
}
