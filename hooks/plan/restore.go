package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"etcd-usher/internal/ticket"
)

// Restore is the second half: a person's order to replace the cluster with data that has been proved.
// The order alone stops nothing. Its founder must hold that very data, staged, at each step.
type Restore struct {
	Snapshot string    `json:"snapshot"`
	Since    time.Time `json:"since"`
	// Old holds the instances that may have data of the old generation.
	Old []string `json:"old,omitempty"`

	ID      string           `json:"id,omitempty"` // its rehearsal's
	Founder Founder          `json:"founder,omitzero"`
	Proof   ticket.Rehearsal `json:"proof,omitzero"`
	// Ends holds the clusters that it may stop, and Voters is how many the old one had.
	Ends   []ID `json:"ends,omitempty"`
	Voters int  `json:"voters,omitempty"`
	// Rollback is set when the person knew that the old generation still takes writes.
	// Otherwise it must not get beyond Latest.
	Rollback      bool     `json:"rollback,omitempty"`
	Latest        int64    `json:"latest,omitempty"`
	AssumeStopped []string `json:"assumeStopped,omitempty"`

	Undo Snapshot `json:"undo,omitzero"`
	// Last is the old leader. It stops last, so it has every write, and its data then completes the undo.
	Last  Binding `json:"last,omitzero"`
	Tries int     `json:"tries,omitempty"`
	// UndoLacks says why the undo may lack the writes of the last moments.
	UndoLacks string `json:"undoLacks,omitempty"`

	// Done is when the new generation was whole.
	Done time.Time `json:"done,omitzero"`
}

// Open reports whether a restore was ordered and its generation is not yet whole.
func (r *Restore) Open() bool { return r.Snapshot != "" && r.Done.IsZero() }

// cuttingOver holds from the order until the new cluster's id is pinned.
func (p *planner) cuttingOver() bool {
	r := &p.rec.Restore
	return r.Open() && (r.Proof.Cluster == 0 || p.rec.Cluster != ID(r.Proof.Cluster))
}

// OrderRestore returns the record that orders the restore which the given rehearsal has proved.
func OrderRestore(o *Observation, id string) (Record, error) {
	p := newPlanner(o)
	rec, re := o.Record.Clone(), &o.Record.Rehearsal
	if rec.Restore.ID == id {
		return rec, nil // our own order, whose reply was lost
	}
	if re.ID != id || re.Passed.IsZero() || re.Failure != "" || re.Request.RehearseOnly {
		return rec, errors.New("another command has taken this rehearsal's place; nothing was changed")
	}
	now, err := p.chooseSource(re.Request)
	if err != nil {
		return rec, err
	}
	// Quorum may have come back while we copied, and with it writes that the copy lacks.
	fresher := re.Request.Snapshot == "" && now.Snapshot.Name != re.Snapshot.Name && now.Revision > re.Snapshot.Revision
	lacksUndo := re.Request.Snapshot != "" && re.Undo.Name == "" && p.snapshotSource() != nil
	if fresher || lacksUndo || now.Rollback != re.Source.Rollback || rec.Cluster != re.Ends || now.Latest >= re.Proof.Revision {
		return rec, ErrSourceChanged
	}
	if !staged(p.seatOf(re.Founder.Instance), re.Founder) {
		return rec, fmt.Errorf("%s no longer has the rehearsed data ready; nothing was changed, so run the command again", re.Founder.Instance)
	}
	order := Restore{
		Snapshot: re.Snapshot.Name, Since: o.Now, ID: id, Founder: re.Founder, Proof: re.Proof, Undo: re.Undo,
		Ends: []ID{rec.Cluster}, Voters: p.knownVoters(), Rollback: now.Rollback, Latest: p.oldRevision(), AssumeStopped: re.Request.AssumeStopped,
	}
	if rec.Restore.Open() {
		order.Old = slices.Clone(rec.Restore.Old)
	}
	for _, s := range p.Seats {
		if st := s.Answer.Etcd; st != nil {
			order.Ends = with(order.Ends, st.Cluster)
		}
		if p.oldMember(s) {
			order.Old, rec.Unstopped = with(order.Old, s.ID), with(rec.Unstopped, s.ID)
		}
	}
	rec.Restore, rec.Running = order, Task{}
	rec.note(Key{Kind: requested}, "a person ordered a restore from "+order.Snapshot, o.Now)
	return rec, nil
}

