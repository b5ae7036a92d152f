package hooks

import (
	"context"
	"errors"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/hooks/plan/why"
)

const (
	// rewriteAfter is how long a stored step covers retries of itself.
	rewriteAfter = 5 * time.Second
	// longestCall is how much of the lease must be left for a step to end within it.
	longestCall = 4 * time.Second
	// justNow is the longest that may pass between judging the members and changing them.
	justNow = 500 * time.Millisecond
	// longestSurvey allows for the timeouts of a frozen member. Beyond it, this process was held up.
	longestSurvey = 3500 * time.Millisecond
)

// apply stores the step and then takes it. It fails only if the record cannot be written.
func (r *run) apply(ctx context.Context, o *plan.Observation, permitted decide.Permitted) error {
	step, before := permitted.Step, r.rec.InFlight
	r.rec.Begin(step, r.Clock.Now())
	if err := r.writeAhead(ctx, step); err != nil {
		return err
	}
	if r.outdated(o, step) {
		r.rec.InFlight = before
		return nil
	}
	if step.Kind.Long() {
		r.startTask(ctx, permitted)
		return nil
	}
	after, err := r.take(ctx, step)
	r.dirty = true
	if err == nil {
		r.lastStep = r.Clock.Now()
		r.rec.Finish(step, r.lastStep)
		r.logStep(permitted, after)
		return nil
	}
	if errors.Is(err, plan.ErrRefused) {
		r.rec.InFlight = before
	}
	if errors.Is(err, plan.ErrNoOpenHook) {
		return nil // it is done, timed out or not ours: the next listing tells which
	}
	first := r.rec.Failed.Kind == ""
	if r.noteFailure(step, err); first {
		return r.renew(ctx) // so that `usher status` can say why at once
	}
	return nil
}

// noteFailure gives other steps their turn before this one is tried again, and logs each new error once.
func (r *run) noteFailure(step *plan.Step, err error) {
	now := r.Clock.Now()
	retry := now.Add(cloudAge)
	if step.Via != "" && !step.Kind.Long() {
		retry = now // etcd's refusals end on its own timers, and asking is cheap
	}
	reason := explain.Words(why.StepFailed{Step: string(step.Kind), Err: err})
	r.backoffs[step.Key] = plan.Backoff{Err: err, Until: retry}
	if r.rec.Failed.Key != step.Key || r.rec.Failed.Reason != reason {
		r.Log.Info("step not done, will retry", "step", step.Kind, "instance", step.Instance, "error", err)
		r.rec.Failed = plan.Entry{Attempt: plan.Attempt{Key: step.Key, At: now}, Reason: reason}
	}
}

// outdated reports whether the run was held up for so long that it must look again.
func (r *run) outdated(o *plan.Observation, step *plan.Step) bool {
	now := r.Clock.Now()
	if r.rec.Lease.Expires.Sub(now) < longestCall {
		return true
	}
	return step.Kind.ChangesMembers() && (now.Sub(o.Now) > justNow || o.Now.Sub(o.Asked) > longestSurvey)
}

func (r *run) writeAhead(ctx context.Context, step *plan.Step) error {
	// These two need no entry of their own, since repeating them does no harm.
	if step.Kind == plan.Invite || step.Kind == plan.Continue {
		return r.hold(ctx)
	}
	retry := step.Kind.ChangesMembers() && r.stored.InFlight.Key == step.Key && r.Clock.Now().Sub(r.stored.InFlight.At) < rewriteAfter
	if retry && r.holding() && len(r.unstored) == 0 {
		return nil
	}
	return r.renew(ctx)
}

func (r *run) take(ctx context.Context, step *plan.Step) (after []plan.Member, err error) {
	switch step.Kind {
	case plan.Continue, plan.Abandon:
		err = eachHook(step.Target, func(hook plan.Transition) error { return r.Cloud.Complete(ctx, step.Target, hook, step.Kind) })
		if err == nil || errors.Is(err, plan.ErrNoOpenHook) {
			r.closeHook(step.Target)
			r.cloudAt = time.Time{} // the group answers with its next move
		}
	case plan.MarkUnhealthy:
		err = r.Cloud.MarkUnhealthy(ctx, step.Instance)
		r.backoffs[step.Key] = plan.Backoff{Until: r.Clock.Now().Add(cloudAge)} // until the listing can show it
	case plan.Publish:
		r.published = ""
		if err = r.Cloud.Publish(ctx, step.Endpoints); err == nil {
			r.published = step.Endpoints
		}
	case plan.Prune:
		err = r.Snapshots.Delete(ctx, step.Snapshot.Name)
		r.relist()
	default:
		return r.Etcd.Apply(ctx, *step)
	}
	return nil, err
}
