// Package decide runs the planner's stages on one observation: assess, propose, permit.
// It is pure. An observation goes in, the time included, and the next step comes out with the reasons why all else waits.
package decide

import (
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/hooks/plan/permit"
	"etcd-usher/hooks/plan/propose"
	"etcd-usher/hooks/plan/why"
)

// Planner is the jobs that propose steps, and the gate that judges them.
type Planner struct {
	Jobs []propose.Job
	Gate permit.Gate
}

// New returns the planner with every job and every rule.
func New() Planner { return Planner{propose.Jobs(), permit.Rules()} }

// Decision is what to do next, and why everything else waits.
type Decision struct {
	Facts *assess.Facts
	// Step is the one to take. It is nil when there is nothing to do now.
	Step      *plan.Step
	alongside []*plan.Step
	// LikelyAdmission will probably be the next step. It permits nothing, and lets the loop store it meanwhile.
	LikelyAdmission *plan.Step

	Waits []propose.Wait
	// Poll is how soon to look again. It is zero when nothing is open.
	Poll time.Duration

	// Record is the observed record, brought up to date, with the steps in Recorded taken.
	Record   plan.Record
	Recorded []Permitted
}

// Permitted is a step, and the facts on which the gate let it through.
type Permitted struct {
	Step  *plan.Step
	Facts *assess.Facts
}

// Explain puts the decision into words.
func (d *Decision) Explain() explain.Account { return explain.Explain(d.Facts, d.Waits) }

// mostRecorded bounds one decision. A true sequence, such as forgetting one cluster and pinning the next, is far shorter.
const mostRecorded = 8

// Next decides on one step. A step that changes only the record needs no new observation,
// so it is taken here, and the facts are worked out again.
func (p Planner) Next(o *plan.Observation) Decision {
	var recorded []Permitted
	for {
		d := Decision{Facts: assess.Assess(o), Recorded: recorded}
		d.Record = d.Facts.NextRecord(explain.Words)
		toRecord := p.weighProposals(&d)
		if toRecord == nil || len(recorded) == mostRecorded {
			d.expectAdmission()
			return d
		}
		recorded = append(recorded, Permitted{toRecord, d.Facts})
		o = withStep(o, d.Record, toRecord)
	}
}

func withStep(o *plan.Observation, rec plan.Record, step *plan.Step) *plan.Observation {
	next := *o
	next.Record = rec
	next.Record.Apply(step, o.Now)
	return &next
}

// weighProposals fills in the decision's step and waits. It returns the first permitted step that changes only the record.
func (p Planner) weighProposals(d *Decision) (toRecord *plan.Step) {
	ask := func(step *plan.Step) why.Reason { return p.Gate.Permit(d.Facts, step) }
	for _, job := range p.Jobs {
		for _, proposal := range job(d.Facts, ask) {
			switch step := proposal.Step; {
			case step == nil:
				d.addWait(proposal.Wait)
			case !step.Kind.OnlyRecords():
				d.weigh(proposal, ask(step))
			case toRecord == nil && ask(step) == nil:
				toRecord = chosen(step)
			}
		}
	}
	return toRecord
}

// weigh chooses among the steps that can be taken, and notes what its machine waits for.
func (d *Decision) weigh(proposal propose.Proposal, refusal why.Reason) {
	step, w := proposal.Step, propose.Refused(proposal.Machine, refusal)
	if refusal == nil {
		var ready bool
		if w.Reason, w.Poll, ready = permittedWait(d.Facts, step); ready {
			d.choose(step)
		}
	}
	if _, failed := w.Reason.(why.StepFailed); step.Upkeep() && failed {
		d.addWait(propose.Wait{Reason: w.Reason})
	} else if !step.Upkeep() {
		d.addWait(w)
		d.addWait(proposal.Wait)
	}
}

// permittedWait says what a step that the rules allow still waits for, and whether this run can take it now.
func permittedWait(f *assess.Facts, step *plan.Step) (reason why.Reason, poll time.Duration, ready bool) {
	reason, poll = why.Next{Step: string(step.Kind), Because: step.Why}, propose.PollEtcd
	if step.Kind.Long() {
		poll = propose.PollSlow
	}
	failure, failing := f.Failure(step.Key)
	if failing {
		reason = why.StepFailed{Step: string(step.Kind), Instance: step.Instance, Error: failure.Error, Since: failure.Since}
	}
	retryAt, justTried := f.RetryAt(step.Key)
	switch task := f.RunningTask(); {
	case justTried && failing:
		return reason, max(poll, min(retryAt.Sub(f.Now()), propose.PollAWS)), false
	case justTried:
		return why.AwaitingAWS, poll, false
	case step.Kind.Long() && task.Kind != "":
		return why.LongStepRuns{Step: string(task.Kind), Instance: task.Instance}, poll, false
	}
	return reason, poll, true
}

func chosen(step *plan.Step) *plan.Step {
	step.Reason = explain.Words(step.Why)
	return step
}

func (d *Decision) addWait(w propose.Wait) {
	if w.Reason != nil || !w.Deadline.IsZero() {
		d.Waits = append(d.Waits, w)
	}
	if w.Poll > 0 && (d.Poll == 0 || w.Poll < d.Poll) {
		d.Poll = w.Poll
	}
}
