package report

import (
	"etcd-usher/hooks/plan"
)

// NewStatus describes an observation and the decision made of it.
func NewStatus(o *plan.Observation, d *plan.Decision) Status {
	st := Status{
		Cluster: o.Policy.Cluster, ClusterID: d.Record.Cluster, Time: o.Now, Blocked: d.Blocked,
		Restoring: o.Record.Restore.Open(), Blind: o.Fault != "",
		Desired: o.Cloud.Desired(), Voters: d.Voters, HealthyVoters: d.Healthy, CanLose: d.Spare(),
		Next: d.Step, Instances: []Row{}, Alarms: d.Alarms, Notes: d.Notes, History: o.Record.History,
	}
	if r := o.Record.Rehearsal; r.ID != "" {
		st.Rehearsal = Progress{ID: r.ID, Snapshot: r.Snapshot, Done: !r.Passed.IsZero(), Failure: r.Failure, Founder: r.Founder.Instance}
	}
	if r := o.Record.Restore; r.ID != "" {
		st.Restore = Progress{ID: r.ID, Done: !r.Open(), Founder: r.Founder.Instance, Undo: r.Undo.Name, UndoLacks: r.UndoLacks}
	}
	failed := o.Record.Failed
	if d.Step.Kind != "" && failed.Key == d.Step.Key {
		st.Notes = append(st.Notes, "the last try failed: "+failed.Reason)
	}
	// When no member answers, the record still says who they were.
	recorded := map[string]plan.ID{}
	if d.Voters == 0 && o.Fault == "" && !st.Restoring && d.Record.Dismantled.IsZero() {
		st.Voters = len(d.Record.Members)
		for _, b := range d.Record.Members {
			recorded[b.Instance] = b.Member
		}
	}
	serving, moving := 0, d.Poll > 0
	for _, s := range d.Seats {
		row := newRow(s, o.Etcd.Mark)
		if id, ok := recorded[s.ID]; ok && s.Member == nil {
			row.Member, row.Role = id, "voter"
		}
		if s.ID != "" && s.ID == failed.Instance && failed.Key == d.Step.Key {
			row.Waiting = failed.Reason
		}
		st.Instances = append(st.Instances, row)
		switch phase := s.Phase(); {
		case phase == plan.Serving && s.Healthy:
			serving++
		case phase == plan.Booting || phase == plan.Going && s.Member != nil:
			moving = true
		}
	}
	switch {
	case d.Blocked != "":
		st.Condition = Blocked
	case moving || st.Restoring:
		st.Condition = Working
	case !d.Quorum || d.Healthy < len(o.Etcd.Members) || serving != st.Desired || len(d.Alarms) > 0:
		st.Condition = Degraded
	default:
		st.Condition = Healthy
	}
	return st
}

func newRow(s *plan.Seat, mark uint64) Row {
	row := Row{
		Instance: s.ID, Zone: s.Zone, Lifecycle: s.Lifecycle, Healthy: s.Healthy,
		Waiting: s.Waiting, Deadline: s.Deadline, HookLimit: s.HookLimit,
	}
	if len(s.Addrs) > 0 {
		row.Address = s.Addrs[0].String()
	}
	if s.Node != nil {
		row.Version = s.Node.Version
	}
	if st := s.Answer.Etcd; st != nil {
		row.Version = st.Version
	}
	if s.Member == nil {
		return row
	}
	row.Member, row.Name, row.Endpoint, row.Role = s.Member.ID, s.Member.Name, s.Member.Endpoint, "voter"
	if s.Leader {
		row.Role = "leader"
	} else if s.Member.Learner {
		row.Role = "learner"
	}
	if st := s.Status; st != nil {
		row.Version, row.Size, row.Lag = st.Version, st.Size, new(mark-min(mark, st.Applied))
	}
	return row
}
