package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

// Same reports whether a person who agreed to the other source has agreed to this one.
func (s Source) Same(other Source) bool {
	return s.Rollback == other.Rollback && s.Snapshot.Name == other.Snapshot.Name && s.Revision >= other.Revision
}

// ChooseSource picks the named snapshot, or else the freshest data there is.
func ChooseSource(o *Observation, req RestoreRequest) (Source, error) {
	return newPlanner(o).chooseSource(req)
}

func (p *planner) chooseSource(req RestoreRequest) (Source, error) {
	src := Source{Rollback: p.majorityAnswers(), Latest: p.latestRevision()}
	for _, s := range p.Seats {
		if p.revision(s) == 0 && p.mayHaveData(s) {
			src.Silent = append(src.Silent, s.Name())
		}
	}
	err := p.whyNotRestore()
	if err == nil && req.Snapshot != "" {
		err = p.chooseNamed(&src, req.Snapshot)
	} else if err == nil {
		err = p.chooseFreshest(&src, req.RehearseOnly)
	}
	if err == nil {
		err = p.whyNoFounder(src.Snapshot)
	}
	if err == nil && !req.RehearseOnly && !req.DryRun {
		err = p.whyNotStop(req.AssumeStopped)
	}
	return src, err
}

func (p *planner) chooseNamed(src *Source, name string) error {
	snap, ok := p.Cloud.Bucket.Find(name)
	switch {
	case slices.Contains(p.Cloud.Bucket.Strays, name):
		return fmt.Errorf("%q lies among the snapshots, but is not one of them; fetch it with `usher snapshot get`, and give it to `usher snapshot import`", name)
	case !ok:
		return fmt.Errorf("there is no snapshot %q; see `usher snapshot list`, or bring a file with `usher snapshot import`", name)
	}
	snap.Problem = p.rec.Doubt(snap, p.Now)
	src.Snapshot, src.Revision = snap, snap.Revision
	return nil
}

func (p *planner) chooseFreshest(src *Source, rehearseOnly bool) error {
	src.Snapshot = p.freshest(func(s Snapshot) bool { return p.rec.Doubt(s, p.Now) == "" })
	src.Revision = src.Snapshot.Revision
	switch {
	case src.Rollback && rehearseOnly && src.Snapshot.Name == "":
		return errors.New("the bucket holds no snapshot to rehearse with; run `usher snapshot save` first")
	case src.Rollback && rehearseOnly:
		return nil
	case p.Etcd.Confirmed:
		return errors.New("the cluster has a quorum, so there is nothing to recover; to roll back, name a snapshot with --snapshot")
	case src.Rollback:
		return errors.New("a majority of the voters answers, so this is an election or a fault in the network between them, and nothing is lost; " +
			"wait, or mend that. To replace the cluster all the same, name a snapshot with --snapshot")
	}
	if s := p.freshestSurvivor(); s != nil && !s.stranger() && p.atLeastAsFresh(p.revision(s), src.Snapshot) {
		src.Survivor, src.Snapshot, src.Revision = s.ID, Snapshot{}, p.revision(s)
		return nil
	}
	if s := p.first(func(s *Seat) bool { return s.Node != nil && slices.Contains(src.Silent, s.ID) && !p.damaged(s) }); s != nil {
		return fmt.Errorf("%s has data, but its etcd does not say how much (%s); try again, or name a snapshot with --snapshot", s.ID, problem(s))
	}
	if best := p.freshest(func(Snapshot) bool { return true }); p.rec.Doubt(best, p.Now) != "" {
		src.PassedOver = best
		src.PassedOver.Problem = p.rec.Doubt(best, p.Now)
	}
	if src.Snapshot.Name == "" && src.PassedOver.Name != "" {
		return errors.New("no surviving member answers with sound data, and every snapshot is in doubt; see `usher snapshot list`, and name one with --snapshot")
	}
	if src.Snapshot.Name == "" {
		return errors.New("no surviving member answers with sound data, and the bucket holds no snapshot")
	}
	return nil
}

// atLeastAsFresh compares a revision of this generation with a snapshot.
func (p *planner) atLeastAsFresh(revision int64, snap Snapshot) bool {
	if snap.Name == "" {
		return true
	}
	theirs := p.rec.freshness(snap)
	if p.rec.Cluster == 0 && snap.Source != Imported { // the generation is not known, but each restore raises the revision
		return revision >= theirs.revision
	}
	return freshness{p.rec.Generation, revision}.compare(theirs) >= 0
}

// majorityAnswers is true during an election too, and while restarted members look for each other.
func (p *planner) majorityAnswers() bool {
	answering := p.count(func(s *Seat) bool { return (s.Voter() || p.Voters == 0 && p.recorded(s)) && p.revision(s) > 0 })
	return p.Etcd.Confirmed || answering >= Quorum(p.knownVoters())
}

