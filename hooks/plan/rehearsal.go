package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"etcd-usher/internal/ticket"
)

// Rehearsal is the first half of a restore. It copies and proves, and stops nothing,
// so it does no harm even if the record that holds it is an old one.
type Rehearsal struct {
	// ID tells the command that asked for it from any other.
	ID      string         `json:"id"`
	Request RestoreRequest `json:"request"`
	Source  Source         `json:"source"`        // as the person saw it
	Ends    ID             `json:"ends,omitzero"` // the cluster that it would replace

	// These are filled in, in this order, as the work goes on.
	Snapshot Snapshot         `json:"snapshot,omitzero"` // the source, or the survivor's copy
	Founder  Founder          `json:"founder,omitzero"`
	Proof    ticket.Rehearsal `json:"proof,omitzero"`
	Undo     Snapshot         `json:"undo,omitzero"`
	Passed   time.Time        `json:"passed,omitzero"`
	// Failure ends it, or the restore that followed it.
	Failure string `json:"failure,omitempty"`

	Progress time.Time `json:"progress"`        // when work on it was last seen
	Tries    int       `json:"tries,omitempty"` // at the present part
	// Unfit holds the instances on which it failed through no fault of the snapshot.
	Unfit     []string `json:"unfit,omitempty"`
	LastError string   `json:"lastError,omitempty"`
}

const (
	// revisionGap is added beyond the highest revision known, to pass those that only
	// lost members saw. It covers a day of ten thousand writes a second.
	revisionGap = 1_000_000_000
	mostTries   = 5
)

// Open reports whether the rehearsal has yet to pass or fail.
func (r *Rehearsal) Open() bool { return r.ID != "" && r.Passed.IsZero() && r.Failure == "" }

// ErrSourceChanged means that a person agreed to something that is no longer true.
var ErrSourceChanged = errors.New("the cluster has changed since it was shown; nothing was changed, so run the command again")

// BeginRehearsal returns the record that asks for a rehearsal of the source that a person has agreed to.
func BeginRehearsal(o *Observation, id string, req RestoreRequest, agreed Source) (Record, error) {
	rec := o.Record.Clone()
	if rec.Rehearsal.ID == id {
		return rec, nil // our own request, whose reply was lost
	}
	src, err := ChooseSource(o, req)
	if err != nil {
		return rec, err
	}
	if !src.Same(agreed) {
		return rec, ErrSourceChanged
	}
	if req.RehearseOnly && rec.Rehearsal.Open() && !rec.Rehearsal.Request.RehearseOnly {
		return rec, errors.New("a restore is being rehearsed already; see `usher status`")
	}
	rec.Rehearsal = Rehearsal{ID: id, Request: req, Source: src, Ends: rec.Cluster, Snapshot: src.Snapshot, Progress: o.Now}
	if rec.Running.Purpose != ToKeep {
		rec.Running = Task{}
	}
	rec.note(Key{Kind: rehearsalAsked}, "a person asked to rehearse a restore from "+cmp.Or(src.Survivor, src.Snapshot.Name), o.Now)
	return rec, nil
}

// rehearse takes the rehearsal's next part: copy the survivor, prove the snapshot, save the undo.
func (p *planner) rehearse() {
	r := &p.rec.Rehearsal
	if !r.Open() {
		return
	}
	p.poll(pollSlow)
	needsUndo := r.Request.Snapshot != "" && !r.Request.RehearseOnly && r.Undo.Name == ""
	switch {
	case p.Cloud.Paused:
		r.Failure = "the function was paused"
	case p.rec.Running.Kind != "":
		r.Progress = p.Now
		p.Notes = append(p.Notes, "rehearsing a restore: "+p.rehearsalProgress())
	case p.Fault != "":
	case r.Tries >= mostTries:
		r.Failure = cmp.Or(r.LastError, "the function ran out of time, again and again")
	case r.Snapshot.Name == "":
		p.copySurvivor(r)
	case !r.Proof.Ended:
		p.prove(r)
	case needsUndo && p.snapshotSource() != nil:
		p.offer(nil, p.snapshotStep(p.snapshotSource(), ToUndo, "a restore is about to replace it"))
	default:
		r.Passed = p.Now
	}
}

func (p *planner) rehearsalProgress() string {
	task := p.rec.Running
	if s := p.seatOf(task.Instance); task.Kind == Rehearse && s != nil && s.Node != nil && s.Node.Rehearsal.Doing != "" {
		return s.ID + " is " + s.Node.Rehearsal.Doing
	}
	if task.Kind == Rehearse {
		return "waiting for " + task.Instance
	}
	return "saving a snapshot of " + task.Instance
}

func (p *planner) copySurvivor(r *Rehearsal) {
	if s := p.seatOf(r.Source.Survivor); s != nil && p.revision(s) >= r.Source.Revision {
		p.offer(nil, p.snapshotStep(s, ToRestore, "it has the freshest data before a restore"))
		return
	}
	p.awaitInRehearsal(r, p.Policy.JoinTimeout/10, r.Source.Survivor+" no longer answers with its data")
}

