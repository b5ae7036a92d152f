package propose

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// heal has the group replace an instance in service that has not served for HealAfter.
func heal(f *assess.Facts, _ Ask) (out []Proposal) {
	for m := range f.Machines {
		deadline, timed := f.HealDeadline(m)
		if !timed {
			continue
		}
		delay := m.Delay()
		if m.GaveUp() != nil {
			delay = m.GaveUp()
		}
		p := wait(m, delay)
		if f.Overdue(m) {
			p = offer(m, On(m, plan.MarkUnhealthy, why.Overdue{For: f.HealAfter(m), Delay: delay}))
		}
		out = append(out, p.until(deadline))
	}
	return out
}

// moveLeadOffDamage lets joins go on, since a learner is given the leader's own file.
func moveLeadOffDamage(f *assess.Facts, _ Ask) []Proposal {
	if leader, to := f.Leader(), successor(f); leader != nil && to != nil && leader.Damaged() {
		return only(offer(leader, HandOver(leader, to)))
	}
	return nil
}