// with adds an item to a set, and never changes its argument.
func with[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(slices.Clip(set), item)
}

func staged(s *Seat, f Founder) bool {
	return s != nil && s.Node != nil && s.Node.Rehearsal.Staged && s.Node.Rehearsal.Token == f.Token
}

func (p *planner) oldRevision() int64 {
	if s := p.freshestSurvivor(); s != nil {
		return p.revision(s)
	}
	return 0
}

// cutOver stops the old generation, pins the new one's id, and only then starts it.
func (p *planner) cutOver() {
	r := &p.rec.Restore
	founder := p.seatOf(r.Founder.Instance)
	wait, cancel := p.whyNotCutOver(founder)
	if wait != "" && p.Now.Sub(r.Since) > p.Policy.JoinTimeout/4 {
		cancel = wait
	}
	if cancel != "" {
		p.cancelRestore(cancel)
		p.decide()
		return
	}
	p.alarm(QuorumLost, "a restore from "+r.Snapshot+" is under way")
	p.poll(pollEtcd)
	if wait != "" {
		p.Notes = append(p.Notes, "the restore waits: "+wait)
	} else if p.stopOld() {
		p.pinRestored(founder)
		p.decide()
		return
	}
	p.explainHooks("waiting for the old generation to stop")
}

func (p *planner) whyNotCutOver(founder *Seat) (wait, cancel string) {
	r := &p.rec.Restore
	var silent []string
	for _, id := range p.rec.Unstopped {
		if s := p.seatOf(id); s != nil && s.Node == nil && !s.poweredOff() && !slices.Contains(r.AssumeStopped, id) && p.oldMember(s) {
			silent = append(silent, id)
		}
	}
	other := p.first(func(s *Seat) bool {
		st := s.Answer.Etcd
		return st != nil && !slices.Contains(r.Ends, st.Cluster) && !p.retired(st)
	})
	unstoppable := p.first(func(s *Seat) bool { return s.Node == nil && (s.Answer.Etcd != nil || s.Status != nil) })
	switch {
	case r.Proof.Cluster == 0:
		return "", "it was never rehearsed"
	case other != nil:
		return "", other.ID + " answers for a cluster that the order does not name, so the record may be an old one"
	case !r.Rollback && (p.Etcd.Confirmed || p.oldRevision() > r.Latest):
		return "", "the old cluster has come back to life, and may have writes that the source lacks"
	case founder == nil || !founder.wantsIn() || founder.Node != nil && !staged(founder, r.Founder):
		return "", r.Founder.Instance + " no longer has the rehearsed data ready"
	case founder.Node == nil:
		return founder.ID + ", which has the rehearsed data, does not answer", ""
	case unstoppable != nil:
		return "the etcd of " + unstoppable.Name() + " answers, but no `usher join` does", ""
	case len(silent) >= Quorum(r.Voters):
		return strings.Join(silent, ", ") + ": no answer, and they could still be a quorum of the old cluster", ""
	}
	return "", ""
}

func (p *planner) cancelRestore(why string) {
	r := p.rec.Restore
	if p.rec.Rehearsal.ID == r.ID {
		p.rec.Rehearsal.Failure = why
	}
	p.rec.Restore = Restore{}
	p.rec.Unstopped = without(p.rec.Unstopped, func(id string) bool {
		return slices.ContainsFunc(p.rec.Members, func(b Binding) bool { return b.Instance == id })
	})
	p.rec.note(Key{Kind: cancelled}, "the restore from "+r.Snapshot+" was called off: "+why, p.Now)
}

// stopOld offers to stop the next old member, and reports whether none is left running.
func (p *planner) stopOld() (stopped bool) {
	r := &p.rec.Restore
	// Under CORRUPT etcd takes no writes, so the undo is whole as it is.
	if leader := p.leader(); leader != nil && r.Undo.Name != "" && !p.corrupt() {
		r.Last = Binding{leader.Member.ID, leader.ID}
	}
	next := p.first(func(s *Seat) bool { return s.nodeIs(ticket.Running) && s.ID != r.Last.Instance })
	if next == nil {
		next = p.first(func(s *Seat) bool { return s.nodeIs(ticket.Running) })
	}
	if next == nil {
		return true
	}
	p.offer(next, next.ticket(Reset, "the old generation stops before the new one starts",
		ticket.Ticket{Kind: ticket.Reset, Token: r.Founder.Token, Flush: next.ID == r.Last.Instance}))
	return false
}

