package hooks

import (
	"context"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/hooks/plan/why"
)

// rewriteAfter is how long a stored step covers tries of itself.
const rewriteAfter = 5 * time.Second

// writeAhead sees to it that the stored record tells of the steps before they are taken.
func (r *run) writeAhead(ctx context.Context, steps []*plan.Step) error {
	upToDate := r.holding() && len(r.unstored) == 0
	needsWrite := func(step *plan.Step) bool { return r.needsEntry(step) && (!upToDate || !r.isStored(step)) }
	switch {
	case slices.ContainsFunc(steps, needsWrite):
		return r.renew(ctx)
	case slices.ContainsFunc(steps, r.needsEntry):
		return nil // it was stored ahead moments ago, which renewed the lease too
	}
	return r.hold(ctx)
}

func (r *run) needsEntry(step *plan.Step) bool {
	switch step.Kind {
	case plan.Invite, plan.Continue, plan.Revoke: // repeating them does no harm
		return false
	case plan.Sign: // a certificate leaves only once its entry is stored. A joiner's was, while it booted
		return !r.stored.Certificates.Has(step.Grant.Entry.Serial)
	}
	return true
}

func (r *run) isStored(step *plan.Step) bool {
	inFlight := r.stored.InFlight
	isRecent := r.Clock.Now().Sub(inFlight.At) < rewriteAfter
	if step.Kind == plan.Publish {
		return isRecent && inFlight.Kind == plan.Promote && r.stored.Publishing
	}
	return isRecent && step.Kind.ChangesMembers() && inFlight.Key == step.Key
}

// announcePromotion stores, while an invited learner starts, that it may be promoted and published.
func (r *run) announcePromotion(ctx context.Context, invite *plan.Step) error {
	promote := plan.Key{Kind: plan.Promote, Instance: invite.Instance, Member: invite.Member}
	return r.announce(ctx, &plan.Step{Key: promote, Reason: explain.Words(why.HasCaughtUp)})
}

// announce stores a membership change that is likely to come next, so that it need not wait for a write of its own.
// This permits nothing: a run that reads it only takes the change as undecided, which is the safe side.
func (r *run) announce(ctx context.Context, step *plan.Step) error {
	if r.rec.InFlight.Kind.ChangesMembers() {
		return nil
	}
	inFlight, reason, publishing := r.rec.InFlight, r.rec.InFlightReason, r.rec.Publishing
	r.rec.InFlight = plan.Attempt{Key: step.Key, At: r.Clock.Now()}
	r.rec.InFlightReason = step.Reason // for the history, if this run ends before its next write
	r.rec.Publishing = publishing || step.Kind == plan.Promote
	err := r.renew(ctx)
	r.rec.InFlight, r.rec.InFlightReason, r.rec.Publishing, r.dirty = inFlight, reason, publishing, true
	return err
}