// knownVoters falls back on the record when no member gives a list. It cannot tell a learner then.
func (p *planner) knownVoters() int {
	if p.Voters > 0 {
		return p.Voters
	}
	return len(p.rec.Members)
}

// latestRevision is the highest that a client of this cluster is known to have seen.
func (p *planner) latestRevision() (latest int64) {
	for _, snap := range p.Cloud.Bucket.Snapshots {
		if snap.Source != Imported {
			latest = max(latest, snap.Revision)
		}
	}
	for _, s := range p.Seats {
		latest = max(latest, p.revision(s))
	}
	return latest
}

func (p *planner) whyNotRestore() error {
	switch {
	case p.Fault != "":
		return errors.New(p.Fault)
	case p.lockedOut() != "":
		return errors.New(p.lockedOut())
	case p.Policy.SelfJoining:
		return errors.New("in self-joining mode the distribution starts etcd: restore with its own tool, then run `usher adopt`")
	case p.Cloud.Paused:
		return errors.New("the function is paused; run `usher resume` first")
	case p.rec.Cluster == 0 && p.Etcd.Confirmed:
		return errors.New("a cluster with a quorum answers, but the record does not name it; run `usher adopt`")
	case p.rec.Cluster != 0 && p.foreigner() != nil:
		return fmt.Errorf("%s answers for another cluster; stop that etcd or run `usher adopt` first", p.foreigner().ID)
	case p.cuttingOver():
		return fmt.Errorf("a restore from %s is under way; follow it with `usher status --watch`", p.rec.Restore.Snapshot)
	case !p.Cloud.Bucket.Listed:
		return errors.New("the snapshots cannot be listed; see `usher snapshot list`")
	case p.first(p.mayHaveData) != nil && p.first(func(s *Seat) bool { return s.Node != nil || s.Answer.Etcd != nil }) == nil:
		return fmt.Errorf("no instance answers at all, so the fault may be in the function's network and not in the cluster; "+
			"see `usher doctor`, and if %s and the other members are lost, stop them first", p.first(p.mayHaveData).ID)
	}
	return nil
}

// whyNoFounder lets a cluster with no quorum and no node at all through: the rehearsal frees the group to launch some.
func (p *planner) whyNoFounder(snap Snapshot) error {
	node := p.first(func(s *Seat) bool { return s.wantsIn() && s.Node != nil })
	switch {
	case p.chooseRehearser(snap, nil) != nil:
		return nil
	case node != nil:
		return fmt.Errorf("no instance can restore: %s %s; replace it with one that can, or launch another", node.ID, cannotRestore(node))
	case p.Etcd.Confirmed:
		return errors.New("no instance can restore; one must run `usher join` and have etcdutl beside etcd")
	case p.Cloud.Desired() == 0:
		return errors.New("no instance can restore; raise the desired capacity first")
	}
	return nil
}

// whyNotStop names each old member that the restore could neither stop nor know to be stopped.
func (p *planner) whyNotStop(assumed []string) error {
	var silent []string
	for _, s := range p.Seats {
		switch {
		case s.stranger() && s.Status != nil:
			return fmt.Errorf("%s runs outside the groups, where we cannot stop it; stop it first", s.Name())
		case s.stranger():
			silent = append(silent, s.Member.ID.String())
		case s.Answer.Etcd != nil && s.Node == nil:
			return fmt.Errorf("the etcd of %s answers, but no `usher join` does, so we cannot stop it; stop it first, or try again", s.ID)
		case p.oldMember(s) && s.Node == nil && !s.poweredOff():
			silent = append(silent, s.ID)
		}
	}
	for _, b := range p.rec.Members {
		if b.Instance == "" && p.member(b.Member) == nil && p.Voters == 0 {
			silent = append(silent, b.Member.String())
		}
	}
	if silent = without(silent, func(id string) bool { return slices.Contains(assumed, id) }); len(silent) > 0 {
		return fmt.Errorf("%s: no answer, and EC2 does not say that it is down, so it may go on serving the old cluster beside the new one. "+
			"Bring it back, or stop it with `aws ec2 stop-instances --force`. If you know that it is down, add --assume-stopped %s",
			strings.Join(silent, ", "), strings.Join(silent, ","))
	}
	return nil
}

// oldMember reports whether an instance may hold data of the generation that a restore ends.
func (p *planner) oldMember(s *Seat) bool {
	switch {
	case s.stranger():
		return false
	case p.recorded(s) || s.nodeIs(ticket.Running) || s.Answer.Etcd != nil:
		return true
	}
	// Without a record, any instance that was not seen empty may.
	return p.rec.Cluster == 0 && s.Node == nil && !s.Clock.Newborn && s.Phase() != Booting && s.Phase() != Launching
}
