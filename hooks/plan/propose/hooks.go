package propose

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// answerHooks completes each open hook that has earned an answer.
func answerHooks(f *assess.Facts, _ Ask) (out []Proposal) {
	if f.Stage() != assess.Running && f.Stage() != assess.Founding {
		return nil
	}
	for m := range f.Machines {
		switch {
		case !m.HookOpen(), m.Leaving() && m.IsMember():
		case m.Leaving() && f.ShouldBeRetained(m):
			out = append(out, offer(m, On(m, plan.Abandon, why.RetainedForItsDisk)))
		case m.Leaving():
			out = append(out, offer(m, On(m, plan.Continue, why.NotAMember)))
		case m.Serves() && !f.NeverReady(m):
			out = append(out, offer(m, On(m, plan.Continue, why.HasServedARead)))
		case m.GaveUp() != nil && !m.IsLearner():
			out = append(out, offer(m, On(m, plan.Abandon, m.GaveUp())))
		}
	}
	return out
}
