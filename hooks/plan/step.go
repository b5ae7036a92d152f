package plan

import (
	"errors"

	"etcd-usher/internal/ticket"
)

// How a step can fail. After any other error it may or may not have taken effect.
var (
	ErrRefused    = errors.New("refused")
	ErrNoOpenHook = errors.New("our hook is not open")
)

// Kind is a kind of step.
type Kind string

// The steps that the function can take.
const (
	Found         Kind = "found"   // hand the first instance its ticket
	Revive        Kind = "restore" // start an instance on the data that it has rehearsed
	Admit         Kind = "admit"   // add a learner
	Invite        Kind = "invite"  // hand a learner its member list
	Promote       Kind = "promote"
	HandOver      Kind = "hand-over"
	Remove        Kind = "remove"
	Reset         Kind = "reset" // have a node stop etcd and set its data aside
	Publish       Kind = "publish"
	Continue      Kind = "continue" // complete a hook
	Abandon       Kind = "abandon"
	MarkUnhealthy Kind = "mark-unhealthy"
	SaveSnapshot  Kind = "snapshot"
	Prune         Kind = "prune"    // delete a snapshot
	Rehearse      Kind = "rehearse" // have a node prove a snapshot
)

// What a person did, and what came of it. These appear only in the history.
const (
	adopted        Kind = "adopt"
	permitted      Kind = "dismantle"
	requested      Kind = "restore-requested"
	rehearsalAsked Kind = "rehearsal-requested"
	cancelled      Kind = "restore-cancelled"
	regretted      Kind = "dismantle-cancelled"
	forgotten      Kind = "forget"
	repaired       Kind = "record-repaired"
)

// ChangesMembers reports whether the step alters etcd's membership.
func (k Kind) ChangesMembers() bool { return k == Admit || k == Promote || k == Remove }

// Key tells one step from another.
type Key struct {
	Kind     Kind   `json:"kind"`
	Instance string `json:"instance,omitempty"`
	Member   ID     `json:"member,omitzero"`
}

// Step is one change and its reason.
type Step struct {
	Key
	Reason string `json:"reason"`

	Target    Instance      `json:"-"`
	Via       string        `json:"-"` // the endpoint to ask
	PeerURL   string        `json:"-"` // Admit
	Endpoints string        `json:"-"` // Publish
	Ticket    ticket.Ticket `json:"-"` // Found, Rehearse, Revive, Invite, Reset
	// Snapshot is the one to rehearse or prune. For SaveSnapshot it is what to record, with the least revision to expect.
	Snapshot Snapshot `json:"-"`
	Purpose  Purpose  `json:"-"` // SaveSnapshot
}

func (s *Seat) step(kind Kind, reason string) Step {
	step := Step{Key: Key{Kind: kind, Instance: s.ID}, Reason: reason, Target: s.Instance}
	if s.Member != nil {
		step.Member = s.Member.ID
	}
	return step
}

func (s *Seat) ticket(kind Kind, reason string, t ticket.Ticket) Step {
	step := s.step(kind, reason)
	t.Nonce = s.Node.Nonce
	step.Ticket = t
	return step
}

func (s Step) via(voter *Seat) Step {
	s.Via = voter.Member.Endpoint
	return s
}
