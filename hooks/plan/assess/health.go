package assess

import (
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/why"
)

// Health is the one verdict on a member.
type Health string

// The verdicts, from best to worst. A machine that is no member has none.
const (
	// Serving is a voter that has just answered as itself and served a linearizable read.
	Serving Health = "serving"
	// NotServing has answered as itself, but served no such read. A learner never does.
	NotServing Health = "not serving"
	// Unseen does not answer us, but its peers reach it.
	Unseen Health = "unseen"
	// Silent does not answer us, and nobody can say whether its peers reach it.
	Silent Health = "silent"
	// Unreachable is reached by nobody, and nothing says why. It may be rebooting.
	Unreachable Health = "unreachable"
	// Dead is reached by nobody, and AWS or its own node says why.
	Dead Health = "dead"
)

// Health is the verdict on the machine's member.
func (m *Machine) Health() Health { return m.health }

// Serves reports whether the verdict is Serving.
func (m *Machine) Serves() bool { return m.health == Serving }

// ReachedByNobody reports whether the verdict is Unreachable or Dead.
func (m *Machine) ReachedByNobody() bool { return m.health == Unreachable || m.health == Dead }

// IsDown reports whether the member does not answer us, and nothing shows that its peers reach it.
// That is weaker than Dead, so it counts only for a voter that the group has already told to leave.
func (m *Machine) IsDown() bool { return m.health == Silent || m.ReachedByNobody() }

// Leads reports whether it serves and says that it is the leader.
func (m *Machine) Leads() bool { return m.leads }

// CauseOfDeath is what AWS or the node says against the member, or nil. Alone it proves nothing: see Dead.
func (m *Machine) CauseOfDeath() why.Reason {
	switch {
	case m.Gone():
		return why.InstanceGone
	case m.PoweredOff():
		return why.InstanceStopped
	case m.instance.Unhealthy:
		return why.InstanceUnhealthy
	case m.LostItsData():
		return why.DataLost
	}
	return nil
}

// LostItsData reports whether the node has no data, though its member once had some.
func (m *Machine) LostItsData() bool { return m.NodeWaits() && (m.HasStarted() || m.IsVoter()) }

func (f *Facts) judgeHealth() {
	for _, m := range f.machines {
		if m.member == nil {
			continue
		}
		m.health = f.verdict(m)
		m.leads = m.Serves() && m.status.Leader == m.member.ID
		if m.IsVoter() {
			f.voters++
		}
		if m.Serves() {
			f.serving++
		}
	}
	f.quorum = f.seen.Etcd.Linearizable && f.serving >= plan.Majority(f.voters)
}

func (f *Facts) verdict(m *Machine) Health {
	if m.status != nil {
		if m.IsVoter() && m.status.Linearizable {
			return Serving
		}
		return NotServing
	}
	byPeers := f.verdictOfPeers(m.member)
	// Where the peers cannot say, only a machine that runs no etcd is beyond doubt.
	runsNoEtcd := m.PoweredOff() || m.LostItsData()
	if byPeers == Unseen || byPeers == Silent && !runsNoEtcd {
		return byPeers
	}
	if m.CauseOfDeath() != nil {
		return Dead
	}
	return Unreachable
}

// verdictOfPeers reads the other voters' counters for a member that does not answer us.
// etcd's count of connections is believed only when it is zero: a member that has applied
// a snapshot often counts a peer twice, and so goes on counting it for ever after its death.
func (f *Facts) verdictOfPeers(member *plan.Member) Health {
	t := member.Traffic
	switch {
	case t.After.Connections == 0 && t.Complete:
		return Unreachable
	case t.After.Connections == 0:
		return Silent
	case !t.Complete || t.After.BytesReceived != t.Before.BytesReceived:
		return Unseen
	case !f.canSeeHeartbeatsOf(member):
		return Unseen
	case t.After.SendFailures != t.Before.SendFailures || t.Between > plan.TrafficWindow:
		return Unreachable
	}
	return Silent
}

// canSeeHeartbeatsOf is false for a follower while we cannot read the leader, since heartbeats pass only between those two.
func (f *Facts) canSeeHeartbeatsOf(member *plan.Member) bool {
	for _, m := range f.machines {
		if m.status != nil && m.status.Linearizable {
			leader := f.OfMember(m.status.Leader)
			return leader != nil && (leader.member == member || leader.status != nil && leader.status.Linearizable)
		}
	}
	return false
}

// catchUpAllowance is the most that a caught-up member may be behind. Under a steady
// writer no member has ever applied all that is committed at that very moment.
const catchUpAllowance = 1500 * time.Millisecond

// measureProgress finds an index that the cluster had committed a moment ago, and who has applied it.
// That is stricter than etcd, which will promote a learner that has received 90% of the log, has applied none of it, and has since died.
func (f *Facts) measureProgress() {
	f.commit = plan.Commit{Cluster: f.seen.Etcd.Cluster, At: f.seen.Asked}
	var lowest uint64
	for _, m := range f.machines {
		if m.status != nil && (m.Serves() || f.serving == 0) {
			f.commit.Index = max(f.commit.Index, m.status.Committed)
			if lowest == 0 || m.status.Committed < lowest {
				lowest = m.status.Committed
			}
		}
	}
	f.caughtUpAt = lowest
	if earlier := f.seen.Earlier; earlier.Index > 0 && earlier.Cluster == f.commit.Cluster && f.Since(earlier.At) < catchUpAllowance {
		f.caughtUpAt = earlier.Index
	}
	for _, m := range f.machines {
		m.caughtUp = m.status != nil && m.status.Applied >= f.caughtUpAt
	}
}

// Commit is how far the cluster has come. The run hands it back at its next look.
func (f *Facts) Commit() plan.Commit { return f.commit }

// CaughtUp reports whether the member has just said that it has applied all that was committed a moment ago.
func (m *Machine) CaughtUp() bool { return m.caughtUp }

// Lag is how many raft entries a member that answers has yet to apply.
func (f *Facts) Lag(m *Machine) uint64 { return f.caughtUpAt - min(f.caughtUpAt, m.Status().Applied) }
