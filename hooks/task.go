package hooks

import (
	"context"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
)

// running is the long step that this run has started.
type running struct {
	Task
	decide.Permitted
	entry plan.Task // as the record has it
}

func (r *run) startTask(ctx context.Context, permitted decide.Permitted) {
	r.stopTask()
	r.task = &running{r.Tasks.Start(ctx, *permitted.Step), permitted, r.rec.Running}
}

func (r *run) stopTask() {
	if r.task != nil {
		r.task.Stop()
		r.task = nil
	}
}

// watchTask keeps the long step and its entry in the record together: neither outlives the other.
func (r *run) watchTask(ctx context.Context) error {
	if !r.loaded {
		return nil
	}
	if t := r.task; t != nil && (r.rec.Running.Key != t.entry.Key || !r.rec.Running.At.Equal(t.entry.At)) {
		r.stopTask()
		r.relist() // it may have ended all the same
	}
	if r.task == nil {
		if !r.heldByAnother() && r.rec.Running.Kind != "" {
			r.rec.Running, r.dirty = plan.Task{}, true // its run has ended
		}
		return nil
	}
	outcome, ended := r.task.Outcome()
	if !ended {
		return nil
	}
	t := r.task
	failure := r.rec.EndTask(t.Step, outcome)
	if failure == nil {
		r.rec.Finish(t.Step, r.Clock.Now())
	} else if err := r.noteFailure(ctx, t.Step, failure); err != nil {
		return err
	}
	// If this write fails, the record is read again and the outcome is taken in again.
	if err := r.renew(ctx); err != nil {
		return err
	}
	if r.stopTask(); failure == nil {
		r.lastStep = r.Clock.Now()
		r.logStep(t.Permitted, nil)
	}
	r.relist()
	return nil
}
