package hooks

import (
	"context"

	"etcd-usher/hooks/plan"
)

// running is the long step that this run has started.
type running struct {
	Task
	step  plan.Step
	entry plan.Task // as the record has it
	// decided is the decision that the step came from, for its log line.
	decided *plan.Decision
}

func (r *run) startTask(ctx context.Context, d *plan.Decision) {
	r.stopTask()
	r.task = &running{r.Tasks.Start(ctx, d.Step), d.Step, r.rec.Running, d}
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
	failure := r.rec.EndTask(t.step, outcome)
	if failure == nil {
		r.rec.Finish(t.step, r.Clock.Now())
	} else {
		r.noteFailure(t.step, failure)
	}
	// If this write fails, the record is read again and the outcome is taken in again.
	if err := r.renew(ctx); err != nil {
		return err
	}
	if r.stopTask(); failure == nil {
		r.lastStep = r.Clock.Now()
		r.logStep(t.step, t.decided, nil)
	}
	r.relist()
	return nil
}
