package plan

import (
	"errors"
	"fmt"

	"etcd-usher/hooks/plan/why"
	"etcd-usher/internal/ticket"
)

// Kind is a kind of step.
type Kind string

// The steps that change something outside the record. The loop takes one of these after each look, or several that welcome.
const (
	Found         Kind = "found"  // hand the first instance its ticket
	Admit         Kind = "admit"  // add a learner
	Invite        Kind = "invite" // hand a learner its member list
	Promote       Kind = "promote"
	HandOver      Kind = "hand-over"
	Drain         Kind = "drain" // have a node stop etcd, so that its clients move before it is removed
	Remove        Kind = "remove"
	CheckPeers    Kind = "check-peers" // learn from etcd whether it is connected to a silent voter
	Reset         Kind = "reset"       // have a node stop etcd and set its data aside
	Sign          Kind = "sign"        // hand a node a certificate
	Revoke        Kind = "revoke"      // hand a node the revoked certificates that its list lacks
	Publish       Kind = "publish"
	Continue      Kind = "continue" // complete a hook
	Abandon       Kind = "abandon"
	MarkUnhealthy Kind = "mark-unhealthy"
	SaveSnapshot  Kind = "snapshot"
	Prune         Kind = "prune"    // delete a snapshot
	Rehearse      Kind = "rehearse" // have a node prove a snapshot
	Restore       Kind = "restore"  // start an instance on the data that it has rehearsed

	CompareHashes   Kind = "compare-hashes"
	DisarmCorrupt   Kind = "disarm-corrupt"
	ReleaseSetAside Kind = "release-set-aside" // let a node delete old data when its disk runs short
)

// The steps that free space. The loop takes them as it does those above.
const (
	Defragment        Kind = "defragment"          // have a node do it, out of the clients' reach
	DefragmentInPlace Kind = "defragment-in-place" // have etcd do it while its clients wait
	DisarmNoSpace     Kind = "disarm-nospace"
)

// The steps that change only the record. Record.Apply says what each does.
const (
	Pin            Kind = "pin"
	DropFounder    Kind = "drop-founder"
	BeginDismantle Kind = "begin-dismantle"
	EndDismantle   Kind = "end-dismantle"
	Forget         Kind = "forget" // a cluster that never took a write
	PassRehearsal  Kind = "rehearsal-passed"
	FailRehearsal  Kind = "rehearsal-failed"
	CancelRestore  Kind = "restore-cancelled"
	PinRestored    Kind = "pin-restored"
	GiveUpUndo     Kind = "undo-incomplete"
	FinishRestore  Kind = "restored"
)

// The steps that only a person's command makes. All but the last two change only the record.
const (
	Adopt            Kind = "adopt"
	PermitDismantle  Kind = "dismantle"
	AskDefrag        Kind = "defrag-requested"
	RequestRehearsal Kind = "rehearsal-requested"
	OrderRestore     Kind = "restore-requested"
	Replace          Kind = "replace" // have the group replace an instance
	DeleteSnapshot   Kind = "delete-snapshot"
)

// ChangesMembers reports whether the step alters etcd's membership.
func (k Kind) ChangesMembers() bool { return k == Admit || k == Promote || k == Remove }

// ActsOnMachine reports whether the step must name an instance or a member.
func (k Kind) ActsOnMachine() bool {
	switch k {
	case Sign, Revoke, Replace, Found, Pin, Admit, Invite, Promote, HandOver, Remove, CheckPeers, Reset, Continue, Abandon, MarkUnhealthy, SaveSnapshot, Rehearse, Restore, ReleaseSetAside:
		return true
	}
	return k.TakesOut()
}

// Long reports whether the step runs in the background while the loop goes on.
func (k Kind) Long() bool {
	return k == DefragmentInPlace || k == SaveSnapshot || k == Rehearse || k == CompareHashes
}

