package decide_test

import (
	"maps"

	"etcd-usher/hooks/plan"
)

// The verbs of the stories in which nodes join by themselves and show that they are ready.
func init() {
	answers := func(readyz plan.Readyz) func(*cast, *machine) {
		return func(_ *cast, m *machine) { m.readyz = readyz }
	}
	maps.Copy(machineVerbs, map[string]func(*cast, *machine){
		"has a ready API server":   answers(plan.ReadyzOK),
		"has a failing API server": answers(plan.ReadyzFailing),
		"has a private API server": answers(plan.ReadyzRefused),
		"is tagged ready":          func(_ *cast, m *machine) { m.Ready = true },
		"has its hook closed":      func(_ *cast, m *machine) { m.HookClosed = true },
		"has its hook opened":      func(_ *cast, m *machine) { m.HookClosed = false },
		"joins by itself": func(c *cast, m *machine) {
			c.add(m)
			c.start(m)
			m.learner, m.readyz = false, plan.ReadyzClosed
		},
	})
	maps.Copy(clusterVerbs, map[string]func(*cast){
		"a vote is enough": func(c *cast) { c.policy.VoteIsEnough = true },
		"the API servers are ready": func(c *cast) {
			for _, m := range c.machines {
				m.readyz = plan.ReadyzOK
			}
		},
	})
}

func (c *cast) askAPIServers() map[string]plan.Readyz {
	answers := map[string]plan.Readyz{}
	for _, m := range c.machines {
		answers[m.ID] = m.readyz
	}
	return answers
}
