package plan

import (
	"errors"
	"fmt"
	"time"

	"etcd-usher/internal/ticket"
)

// Purpose is what a snapshot is saved for.
type Purpose string

// The purposes. Retention deletes only the first kind.
const (
	OnSchedule     Purpose = "schedule"
	ToKeep         Purpose = "keep"
	ToRestore      Purpose = "restore"       // a survivor's data, as the source
	ToUndo         Purpose = "undo"          // what a restore is about to replace
	ToCompleteUndo Purpose = "complete-undo" // the same, from the data set aside, with its last writes
)

// Task is a long step that the holder of the lease is running. There is at most one.
// It ends with that run, and to clear it from the record stops it.
type Task struct {
	Attempt
	Purpose Purpose `json:"purpose,omitempty"`
}

// Outcome is how a long step ended.
type Outcome struct {
	Snapshot  Snapshot
	Rehearsal ticket.Rehearsal
	Err       error
}

// How a snapshot can fail, beyond the ways in which any call can.
var (
	ErrDamaged = errors.New("the database is damaged")
	ErrBehind  = errors.New("the copy lacks the revision expected")
)

// Long reports whether the step runs in the background while the loop goes on.
func (k Kind) Long() bool { return k == SaveSnapshot || k == Rehearse }

func (s *Step) forRehearsal() bool {
	return s.Kind == Rehearse || s.Purpose == ToRestore || s.Purpose == ToUndo
}

// Routine steps come every few minutes. They would crowd all else out of the history.
func (s *Step) Routine() bool { return s.Kind == Prune || s.Purpose == OnSchedule }

func (r *Record) beginTask(s Step, now time.Time) {
	r.Running = Task{Attempt{s.Key, now}, s.Purpose}
	switch {
	case s.Purpose == OnSchedule:
		r.SnapshotClaimed = now
	case s.Purpose == ToCompleteUndo:
		r.Restore.Tries++
	case s.forRehearsal():
		r.Rehearsal.Tries++
	}
}

// EndTask takes in the outcome of the long step. It returns an error if the step failed.
func (r *Record) EndTask(s Step, out Outcome) error {
	r.Running = Task{}
	if errors.Is(out.Err, ErrDamaged) {
		r.NoteDamage(s.Snapshot.Member, fmt.Sprintf("a snapshot of it failed its check: %v", out.Err))
		r.SnapshotClaimed = time.Time{} // another member can be tried at once
	}
	switch {
	case s.forRehearsal():
		r.endPart(s, out)
	case s.Purpose == ToCompleteUndo && out.Err == nil:
		r.Restore.Undo, r.Restore.Last = out.Snapshot, Binding{}
	case s.Purpose == ToCompleteUndo && errors.Is(out.Err, ErrBehind): // there were no later writes
		r.Restore.Last, out.Err = Binding{}, nil
	}
	return out.Err
}
