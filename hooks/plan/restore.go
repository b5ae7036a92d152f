package plan

import (
	"time"

	"etcd-usher/internal/ticket"
)

// RestoreRequest is what a person typed.
type RestoreRequest struct {
	// Snapshot names the source. Without it, the source is the freshest data there is.
	Snapshot string `json:"snapshot,omitempty"`
	// RehearseOnly and DryRun stop nothing, so less is asked of the old members.
	RehearseOnly bool `json:"rehearseOnly,omitempty"`
	DryRun       bool `json:"dryRun,omitempty"`
	// AssumeStopped is the person's word that these silent instances or members are down.
	AssumeStopped []string `json:"assumeStopped,omitempty"`
}

// Source is what a restore would start from.
type Source struct {
	// Survivor is the instance whose data is freshest. It is copied to the bucket first.
	Survivor string   `json:"survivor,omitempty"`
	Snapshot Snapshot `json:"snapshot,omitzero"`
	Revision int64    `json:"revision"`
	// Latest is the highest revision that any member or snapshot shows.
	Latest int64 `json:"latest"`
	// Rollback is set when a majority of the voters still answers.
	Rollback bool `json:"rollback"`
	// Silent lists the members that may still run, with fresher data, but that do not say how much they have.
	Silent []string `json:"silent,omitempty"`
	// PassedOver is a fresher snapshot that is not chosen, since it is in doubt.
	PassedOver Snapshot `json:"passedOver,omitzero"`
	// Undo names the snapshot of what the restore replaced. It is known once the restore is done.
	Undo string `json:"undo,omitempty"`
}

// Rehearsal is the first half of a restore. It copies and proves, and stops nothing,
// so it does no harm even if the record that holds it is an old one.
type Rehearsal struct {
	// ID tells the command that asked for it from any other.
	ID       string         `json:"id"`
	Request  RestoreRequest `json:"request"`
	Source   Source         `json:"source"`        // as the person saw it
	Replaces ID             `json:"ends,omitzero"` // the cluster that was pinned then

	// These are filled in, in this order, as the work goes on.
	Snapshot Snapshot         `json:"snapshot,omitzero"` // the source, or the survivor's copy
	Founder  Founder          `json:"founder,omitzero"`
	Proof    ticket.Rehearsal `json:"proof,omitzero"`
	Undo     Snapshot         `json:"undo,omitzero"`
	Passed   time.Time        `json:"passed,omitzero"`
	// Failure ends it, or the restore that followed it, and says why.
	Failure string `json:"failure,omitempty"`

	LastWorkedOn time.Time `json:"progress"`
	Tries        int       `json:"tries,omitempty"` // at the present part
	// Unfit holds the instances on which it failed through no fault of the snapshot.
	Unfit     []string    `json:"unfit,omitempty"`
	LastError PartFailure `json:"lastError,omitzero"`
}

// MostTries is how often one part of a rehearsal or a restore is tried.
const MostTries = 5

// PartFailure is how one long step of a rehearsal failed.
type PartFailure struct {
	Kind     Kind   `json:"kind"`
	Instance string `json:"instance"`
	Error    string `json:"error"`
	// BadData is set when the fault lies in the source, so that to try again is no use.
	BadData bool `json:"badData,omitempty"`
}

// Open reports whether the rehearsal has yet to pass or fail.
func (r *Rehearsal) Open() bool { return r.ID != "" && r.Passed.IsZero() && r.Failure == "" }

// RestoreOrder is the second half: a person's order to replace the cluster with data that has been proved.
// The order alone stops nothing. Its founder must hold that very data, staged, at each step.
type RestoreOrder struct {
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
	// Otherwise it must not get beyond the revision Latest.
	Rollback      bool     `json:"rollback,omitempty"`
	Latest        int64    `json:"latest,omitempty"`
	AssumeStopped []string `json:"assumeStopped,omitempty"`

	Undo Snapshot `json:"undo,omitzero"`
	// UndoIsEarlier is set when the undo is that of an unfinished restore before this one, and is complete as it is.
	UndoIsEarlier bool `json:"undoIsEarlier,omitempty"`
	// StopsLast is the old leader, or else the member with most data. It is cleared once its data has completed the undo.
	StopsLast Binding `json:"last,omitzero"`
	Tries     int     `json:"tries,omitempty"`
	// UndoLacks says why the undo may lack the writes of the last moments.
	UndoLacks string `json:"undoLacks,omitempty"`

	// Stopping is set from the first stop of an old member. There is no cheap way back from then on.
	Stopping bool `json:"stopping,omitempty"`
	// Done is when the new generation was whole.
	Done time.Time `json:"done,omitzero"`
	// CalledOff is set on an order that ended after it had stopped every copy of the last writes. It is kept for its undo.
	CalledOff bool `json:"calledOff,omitempty"`
}

// Open reports whether a restore was ordered and its generation is not yet whole.
func (r *RestoreOrder) Open() bool { return r.Snapshot != "" && r.Done.IsZero() && !r.CalledOff }
