package assess

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/why"
)

// Founder is the instance that was handed the founding ticket, until its cluster is pinned.
func (f *Facts) Founder() plan.Founder { return f.rec.Founder }

// IsFounder reports whether the machine is that instance.
func (f *Facts) IsFounder(m *Machine) bool {
	return m.HasInstance() && m.ID() == f.rec.Founder.Instance
}

// FounderIsGone reports whether EC2 says that the founder is terminated. No group may list it any more.
func (f *Facts) FounderIsGone() bool {
	return slices.ContainsFunc(f.seen.Cloud.Instances, func(in plan.Instance) bool {
		return in.ID == f.rec.Founder.Instance && in.Power == plan.Gone
	})
}

func (f *Facts) obstacleToFounding() why.Reason {
	if sign := f.SignOfEarlierCluster(); sign != nil {
		return why.RecordNamesNoCluster{Sign: sign}
	}
	if missing := f.MissingGroups(); len(missing) > 0 {
		return why.GroupMissing{Group: missing[0]}
	}
	return nil
}

// SignOfEarlierCluster returns any sign that a cluster exists or has existed, or nil.
func (f *Facts) SignOfEarlierCluster() why.Reason {
	ofForgottenCluster := func(s plan.Snapshot) bool {
		return s.Checked && s.Revision == plan.FirstRevision && slices.Contains(f.rec.Retired, s.Cluster)
	}
	if n := len(plan.Without(f.seen.Cloud.Bucket.Snapshots, ofForgottenCluster)); n > 0 {
		return why.BucketHoldsSnapshots{Count: n}
	}
	for _, m := range f.machines {
		saysItHasData := m.RunsAnyEtcd() || m.node != nil && (!m.NodeWaits() || m.node.ForeignData)
		neverJoined := m.Launching() || m.instance.Warm() || m.history.KnownEmpty
		switch {
		case f.IsFounder(m):
		case m.phase == plan.InService:
			return why.IsInService{Instance: m.ID()}
		case m.Gone():
		case f.seen.Policy.SelfJoining && m.phase == plan.PendingWait: // it founds the cluster itself
		case saysItHasData:
			return why.HasData{Instance: m.ID()}
		case m.node == nil && !neverJoined:
			return why.MayHaveData{Instance: m.ID()}
		}
	}
	return nil
}

// PossibleLearnerOfForgottenCluster returns a launching instance that has not yet said that it is empty,
// where published endpoints tell of an earlier cluster that it could have joined.
func (f *Facts) PossibleLearnerOfForgottenCluster() *Machine {
	return f.First(func(m *Machine) bool { return m.phase == plan.PendingWait && !m.history.KnownEmpty && !m.Gone() })
}

// distrustFounding forgets a founding that the published endpoints show to be over. The record is then
// an old one, and its founder and the instances that it knew to be empty may have data by now.
func (f *Facts) distrustFounding() {
	if f.rec.Cluster != 0 || f.seen.Unreadable != nil || f.rec.Endpoints == f.seen.Cloud.Endpoints {
		return
	}
	f.rec.Endpoints, f.rec.Founder, f.rec.Dismantle = f.seen.Cloud.Endpoints, plan.Founder{}, plan.Dismantle{}
	for id, h := range f.rec.Instances {
		h.KnownEmpty = false
		f.rec.Instances[id] = h
	}
}
