package decide_test

import (
	"maps"
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/ticket"
)

// disk is how a machine's data has gone bad.
type disk struct {
	// rot is its hash. Sound data has zero.
	rot                   uint32
	noHash, compactedMore bool
	fault                 ticket.DataFault
	crowdedBy             int64
	canRelease            bool
}

// The verbs of the stories about damaged data.
func init() {
	fails := func(fault ticket.DataFault) func(*cast, *machine) {
		return func(_ *cast, m *machine) {
			m.node, m.cluster, m.traffic, m.disk.fault = ticket.Running, 0, noConnection, fault
		}
	}
	maps.Copy(machineVerbs, map[string]func(*cast, *machine){
		"rots":                     func(_ *cast, m *machine) { m.disk.rot = uint32(m.member) },
		"has lost writes":          func(_ *cast, m *machine) { m.behind = 3 },
		"is crowded by old data":   func(_ *cast, m *machine) { m.disk.crowdedBy = 1 << 30 },
		"gives no hash":            func(_ *cast, m *machine) { m.disk.noHash = true },
		"gives a hash":             func(_ *cast, m *machine) { m.disk.noHash = false },
		"has compacted further":    func(_ *cast, m *machine) { m.disk.compactedMore = true },
		"has a torn log":           fails(ticket.BrokenLog),
		"fails its check at start": fails(ticket.DiffersFromPeer),
		"has a bad flag":           fails(""),
		"is between two starts":    fails(""),
	})
	maps.Copy(clusterVerbs, map[string]func(*cast){
		"no hash can be read": func(c *cast) {
			for _, m := range c.machines {
				m.disk.noHash = true
			}
		},
		"the history has a disarm of next year": func(c *cast) {
			c.record.AddToHistory(plan.Key{Kind: plan.DisarmCorrupt}, "", c.now.AddDate(1, 0, 0))
		},
		"nodes can delete old data": func(c *cast) {
			for _, m := range c.machines {
				m.disk.canRelease = true
			}
		},
	})
}

// applyRepair reports whether the step needs nothing more.
func (c *cast) applyRepair(s *plan.Step) bool {
	switch s.Kind {
	case plan.CompareHashes:
		var out plan.Outcome
		for _, voter := range s.Voters {
			m := c.owner(voter.ID)
			h := plan.Hash{Member: m.member, Revision: c.revision - int64(m.behind), Value: m.disk.rot}
			if m.disk.compactedMore {
				h.Compacted, h.Value = 7, 7
			}
			if m.disk.noHash {
				h = plan.Hash{Member: m.member, Error: "timed out"}
			}
			out.Hashes = append(out.Hashes, h)
		}
		_ = c.record.EndTask(s, out)
	case plan.DisarmCorrupt:
		c.etcdAlarm = plan.Without(c.etcdAlarm, func(a plan.MemberAlarm) bool { return slices.Contains(s.Alarms, a) })
	case plan.ReleaseSetAside:
	case plan.Reset:
		m := c.machine(s.Instance)
		m.disk = disk{canRelease: m.disk.canRelease}
		return false
	default:
		return false
	}
	return true
}