func (p *planner) prove(r *Rehearsal) {
	s := p.seatOf(r.Founder.Instance)
	if s == nil || !s.wantsIn() || s.Node == nil {
		if s = p.chooseRehearser(r.Snapshot, r.Unfit); s == nil && len(r.Unfit) > 0 {
			r.Failure = r.LastError
			return
		} else if s == nil {
			p.freeGroup()
			p.awaitInRehearsal(r, p.Policy.JoinTimeout, "no instance is ready to restore; if the group launches none, see whether it waits for a held instance")
			return
		}
		r.Founder = p.newFounder(s)
	}
	step := s.ticket(Rehearse, "it proves "+r.Snapshot.Name+" before anything is stopped", ticket.Ticket{
		Kind: ticket.Rehearse, Members: s.ID + "=" + p.peerURL(s), Token: r.Founder.Token, Stage: !r.Request.RehearseOnly,
		SnapshotSize: r.Snapshot.Size, SnapshotRevision: r.Snapshot.Revision,
		RevisionFloor: max(r.Source.Latest, r.Snapshot.Revision, p.rec.RevisionFloor) + revisionGap,
	})
	step.Snapshot = r.Snapshot
	p.offer(nil, step)
}

func (p *planner) newFounder(s *Seat) Founder {
	return Founder{s.ID, "usher-" + strconv.FormatInt(p.Now.UnixNano(), 36)}
}

func (p *planner) awaitInRehearsal(r *Rehearsal, patience time.Duration, why string) {
	if p.Notes = append(p.Notes, "rehearsing a restore: "+why); p.Now.Sub(r.Progress) > patience {
		r.Failure = why
	}
}

// chooseRehearser picks the founder-to-be. It prefers an etcd that can load the snapshot, then the oldest
// minor version, since older ones could not join it, and then the machine that clients will miss least.
func (p *planner) chooseRehearser(snap Snapshot, unfit []string) (best *Seat) {
	written, _ := parseVersion(snap.Version + ".0")
	cost := func(s *Seat) []int {
		v, _ := parseVersion(s.Node.Version)
		return []int{one(v.minor < written.minor), one(s.Node.Problem != ""), v.minor, one(!s.nodeIs(ticket.Waiting)), one(s.Leader)}
	}
	for _, s := range p.Seats {
		if s.wantsIn() && s.Node != nil && cannotRestore(s) == "" && !slices.Contains(unfit, s.ID) && (best == nil || slices.Compare(cost(s), cost(best)) < 0) {
			best = s
		}
	}
	return best
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

func cannotRestore(s *Seat) string {
	switch {
	case CannotJoin(s.Node.Version, nil) != "":
		return fmt.Sprintf("has etcd %s, and %s or later is needed", s.Node.Version, oldestSupported)
	case s.Node.Etcdutl == "":
		return "has no etcdutl beside etcd, or an earlier release of `usher join`"
	case CannotJoin(s.Node.Etcdutl, nil) != "":
		return fmt.Sprintf("has etcdutl %s, and %s or later is needed", s.Node.Etcdutl, oldestSupported)
	}
	return ""
}

// freeGroup lets go of instances that hold no data, since the group may launch nothing while their hooks are open.
// With a quorum, the usual work does that.
func (p *planner) freeGroup() {
	for _, s := range p.Seats {
		empty := s.Power == Gone || !p.oldMember(s) && p.mayStillBeMember(s) == "" || s.nodeIs(ticket.Waiting) && !s.Node.ForeignData
		failed := s.poweredOff() || s.Unhealthy || p.Now.Sub(s.Clock.Since) > p.Policy.JoinTimeout
		switch {
		case p.Quorum || !s.HookOpen():
		case s.Phase() == Leaving && empty:
			p.offer(s, s.step(Continue, "it holds no data, and a restore needs a new instance"))
		case s.Phase() == Leaving && s.poweredOff() && p.Cloud.Group(s.Group).Retains:
			p.offer(s, s.step(Abandon, "the group retains it and its disk, and a restore needs a new instance"))
		case s.Phase() == Launching && failed && (empty || s.poweredOff()):
			p.offer(s, s.step(Abandon, "it cannot restore, and a restore needs a new instance"))
		}
	}
}

// endPart takes in how a long step of the rehearsal ended.
func (r *Record) endPart(s Step, out Outcome) {
	re := &r.Rehearsal
	switch {
	case !re.Open():
	case errors.Is(out.Err, ErrDamaged) && s.Purpose == ToRestore:
		re.Failure = fmt.Sprintf("the data of %s is damaged, and will not be offered again: %v", s.Instance, out.Err)
	case out.Err != nil:
		if re.LastError = out.Err.Error(); s.Kind == Rehearse {
			re.Founder = Founder{}
		}
	case s.Purpose == ToRestore:
		re.Snapshot, re.Tries = out.Snapshot, 0
	case s.Purpose == ToUndo:
		re.Undo, re.Tries = out.Snapshot, 0
	case out.Rehearsal.Problem == "":
		re.Proof, re.Tries = out.Rehearsal, 0
		r.Rejected = without(r.Rejected, func(x Rejection) bool { return x.Snapshot == s.Snapshot.Name })
	default:
		re.LastError = fmt.Sprintf("%s could not restore %s: %s", s.Instance, s.Snapshot.Name, out.Rehearsal.Problem)
		re.Unfit, re.Founder = with(re.Unfit, s.Instance), Founder{}
		if out.Rehearsal.BadSnapshot {
			re.Failure, r.Rejected = re.LastError, with(r.Rejected, Rejection{s.Snapshot.Name, s.Snapshot.Tag, out.Rehearsal.Problem})
		}
	}
}
