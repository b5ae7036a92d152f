package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// AlarmKind names an alarm and its CloudWatch metric.
type AlarmKind string

// The alarms. Each has an entry in docs/alarms.md.
const (
	QuorumLost          AlarmKind = "QuorumLost"
	NoSpareVoter        AlarmKind = "NoSpareVoter"
	JoinStuck           AlarmKind = "JoinStuck"
	HookNearLimit       AlarmKind = "HookNearLimit"
	LastVoterHeld       AlarmKind = "LastVoterHeld"
	InstanceRetained    AlarmKind = "InstanceRetained"
	EtcdAlarm           AlarmKind = "EtcdAlarm"
	CertificateExpiring AlarmKind = "CertificateExpiring"
	SnapshotStale       AlarmKind = "SnapshotStale"
	Blocked             AlarmKind = "Blocked"
)

// AlarmKinds lists them all.
var AlarmKinds = []AlarmKind{
	QuorumLost, NoSpareVoter, JoinStuck, HookNearLimit, LastVoterHeld,
	InstanceRetained, EtcdAlarm, CertificateExpiring, SnapshotStale, Blocked,
}

// Alarm is something that needs a person.
type Alarm struct {
	Kind    AlarmKind `json:"kind"`
	Message string    `json:"message"`
}

const (
	certificateWarning = 7 * 24 * time.Hour
	failedJoinsWarning = 3
)

func (p *planner) alarm(kind AlarmKind, message string) {
	if a := (Alarm{kind, message}); !slices.Contains(p.Alarms, a) {
		p.Alarms = append(p.Alarms, a)
	}
}

// Spare is how many more voters can fail before quorum is lost.
func (d *Decision) Spare() int { return max(0, d.Healthy-Quorum(d.Voters)) }

func (p *planner) raiseAlarms() {
	desired := p.Cloud.Desired()
	if p.Quorum && p.Spare() == 0 && desired >= 3 {
		p.alarm(NoSpareVoter, fmt.Sprintf("%d of %d voters are healthy; one more failure loses quorum", p.Healthy, p.Voters))
	}
	short := p.count(func(s *Seat) bool { return s.Healthy && s.wantsIn() }) < desired
	if p.rec.FailedJoins >= failedJoinsWarning && (short || p.Now.Sub(p.rec.LastFailure) < 2*p.Policy.JoinTimeout) {
		p.alarm(JoinStuck, fmt.Sprintf("%d joins in a row have failed", p.rec.FailedJoins))
	}
	p.warnOfExpiry("the CA's or the function's certificate", p.Cloud.CertificateExpires)
	if due := p.rec.SnapshotDue; !due.IsZero() && p.Now.Sub(due) > 2*p.Policy.SnapshotEvery && p.Policy.SnapshotEvery > 0 {
		p.alarm(SnapshotStale, "a snapshot has been due since "+due.UTC().Format(time.RFC3339)+", and none has succeeded")
	}
	if held := p.first(func(s *Seat) bool { return s.Voter() && s.Phase() == Leaving }); held != nil && desired == 0 && p.Voters > 1 && p.rec.Dismantled.IsZero() {
		p.alarm(LastVoterHeld, fmt.Sprintf("the desired capacity is 0 and every voter is held; the hook of %s ends in %s", held.ID, p.hookLeft(held)))
	}
	for _, a := range p.etcdAlarms() {
		p.alarm(EtcdAlarm, fmt.Sprintf("etcd has a %s alarm for member %s", a.Kind, a.Member))
	}
	p.noteBucket()
	for _, g := range p.Cloud.Groups {
		if g.Missing {
			p.Notes = append(p.Notes, "group "+g.Name+" does not exist")
		}
	}
	for _, s := range p.Seats {
		p.seatAlarms(s)
	}
}

func (p *planner) seatAlarms(s *Seat) {
	if s.Voter() && !s.Healthy && s.Waiting == "" {
		s.Waiting = "not healthy, but not known to be dead: " + problem(s)
	}
	if s.stranger() {
		s.Waiting = "it matches no instance and is left alone; if it is dead, run `etcdctl member remove " + s.Member.ID.String() + "`"
	}
	joining := s.wantsIn() && !s.Voter() || s.Phase() == Launching && s.HookOpen()
	if waited := p.Now.Sub(s.Clock.Since); joining && waited > 2*p.Policy.JoinTimeout {
		p.alarm(JoinStuck, fmt.Sprintf("%s has been joining for %s: %s", s.ID, waited.Round(time.Second), s.Waiting))
	}
	if _, near := p.hookWithin(s, 4, 30*time.Minute); near {
		p.alarm(HookNearLimit, fmt.Sprintf("the hook of %s ends in %s", s.ID, p.hookLeft(s)))
	}
	if p.lastVoter(s) && s.Phase() == Leaving && p.rec.Dismantled.IsZero() {
		p.alarm(LastVoterHeld, fmt.Sprintf("%s is the last voter and is being terminated; its hook ends in %s", s.ID, p.hookLeft(s)))
	}
	if len(s.Hooks()) > 0 && p.Fault == "" && p.Cloud.Group(s.Group).Hook(&s.Instance) == (Hook{}) {
		p.alarm(Blocked, fmt.Sprintf("%s is in %s, but its group has no such hook of ours; see `usher doctor`", s.ID, s.Lifecycle))
	}
	if s.Retained() {
		s.Waiting = "retained; release it with terminate-instance-in-auto-scaling-group"
		p.alarm(InstanceRetained, s.ID+" is retained by its group")
	}
	if s.Member != nil && p.rec.damage(s.Member.ID) != "" {
		p.alarm(EtcdAlarm, fmt.Sprintf("the data of %s is damaged, so replace that instance: %s", s.Name(), p.rec.damage(s.Member.ID)))
	}
	if slices.Contains(p.rec.Unstopped, s.ID) && !p.cuttingOver() && s.Waiting == "" {
		s.Waiting = "it has the generation before the restore, and is stopped if it answers again"
	}
	if !s.Answer.CertExpires.IsZero() {
		p.warnOfExpiry("the certificate of "+s.ID, s.Answer.CertExpires)
	}
}

// noteBucket reports what lies among the snapshots and is of no use.
func (p *planner) noteBucket() {
	b := &p.Cloud.Bucket
	if !b.Listed && p.Fault == "" {
		p.Notes = append(p.Notes, "the snapshots cannot be listed; `usher snapshot list` shows why")
	}
	if len(b.Strays) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("%d files among the snapshots are not snapshots, and are ignored: %s", len(b.Strays), strings.Join(b.Strays[:min(3, len(b.Strays))], ", ")))
	}
	if s := p.freshest(func(s Snapshot) bool { return p.rec.Doubt(s, p.Now) != "" }); s.Name != "" {
		p.Notes = append(p.Notes, "a restore will not choose "+s.Name+": "+p.rec.Doubt(s, p.Now))
	}
}

func (p *planner) hookLeft(s *Seat) time.Duration {
	return max(0, s.HookLimit.Sub(p.Now)).Round(time.Second)
}

func (p *planner) warnOfExpiry(what string, expires time.Time) {
	if !expires.IsZero() && expires.Sub(p.Now) < certificateWarning {
		p.alarm(CertificateExpiring, what+" is valid until "+expires.UTC().Format(time.RFC3339))
	}
}
