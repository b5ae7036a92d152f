package propose

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// found starts the first generation: it hands one instance the founding ticket, and pins the cluster once that answers.
func found(f *assess.Facts, ask Ask) []Proposal {
	switch {
	case f.Stage() != assess.Founding:
		return nil
	case f.Policy().SelfJoining:
		if m := f.First((*assess.Machine).RunsAnyEtcd); m != nil {
			return only(offer(m, Pin(f, m)))
		}
		return nil
	case f.Founder().Instance != "":
		return followFounder(f)
	}
	m := f.First(func(m *assess.Machine) bool { return readyToFound(f, m) })
	if m == nil {
		return nil
	}
	step := Found(f, m)
	if refusal := ask(step); refusal != nil {
		return holdHooksWithNoDelay(f, refusal)
	}
	return only(offer(m, step))
}

func followFounder(f *assess.Facts) []Proposal {
	out := only(offer(nil, ToRecord(plan.DropFounder, why.FounderFailed)))
	switch m := f.OnInstance(f.Founder().Instance); {
	case m == nil:
	case m.GaveUp() != nil && m.Phase() == plan.InService:
		out = append(out, offer(m, On(m, plan.MarkUnhealthy, m.GaveUp())))
	case readyToFound(f, m): // it has not had its ticket, or could not start on it
		out = append(out, offer(m, Found(f, m)))
	case m.RunsAnyEtcd():
		out = append(out, offer(m, Pin(f, m)))
	}
	return out
}

func readyToFound(f *assess.Facts, m *assess.Machine) bool {
	return m.Wanted() && m.HasAddress() && f.Unfit(m) == nil
}

// holdHooksWithNoDelay leaves out the machines that have a delay of their own to show.
func holdHooksWithNoDelay(f *assess.Facts, reason why.Reason) (out []Proposal) {
	for _, p := range holdHooks(f, reason) {
		if p.Machine.Delay() == nil {
			out = append(out, p)
		}
	}
	return out
}
