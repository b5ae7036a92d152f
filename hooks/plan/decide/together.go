package decide

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/propose"
)

// Steps are those to take now, at the same time. There are none if Step is nil.
func (d *Decision) Steps() []*plan.Step {
	if d.Step == nil {
		return nil
	}
	return append([]*plan.Step{d.Step}, d.alongside...)
}

// choose takes in a step that the gate has permitted and that is ready. The first is always taken.
// Welcomes go together, one of each kind, since none changes what the gate saw when it permitted another.
func (d *Decision) choose(step *plan.Step) {
	sameKind := func(s *plan.Step) bool { return s.Kind == step.Kind }
	switch {
	case d.Step == nil:
		d.Step = chosen(step)
	case d.Step.Welcomes() && step.Welcomes() && !slices.ContainsFunc(d.Steps(), sameKind):
		d.alongside = append(d.alongside, chosen(step))
	case d.Step.Welcomes() && step.Kind == plan.Admit && d.LikelyAdmission == nil:
		d.LikelyAdmission = chosen(step)
	}
}

// expectAdmission covers a joiner that the gate cannot admit yet, because it gets its certificate only now.
func (d *Decision) expectAdmission() {
	for _, step := range d.Steps() {
		if step.Kind != plan.Sign || d.LikelyAdmission != nil {
			continue
		}
		if admission := propose.AdmitOnceSigned(d.Facts, step); admission != nil {
			d.LikelyAdmission = chosen(admission)
		}
	}
}
