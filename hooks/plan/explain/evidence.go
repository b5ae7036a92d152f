package explain

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
)

// Evidence is the facts that the gate saw. It goes into a step's log line, so that the step can be checked afterwards.
type Evidence struct {
	Stage    assess.Stage      `json:"stage"`
	Cluster  plan.ID           `json:"clusterID,omitzero"`
	Desired  int               `json:"desired"`
	Voters   int               `json:"voters"`
	Serving  int               `json:"serving"`
	InFlight plan.Attempt      `json:"inFlight,omitzero"`
	Machines []MachineEvidence `json:"machines"`
}

// MachineEvidence is the part of it that concerns one machine.
type MachineEvidence struct {
	Instance  string        `json:"instance,omitempty"`
	Lifecycle string        `json:"lifecycle,omitempty"`
	Power     plan.Power    `json:"power,omitempty"`
	Unhealthy bool          `json:"unhealthy,omitempty"`
	Node      string        `json:"node,omitempty"`
	Member    plan.ID       `json:"member,omitzero"`
	Role      string        `json:"role,omitempty"`
	Health    assess.Health `json:"health,omitempty"`
	CaughtUp  bool          `json:"caughtUp,omitempty"`
	Revision  int64         `json:"revision,omitempty"`
	Damaged   bool          `json:"damaged,omitempty"`
}

// EvidenceOf sums the facts up.
func EvidenceOf(f *assess.Facts) Evidence {
	e := Evidence{Stage: f.Stage(), Cluster: f.Cluster(), Desired: f.Desired(), Voters: f.Voters(), Serving: f.ServingVoters(), InFlight: f.InFlight()}
	for m := range f.Machines {
		e.Machines = append(e.Machines, MachineEvidence{
			Instance: m.ID(), Lifecycle: m.Instance().Lifecycle, Power: m.Instance().Power, Unhealthy: m.MarkedUnhealthy(), Node: string(m.Node().State),
			Member: m.MemberID(), Role: Role(m), Health: m.Health(), CaughtUp: m.CaughtUp(), Revision: m.Revision(), Damaged: m.Damaged(),
		})
	}
	return e
}

// Role is leader, voter or learner. It is empty for a machine that is no member.
func Role(m *assess.Machine) string {
	switch {
	case m.HoldsLead():
		return "leader"
	case m.IsVoter():
		return "voter"
	case m.IsLearner():
		return "learner"
	}
	return ""
}
