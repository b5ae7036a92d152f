package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
)

const (
	// longestCall is how much of the lease must be left for a step to end within it.
	longestCall = 4 * time.Second
	// justNow is the longest that may pass between judging the members and changing them.
	justNow = 500 * time.Millisecond
	// longestSurvey allows for the timeouts of a frozen member. Beyond it, this process was held up.
	longestSurvey = 3500 * time.Millisecond
	// etcdRefusesFor covers the 5 s for which etcd refuses changes after a member has connected.
	etcdRefusesFor = 7 * time.Second
	longestBackoff = 10 * time.Second
)

// apply stores the decision's steps and then takes them. It fails only if the record cannot be written.
func (r *run) apply(ctx context.Context, o *plan.Observation, d *decide.Decision) error {
	first, steps := decide.Permitted{Step: d.Step, Facts: d.Facts}, d.Steps()
	before, members := r.rec.InFlight, slices.Clone(r.rec.Members)
	if d.Step.Kind.ChangesMembers() { // that cannot wait, and the instance outlasts it
		defer r.saveLastLines(ctx, first)
	} else {
		r.saveLastLines(ctx, first)
	}
	for _, step := range slices.Backward(steps) { // the record has room for one step in flight, and that is the first
		r.rec.Begin(step, r.Clock.Now())
	}
	if err := r.writeAhead(ctx, steps); err != nil {
		return err
	}
	r.logLostReplies() // before the steps that rest on them, which may need no write
	if err := r.outdated(o, d.Step); err != nil {
		r.rec.InFlight, r.rec.Members = before, members // nobody was taken out after all
		return r.noteFailure(ctx, d.Step, err)
	}
	if d.Step.Kind.Long() {
		r.startTask(ctx, first)
		return nil
	}
	replies, err := r.take(ctx, steps, d.LikelyAdmission)
	if r.dirty = true; errors.Is(replies[0].err, plan.ErrRefused) {
		r.rec.InFlight = before
	}
	for i, step := range steps {
		err = errors.Join(err, r.conclude(ctx, decide.Permitted{Step: step, Facts: d.Facts}, replies[i]))
	}
	return err
}

// conclude brings the record and the run's picture of AWS up to date with a step's reply.
func (r *run) conclude(ctx context.Context, permitted decide.Permitted, reply reply) error {
	step := permitted.Step
	r.noteInCloud(step, reply.err)
	switch {
	case errors.Is(reply.err, plan.ErrNoOpenHook):
		return nil // it is done, timed out or not ours: the next listing tells which
	case reply.err != nil:
		return r.noteFailure(ctx, step, reply.err)
	}
	r.lastStep = r.Clock.Now()
	if step.Kind == plan.CheckPeers {
		r.rec.NotePeerCheck(step, reply.disconnected, r.lastStep)
	}
	r.rec.Finish(step, r.lastStep)
	r.logStep(permitted, reply.members)
	if step.Kind.ChangesMembers() || step.Kind == plan.HandOver {
		clear(r.retryAt) // what was refused before may work now
	}
	if slices.Contains([]plan.Kind{plan.Sign, plan.Admit, plan.Invite, plan.Promote}, step.Kind) {
		r.lastJoinStep = r.lastStep
	}
	if step.Kind == plan.Invite {
		return r.announcePromotion(ctx, step)
	}
	return nil
}

// noteFailure gives other steps their turn before this one is tried again, and logs each new error once.
func (r *run) noteFailure(ctx context.Context, step *plan.Step, err error) error {
	now := r.Clock.Now()
	earlier, again := r.rec.FailureOf(step.Key, now)
	failure := r.rec.Fail(step, err, now)
	r.retryAt[step.Key], r.dirty = now.Add(backoff(step, now.Sub(failure.Since))), true
	if earlier.Error != failure.Error {
		r.Log.Info("step not done, will retry", "step", step.Kind, "instance", step.Instance, "error", err)
	}
	if again {
		return nil
	}
	return r.renew(ctx) // so that `usher status` can say why at once
}

// backoff grows with the time for which a step has been failing.
func backoff(step *plan.Step, failingFor time.Duration) time.Duration {
	least := cloudAge
	switch {
	case step.Kind.ChangesMembers() && failingFor < etcdRefusesFor:
		return 0 // asking is cheap, and the record need not be written again
	case step.Kind == plan.HandOver:
		least = 100 * time.Millisecond
	}
	return min(max(least, failingFor/2), longestBackoff)
}

// outdated returns an error if the run was held up for so long that it must look again.
func (r *run) outdated(o *plan.Observation, step *plan.Step) error {
	switch now := r.Clock.Now(); {
	case r.rec.Lease.Expires.Sub(now) < longestCall:
		return errors.New("too little of the lease was left; S3 or the function is slow")
	case !step.Kind.ChangesMembers() && !step.Kind.TakesOut():
		return nil
	case o.Now.Sub(o.Asked) > longestSurvey:
		return fmt.Errorf("the members took over %s to answer, which is too old a picture to act on", longestSurvey)
	case now.Sub(o.Now) > justNow:
		return fmt.Errorf("the record took over %s to write, and the members may have changed meanwhile", justNow)
	}
	return nil
}