// OnlyRecords reports whether the step is one of the function's own that change only the record.
func (k Kind) OnlyRecords() bool {
	switch k {
	case Pin, DropFounder, BeginDismantle, EndDismantle, Forget,
		PassRehearsal, FailRehearsal, CancelRestore, PinRestored, GiveUpUndo, FinishRestore:
		return true
	}
	return false
}

// How a step can fail. After any other error it may or may not have taken effect.
var (
	ErrRefused = errors.New("refused")
	// ErrDisconnected is the refusal with which etcd says that too few of its voters are connected.
	ErrDisconnected = fmt.Errorf("%w", ErrRefused)
	ErrNoOpenHook   = errors.New("our hook is not open")
	ErrDamaged      = errors.New("the database is damaged")
	ErrBehind       = errors.New("the copy lacks the revision expected")
)

// Key tells one step from another.
type Key struct {
	Kind     Kind   `json:"kind"`
	Instance string `json:"instance,omitempty"`
	// Member is the instance's, except in a HandOver, where it is the new leader.
	Member ID `json:"member,omitzero"`
}

// Step is one change. Which of the other fields it uses depends on its kind.
type Step struct {
	Key
	// Why is its reason. Reason is the same in words, filled in once the step has been chosen.
	Why    why.Reason `json:"-"`
	Reason string     `json:"reason"`

	Target    Instance      `json:"-"`
	Via       string        `json:"-"` // the endpoint to ask
	PeerURL   string        `json:"-"` // Admit, CheckPeers
	Ticket    ticket.Ticket `json:"-"` // for a node
	Grant     Grant         `json:"-"` // Sign, Revoke
	Endpoints string        `json:"-"` // Publish, Adopt
	// IfAccepted and IfRefused are what each answer to a CheckPeers would show.
	IfAccepted, IfRefused Reach `json:"-"`
	// Unlists is the voter that a Publish leaves out because it is to be removed next.
	Unlists ID `json:"-"`
	// ToDefragment is the leader, in a HandOver that comes before its defragmentation.
	ToDefragment ID    `json:"-"`
	Size, Free   int64 `json:"-"` // of the file that is to be defragmented
	// Snapshot is the one to rehearse or delete. For SaveSnapshot it is what to record, with the least revision to expect.
	Snapshot Snapshot `json:"-"`
	Purpose  Purpose  `json:"-"` // SaveSnapshot; or OnSchedule, for a grant that can wait

	Voters     []Member      `json:"-"` // CompareHashes
	UnderAlarm bool          `json:"-"` // CompareHashes: etcd takes no writes
	Alarms     []MemberAlarm `json:"-"` // those to disarm
	SetAside   SetAside      `json:"-"` // Reset: what to remember of the data, if it may ever be deleted

	Cluster    ID            `json:"-"` // Pin, Adopt
	Generation int           `json:"-"` // Pin, PinRestored, Adopt
	Capacity   int           `json:"-"` // PermitDismantle: the desired capacity now
	Unwritten  bool          `json:"-"` // BeginDismantle: the cluster never took a write
	Rehearsal  *Rehearsal    `json:"-"` // RequestRehearsal
	Agreed     Source        `json:"-"` // RequestRehearsal: what the person was shown
	Order      *RestoreOrder `json:"-"` // OrderRestore
	ToStop     []string      `json:"-"` // OrderRestore: the instances that may run the old generation
}

// Upkeep steps can wait, and do not make the cluster count as busy.
func (s *Step) Upkeep() bool {
	return s.Kind == Prune || s.Kind == ReleaseSetAside || s.Purpose == OnSchedule
}

// Welcomes reports whether the step is of those that tell a joiner, its group or the clients how things stand.
// They change nothing in etcd's membership, and most cost a call to AWS.
func (s *Step) Welcomes() bool {
	switch s.Kind {
	case Invite:
		return true
	case Sign:
		return !s.Upkeep()
	case Publish:
		return s.Unlists == 0
	case Continue:
		return s.Target.Phase() == PendingWait
	}
	return false
}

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
