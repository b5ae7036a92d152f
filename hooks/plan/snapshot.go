package plan

import (
	"errors"
	"fmt"
	"time"

	"etcd-usher/internal/ticket"
)

const (
	resaveEvery = 5 * time.Minute
	// retrySnapshot spares a member whose scheduled snapshot keeps failing.
	retrySnapshot = 5 * time.Minute
	// unwritten is the revision of a cluster in which no key was ever written.
	unwritten = 1
)

// saveBeforeLimit copies the data before a hook's limit takes a voter that we could not remove.
func (p *planner) saveBeforeLimit() {
	for _, s := range p.Seats {
		if from, near := p.lastChanceFrom(s); near && s.Voter() && s.Phase() == Leaving && s.departure == "" {
			// The limit is only a lower bound, so go on saving until it comes.
			if again := p.Now.Add(-resaveEvery); again.After(from) {
				from = again
			}
			p.saveSince(from, "the hook of "+s.ID+" is about to time out")
			return
		}
	}
}

// saveSince asks for a kept snapshot unless there is one as new as since.
func (p *planner) saveSince(since time.Time, reason string) (done bool) {
	if p.savedSince(since, true).Name != "" {
		return true
	}
	// Unless the bucket can be listed, each look would ask for one more.
	if source := p.snapshotSource(); source != nil && p.Cloud.Bucket.Listed {
		p.offer(nil, p.snapshotStep(source, ToKeep, reason))
	}
	return false
}

// snapshotSource is the voter to copy: a healthy follower if there is one, else the one that has most.
// Followers take turns, so that damage which nobody has noticed yet is not in every snapshot.
func (p *planner) snapshotSource() *Seat {
	last := p.freshest(p.ours).Source
	follower := func(s *Seat) bool { return s.Healthy && !s.Leader && !p.damaged(s) }
	if s := p.first(func(s *Seat) bool { return follower(s) && s.ID != last }); s != nil {
		return s
	}
	if s := p.first(follower); s != nil {
		return s
	}
	return p.freshestSurvivor()
}

// freshestSurvivor is the undamaged machine that has most of this generation's data.
func (p *planner) freshestSurvivor() (best *Seat) {
	for _, s := range p.Seats {
		if p.revision(s) == 0 || p.damaged(s) {
			continue
		}
		if best == nil || p.revision(s) > p.revision(best) || p.revision(s) == p.revision(best) && s.Leader {
			best = s
		}
	}
	return best
}

// revision is how much of this generation a machine has, or zero if it has none or does not say.
func (p *planner) revision(s *Seat) int64 {
	st := s.Answer.Etcd
	switch {
	case p.rec.Cluster == 0 && s.ID == p.rec.Founder.Instance: // no client knows of it yet
		return 0
	case s.Status != nil:
		return s.Status.Revision
	case st != nil && (st.Cluster == p.rec.Cluster || p.rec.Cluster == 0 && !p.retired(st)):
		return st.Revision
	case st == nil && s.nodeIs(ticket.Running) && s.Node.Revision >= p.rec.RevisionFloor: // earlier generations lie below the floor
		return s.Node.Revision
	}
	return 0
}

func (p *planner) snapshotStep(s *Seat, purpose Purpose, reason string) Step {
	step := s.step(SaveSnapshot, reason)
	step.Purpose = purpose
	step.Snapshot = Snapshot{
		Kept: purpose != OnSchedule, Revision: p.revision(s), Generation: p.rec.Generation, Cluster: p.rec.Cluster,
		Source: s.Name(), Member: p.memberOn(s),
	}
	if p.rec.Cluster == 0 { // the record is lost, and the data can only be of the latest generation
		step.Snapshot.Generation = p.nextGeneration() - 1
		if st := s.Answer.Etcd; st != nil {
			step.Snapshot.Cluster = st.Cluster
		}
	}
	// etcd gives no snapshot as a learner, or after a restart with no quorum. Its node always can.
	switch st := s.Answer.Etcd; {
	case s.Status != nil && (s.Voter() || s.Node == nil):
		step.Via, step.Snapshot.Version = s.Member.Endpoint, s.Status.Version
	case s.Node != nil:
		step.Snapshot.Version = s.Node.Version
	default:
		step.Via, step.Snapshot.Version = URL(p.Policy.Scheme, s.Addrs[0], ticket.ClientPort), st.Version
	}
	return step
}

// SnapshotNow is the step for `usher snapshot save`.
func SnapshotNow(o *Observation) (Step, error) {
	p := newPlanner(o)
	if source := p.snapshotSource(); source != nil {
		return p.snapshotStep(source, ToKeep, "a person asked for it"), nil
	}
	if s := p.first(func(s *Seat) bool { return p.revision(s) > 0 }); s != nil {
		return Step{}, fmt.Errorf("the data of every member that answers is damaged, such as that of %s; see `usher status`", s.Name())
	}
	if o.Fault != "" {
		return Step{}, errors.New(o.Fault)
	}
	return Step{}, errors.New("no voter answers, so there is nothing to copy; see `usher status`")
}

// saveOnSchedule takes a snapshot when the last is old enough and the revision has moved since.
func (p *planner) saveOnSchedule() {
	every, last := p.Policy.SnapshotEvery, p.freshest(p.ours)
	moved := p.first(func(s *Seat) bool { return s.Healthy && s.Status.Revision > max(last.Revision, unwritten) }) != nil
	switch {
	case !p.Quorum: // it cannot be told
		return
	case every == 0 || !moved || !p.rec.Dismantled.IsZero() || p.savedSince(p.Now.Add(-every), false).Name != "":
		p.rec.SnapshotDue = time.Time{}
		return
	case p.rec.SnapshotDue.IsZero():
		p.rec.SnapshotDue = p.Now
	}
	rested := p.Now.Sub(p.rec.SnapshotClaimed) >= min(every, retrySnapshot)
	if source := p.snapshotSource(); source != nil && rested && p.Cloud.Bucket.Listed {
		p.offerRoutine(p.snapshotStep(source, OnSchedule, "it is due"))
	}
}

// offerRoutine offers work that can wait, and that does not make the cluster count as busy.
func (p *planner) offerRoutine(step Step) {
	_, refused := p.Refused[step.Key]
	if p.Routine && !refused && p.Step.Kind == "" && p.rec.Running.Kind == "" && !p.rec.Rehearsal.Open() && !p.cuttingOver() {
		p.Step = step
	}
}