// pinRestored makes the new generation ours. The record is stored before the step that starts it.
func (p *planner) pinRestored(founder *Seat) {
	r := &p.rec.Restore
	for _, id := range r.Ends {
		if id != 0 {
			p.rec.Retired = with(p.rec.Retired, id)
		}
	}
	for _, s := range p.Seats {
		s.Clock.Keep = s.Clock.Keep || slices.Contains(p.rec.Unstopped, s.ID)
	}
	p.storeClocks()
	p.rec.Generation, p.rec.Origin, p.rec.RevisionFloor = p.nextGeneration(), r.Snapshot, r.Proof.Revision
	p.rec.Cluster, p.rec.Members = ID(r.Proof.Cluster), []Binding{{ID(r.Proof.Member), founder.ID}}
	p.rec.Founder, p.rec.InFlight, p.rec.SnapshotClaimed = Founder{}, Attempt{}, time.Time{}
	p.rec.endDismantle()
	p.seat()
}

// startFounder reports whether the new generation is still to come up. It never chooses a second founder:
// the first may have acknowledged writes, so losing it is losing a quorum.
func (p *planner) startFounder() bool {
	r := &p.rec.Restore
	s := p.seatOf(r.Founder.Instance)
	if !r.Open() || p.Quorum || s == nil || len(p.rec.Members) > 1 {
		return false
	}
	switch {
	case s.nodeIs(ticket.Waiting) && staged(s, r.Founder) && s.wantsIn():
		p.offer(s, s.ticket(Revive, "it founds the new generation from "+r.Snapshot,
			ticket.Ticket{Kind: ticket.Restore, Members: s.ID + "=" + p.peerURL(s), Token: r.Founder.Token}))
	case s.nodeIs(ticket.Running) && s.Node.Problem == "" && p.Now.Sub(r.Since) < p.Policy.JoinTimeout:
		s.Waiting, s.Deadline = "starting etcd on the restored data", r.Since.Add(p.Policy.JoinTimeout)
		p.poll(pollEtcd)
	default:
		return false
	}
	p.alarm(QuorumLost, "a restore from "+r.Snapshot+" is under way")
	p.explainHooks("waiting for the new generation to start")
	return true
}

// finishRestore completes the undo, and ends the restore once the new generation takes writes at full strength.
func (p *planner) finishRestore() {
	r := &p.rec.Restore
	if !r.Open() {
		return
	}
	if r.Last.Instance != "" && p.rec.Running.Kind == "" {
		s := p.seatOf(r.Last.Instance)
		if s == nil || s.poweredOff() || len(s.Addrs) == 0 || r.Tries >= mostTries || p.rec.damage(r.Last.Member) != "" {
			r.UndoLacks, r.Last = "the data that "+r.Last.Instance+" set aside could not be copied", Binding{}
		} else {
			step := s.step(SaveSnapshot, "it has the old generation's last writes")
			step.Purpose, step.Ticket.Token, step.Snapshot = ToCompleteUndo, r.Founder.Token, r.Undo
			step.Snapshot.Source, step.Snapshot.Member, step.Snapshot.Revision = s.ID, r.Last.Member, r.Undo.Revision+1
			p.offer(nil, step)
		}
	}
	if r.Last.Instance != "" {
		p.poll(pollSlow)
	} else if p.Healthy >= max(1, p.Cloud.Desired()) && len(p.etcdAlarms()) == 0 {
		r.Done = p.Now
	}
}

// noteStopped takes off the list each old instance that can no longer run the old generation.
func (p *planner) noteStopped() {
	p.rec.Unstopped = without(p.rec.Unstopped, func(id string) bool {
		s := p.seatOf(id)
		if s == nil {
			return p.Fault == "" && slices.ContainsFunc(p.Cloud.Instances, func(i Instance) bool { return i.ID == id })
		}
		return s.Power == Gone || s.nodeIs(ticket.Waiting) || s.Status != nil && !p.cuttingOver()
	})
}

// holdsSetAsideData reports whether an instance's disk is still a way back from the restore.
func (p *planner) holdsSetAsideData(s *Seat) bool {
	return p.rec.Restore.Open() && slices.Contains(p.rec.Restore.Old, s.ID) && s.Power != Gone
}
