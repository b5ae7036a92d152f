package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// clockSkew is how far ahead of the function's clock an honest date can be.
const clockSkew = time.Minute

// freshness orders copies of the data: by generation, and within one by revision. Dates and names play no part.
type freshness struct {
	generation int
	revision   int64
}

func (f freshness) compare(other freshness) int {
	return cmp.Or(cmp.Compare(f.generation, other.generation), cmp.Compare(f.revision, other.revision))
}

func (r *Record) freshness(s Snapshot) freshness {
	switch {
	case s.Name == r.Origin: // this generation began as that snapshot, wherever it came from
		return freshness{r.Generation, r.RevisionFloor}
	case s.Source == Imported:
		return freshness{-1, s.Revision}
	case s.Checked && s.Cluster == r.Cluster && r.Cluster != 0, !s.Checked && s.Revision >= r.RevisionFloor:
		return freshness{r.Generation, s.Revision}
	}
	return freshness{s.Generation, s.Revision}
}

// nextGeneration also passes the snapshots', in case the record was lost or is an old one.
func (p *planner) nextGeneration() int {
	last := p.rec.Generation
	for _, s := range p.Cloud.Bucket.Snapshots {
		last = max(last, s.Generation)
	}
	return last + 1
}

// Doubt says why a snapshot is not to be relied on, or is empty.
func (r *Record) Doubt(s Snapshot, now time.Time) string {
	if i := slices.IndexFunc(r.Rejected, func(x Rejection) bool { return x.Snapshot == s.Name && x.Tag == s.Tag }); i >= 0 {
		return "it failed a rehearsal: " + r.Rejected[i].Reason
	}
	if damage := r.damage(s.Member); damage != "" {
		return fmt.Sprintf("it came from %s, whose data is damaged", s.Source)
	}
	if !s.Checked && s.Time.After(now.Add(clockSkew)) {
		return "its name has a date in the future"
	}
	return s.Problem
}

func (r *Record) damage(member ID) string {
	if i := slices.IndexFunc(r.Damaged, func(d Damage) bool { return d.Member == member }); i >= 0 && member != 0 {
		return r.Damaged[i].Reason
	}
	return ""
}

// NoteDamage keeps a member from ever being a source again.
func (r *Record) NoteDamage(member ID, reason string) {
	if member != 0 && r.damage(member) == "" {
		r.Damaged = append(slices.Clip(r.Damaged), Damage{member, reason})
	}
}

// good means opened, walked, and not in doubt since.
func (p *planner) good(s Snapshot) bool { return s.Checked && p.rec.Doubt(s, p.Now) == "" }

// ours is a good snapshot of this generation.
func (p *planner) ours(s Snapshot) bool {
	return s.Cluster == p.rec.Cluster && p.good(s)
}

// freshest returns the freshest snapshot that matches, or the zero value. Of equals it takes the later.
func (p *planner) freshest(match func(Snapshot) bool) (best Snapshot) {
	for _, s := range p.Cloud.Bucket.Snapshots {
		if match(s) && (best.Name == "" || p.rec.freshness(s).compare(p.rec.freshness(best)) >= 0) {
			best = s
		}
	}
	return best
}

// savedSince returns the freshest good snapshot of this generation that was begun at or after a time.
func (p *planner) savedSince(since time.Time, kept bool) Snapshot {
	return p.freshest(func(s Snapshot) bool {
		return (s.Kept || !kept) && !s.Time.Before(since.Truncate(time.Millisecond)) && !s.Time.After(p.Now.Add(clockSkew)) && p.ours(s)
	})
}

// Find returns the snapshot of that name.
func (b *Bucket) Find(name string) (Snapshot, bool) {
	if i := slices.IndexFunc(b.Snapshots, func(s Snapshot) bool { return s.Name == name }); i >= 0 {
		return b.Snapshots[i], true
	}
	return Snapshot{}, false
}

// noteDamage remembers whom etcd's alarm names. The alarm can be disarmed, but the member's data stays as it is.
func (p *planner) noteDamage() {
	for _, a := range p.etcdAlarms() {
		if a.Kind == Corrupt {
			p.rec.NoteDamage(a.Member, "etcd's CORRUPT alarm has named it")
		}
	}
	if !p.Cloud.Bucket.Listed {
		return
	}
	// What no longer describes anything is forgotten, so that the record stays small.
	p.rec.Damaged = without(p.rec.Damaged, func(d Damage) bool {
		return p.Quorum && p.member(d.Member) == nil && !slices.ContainsFunc(p.Cloud.Bucket.Snapshots, func(s Snapshot) bool { return s.Member == d.Member })
	})
	p.rec.Rejected = without(p.rec.Rejected, func(x Rejection) bool {
		_, there := p.Cloud.Bucket.Find(x.Snapshot)
		return !there && x.Snapshot != p.rec.Rehearsal.Snapshot.Name
	})
}

// without never changes its argument, which other copies of the record share.
func without[T comparable](list []T, drop func(T) bool) []T {
	if !slices.ContainsFunc(list, drop) {
		return list
	}
	if list = slices.DeleteFunc(slices.Clone(list), drop); len(list) == 0 {
		return nil
	}
	return list
}

func (p *planner) etcdAlarms() (all []MemberAlarm) {
	for _, s := range p.Seats {
		st := cmp.Or(s.Status, s.Answer.Etcd)
		if st == nil || p.revision(s) == 0 {
			continue
		}
		for _, a := range st.Alarms {
			if !slices.Contains(all, a) {
				all = append(all, a)
			}
		}
	}
	return all
}

func (p *planner) corrupt() bool {
	return slices.ContainsFunc(p.etcdAlarms(), func(a MemberAlarm) bool { return a.Kind == Corrupt })
}

// memberOn also knows the member of an instance while no member list can be read.
func (p *planner) memberOn(s *Seat) ID {
	if s.Member != nil {
		return s.Member.ID
	}
	if st := s.Answer.Etcd; st != nil {
		return st.Member
	}
	if i := slices.IndexFunc(p.rec.Members, func(b Binding) bool { return b.Instance == s.ID }); i >= 0 {
		return p.rec.Members[i].Member
	}
	return 0
}

// damaged is rule 10: such a member is never a source. An alarm that names nobody means that any may be.
func (p *planner) damaged(s *Seat) bool {
	return p.rec.damage(p.memberOn(s)) != "" || slices.Contains(p.etcdAlarms(), MemberAlarm{Kind: Corrupt})
}

func (p *planner) newestSnapshot() (newest time.Time) {
	for _, s := range p.Cloud.Bucket.Snapshots {
		if s.Time.After(newest) && p.ours(s) {
			newest = s.Time
		}
	}
	return newest
}
