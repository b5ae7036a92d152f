package plan

import (
	"slices"
	"time"
)

const (
	// DismantleWindow is how long the permission lasts. One that was forgotten must
	// not turn next month's mistaken scale to zero into the end of the cluster.
	DismantleWindow = time.Hour
	// writesEnded is how long the revision of a last voter must stand still.
	writesEnded = 2 * time.Second
)

// LastWrite is the highest revision seen during a dismantle, and when it was first seen.
type LastWrite struct {
	Revision int64     `json:"revision"`
	Seen     time.Time `json:"seen"`
}

// PermitDismantle lets the voters go if the groups are emptied soon.
func (r *Record) PermitDismantle(now time.Time) {
	r.DismantleUntil = now.Add(DismantleWindow)
	r.note(Key{Kind: permitted}, "a person allowed the last voter to leave", now)
}

func (r *Record) endDismantle() {
	r.Dismantled, r.DismantleUntil, r.Blank, r.LastWrite = time.Time{}, time.Time{}, false, LastWrite{}
}

// dismantling begins or ends a dismantle, and reports whether one is under way or complete.
func (p *planner) dismantling() bool {
	rec := p.rec
	if rec.Dismantled.IsZero() {
		emptied := p.Cloud.Desired() == 0 && p.first(func(s *Seat) bool { return s.Phase() == Leaving }) != nil &&
			p.first(func(s *Seat) bool { return s.Phase() == Serving || s.stranger() && s.Healthy }) == nil
		// Without the record nobody can tell who has which data. The way out is `usher adopt`.
		unknown := rec.Cluster == 0 && p.first(func(s *Seat) bool { return p.oldMember(s) && s.Power != Gone && s.ID != rec.Founder.Instance }) != nil
		if emptied && !unknown && (p.Now.Before(rec.DismantleUntil) || p.neverWritten()) {
			rec.Dismantled, rec.Blank = p.Now, p.neverWritten()
		}
		return !rec.Dismantled.IsZero()
	}
	departing := p.first(func(s *Seat) bool {
		return (p.recorded(s) || s.ID == rec.Founder.Instance) && s.Power != Gone && (s.Phase() == Leaving || s.Phase() == Going)
	})
	remaining := p.first(func(s *Seat) bool { return p.mayHaveData(s) && s.Phase() != Going })
	written := p.first(func(s *Seat) bool { return p.revision(s) > unwritten }) != nil
	switch {
	case rec.Blank && written && rec.Dismantled.Before(rec.DismantleUntil):
		rec.Blank = false
	case rec.Blank && written:
		rec.endDismantle()
	case rec.Blank && departing == nil && remaining == nil:
		if rec.Cluster != 0 {
			rec.Retired = with(rec.Retired, rec.Cluster)
		}
		rec.Cluster, rec.Members = 0, nil
		rec.endDismantle()
		rec.note(Key{Kind: forgotten}, "the cluster never took a write, so a new one may be founded", p.Now)
		p.storeClocks()
		p.seat()
	case rec.Blank && !p.Quorum && departing != nil: // too late to save, and there is nothing to lose
	case p.Cloud.Desired() > 0 && (remaining != nil || rec.Cluster == 0):
		rec.endDismantle()
		rec.note(Key{Kind: regretted}, "the desired capacity was raised, which ends the dismantle", p.Now)
	}
	return !rec.Dismantled.IsZero()
}

// neverWritten needs every member's own word that it has no key, user or role, and that it is leaving.
func (p *planner) neverWritten() bool {
	if p.rec.Cluster == 0 { // no client was told of a founder that is not pinned
		return p.rec.Founder.Instance != ""
	}
	return p.Quorum && p.first(func(s *Seat) bool {
		return s.Voter() && (!s.Healthy || s.Status.Revision != unwritten || s.Status.AuthRevision != unwritten || s.Phase() != Leaving)
	}) == nil
}

// dismantle saves the data, releases the followers, and keeps the voter with most data until a snapshot holds all of it.
func (p *planner) dismantle() {
	if p.Cloud.Desired() > 0 && !p.rec.Blank {
		p.block(Blocked, "the cluster was dismantled; run `usher restore` to bring it back, or choose a new cluster name")
	}
	p.Notes = append(p.Notes, "dismantled at "+p.rec.Dismantled.UTC().Format(time.RFC3339))
	saved := p.savedSince(p.rec.Dismantled, true).Revision
	if p.rec.Blank {
		saved = unwritten
	}
	last := p.first(func(s *Seat) bool { return s.Leader && !p.damaged(s) })
	if last == nil {
		last = p.freshestSurvivor()
	}
	if saved == 0 && last != nil {
		p.saveSince(p.rec.Dismantled, "the cluster is being dismantled")
	}
	// A silent follower can go only while a quorum shows that the others have all its data, so it goes first.
	seats := slices.Clone(p.Seats)
	slices.SortStableFunc(seats, func(a, b *Seat) int { return one(p.revision(a) > 0) - one(p.revision(b) > 0) })
	for _, s := range seats {
		if !s.HookOpen() {
			continue
		}
		if s.Waiting = p.keepInDismantle(s, last, saved); s.Waiting != "" {
			continue
		}
		switch {
		case s.Phase() == Leaving:
			p.offer(s, s.step(Continue, "the cluster is dismantled"))
		case p.Cloud.Desired() == 0:
			p.offer(s, s.step(Abandon, "the cluster is dismantled"))
		default:
			s.Waiting = "held until there is a cluster to join"
		}
	}
}

// keepInDismantle says why an instance cannot go yet. saved is the revision of the last snapshot.
func (p *planner) keepInDismantle(s, last *Seat, saved int64) string {
	switch {
	case s == last && saved > 0:
		return p.keepLastCopy(s, saved)
	case !p.mayHaveData(s) && p.revision(s) == 0:
		return ""
	case p.revision(s) == 0 && !p.Quorum:
		return "it does not answer, and may have writes that no snapshot holds; bring it back, or complete its hook by hand to give them up"
	case saved == 0 && last == nil:
		return "its data is damaged, so no last snapshot can be saved; complete its hook by hand to give the data up"
	case saved == 0:
		return "waiting for the last snapshot"
	}
	return ""
}

// keepLastCopy holds the last voter until it can take no more writes and a snapshot has them all.
func (p *planner) keepLastCopy(s *Seat, saved int64) string {
	if revision := p.revision(s); revision != p.rec.LastWrite.Revision {
		p.rec.LastWrite = LastWrite{revision, p.Now}
	}
	p.poll(pollSlow)
	// Once the others are gone it has no quorum. A voter that is alone always has one, so its clients must stop.
	others := p.Voters > 1 && p.first(func(o *Seat) bool { return o != s && o.Healthy && (o.Phase() == Leaving || o.Phase() == Going) }) != nil
	writing := p.Quorum && p.Now.Sub(p.rec.LastWrite.Seen) < writesEnded
	deadline := p.rec.Dismantled.Add(p.Policy.JoinTimeout)
	switch {
	case p.Quorum && others:
		return "it has the most data, so it goes last"
	case writing && p.Now.Before(deadline):
		s.Deadline = deadline
		return "waiting for clients to stop writing"
	case writing && p.savedSince(deadline, true).Name != "", p.revision(s) <= saved:
		return ""
	}
	if p.Cloud.Bucket.Listed {
		p.offer(nil, p.snapshotStep(s, ToKeep, "it has writes that the last snapshot lacks"))
	}
	return "waiting for the last snapshot"
}
