package hooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

// reply is what came of a step's call.
type reply struct {
	members      []plan.Member // after a membership change
	disconnected bool          // what a check of the peers found
	err          error
}

// take makes the steps' calls at the same time, and meanwhile stores the admission that is likely to follow, if any.
// It fails only if that cannot be written.
func (r *run) take(ctx context.Context, steps []*plan.Step, likelyAdmission *plan.Step) (replies []reply, err error) {
	replies = make([]reply, len(steps))
	var calls []func()
	for i, step := range steps {
		calls = append(calls, func() { replies[i] = r.call(ctx, step) })
	}
	if likelyAdmission != nil { // this is the only call that touches the run
		calls = append(calls, func() { err = r.announce(ctx, likelyAdmission) })
	}
	r.Tasks.Together(calls...)
	return replies, err
}

// call touches nothing of the run, so that several can be under way.
func (u *Usher) call(ctx context.Context, step *plan.Step) reply {
	switch step.Kind {
	case plan.Continue, plan.Abandon:
		return reply{err: eachHook(step.Target, func(hook plan.Transition) error { return u.Cloud.Complete(ctx, step.Target, hook, step.Kind) })}
	case plan.MarkUnhealthy:
		return reply{err: u.Cloud.MarkUnhealthy(ctx, step.Instance)}
	case plan.Publish:
		return reply{err: u.Cloud.Publish(ctx, step.Endpoints)}
	case plan.Prune:
		return reply{err: u.Snapshots.Delete(ctx, step.Snapshot.Name)}
	}
	members, err := u.Etcd.Apply(ctx, *step)
	if step.Kind == plan.CheckPeers && errors.Is(err, plan.ErrDisconnected) {
		return reply{disconnected: true}
	}
	return reply{members: members, err: err}
}

// noteInCloud keeps the run from acting on a listing that one of its own steps has outdated.
func (r *run) noteInCloud(step *plan.Step, err error) {
	switch step.Kind {
	case plan.Continue, plan.Abandon:
		if err == nil || errors.Is(err, plan.ErrNoOpenHook) {
			r.closeHook(step.Target)
		}
		// The group answers with its next move. That can wait a second if another joiner is next in any case.
		nextJoiner := func(in plan.Instance) bool {
			return in.ID != step.Instance && in.Phase() == plan.PendingWait && in.HookOpen()
		}
		if !slices.ContainsFunc(r.cloud.Instances, nextJoiner) {
			r.cloudAt = time.Time{}
		}
	case plan.MarkUnhealthy:
		r.retryAt[step.Key] = r.Clock.Now().Add(cloudAgeInAJoin) // until the listing can show it
	case plan.Publish:
		if r.published = ""; err == nil {
			r.published = step.Endpoints
		}
	case plan.Prune:
		r.relist()
	}
}
