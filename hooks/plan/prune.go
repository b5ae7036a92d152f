package plan

import (
	"fmt"
	"slices"
	"time"
)

// Beyond the newest few, retention keeps one snapshot an hour and then one a day.
const (
	keepHourlyFor = 48 * time.Hour
	keepDailyFor  = 30 * 24 * time.Hour
)

// prune deletes one scheduled snapshot that retention no longer wants and that a good one replaces.
func (p *planner) prune() {
	// Under CORRUPT the older snapshots may be the only good ones, and without a quorum nobody can say.
	if !p.Routine || !p.Quorum || p.corrupt() || p.Cloud.Paused || p.rec.Restore.Open() {
		return
	}
	scheduled := slices.DeleteFunc(slices.Clone(p.Cloud.Bucket.Snapshots), func(s Snapshot) bool {
		return s.Kept || s.Time.After(p.Now.Add(clockSkew))
	})
	// A doubtful snapshot must not take a good one's place, nor lose its own at once. So there are two counts.
	good := slices.DeleteFunc(slices.Clone(scheduled), func(s Snapshot) bool { return !p.good(s) })
	wanted := slices.Concat(p.retain(scheduled), p.retain(good))
	best := p.freshest(p.ours)
	for _, s := range scheduled {
		replaced := best.Name != "" && best.Name != s.Name && p.rec.freshness(best).compare(p.rec.freshness(s)) >= 0
		if replaced && !slices.Contains(wanted, s.Name) && !p.rec.restoreUses(s.Name) && s.Name != p.rec.Origin {
			p.offerRoutine(Step{Key: Key{Kind: Prune}, Reason: s.Name + " is replaced by " + best.Name, Snapshot: s})
			return
		}
	}
}

// retain names those of the snapshots, which are oldest first, that retention keeps.
func (p *planner) retain(snapshots []Snapshot) (names []string) {
	var later time.Time
	for i, s := range slices.Backward(snapshots) {
		lastOf := func(span time.Duration) bool { return !s.Time.Truncate(span).Equal(later.Truncate(span)) }
		age := p.Now.Sub(s.Time)
		recent := len(snapshots)-i <= max(1, p.Policy.SnapshotKeep)
		hourly := age <= keepHourlyFor && lastOf(time.Hour)
		daily := age <= keepDailyFor && lastOf(24*time.Hour)
		if recent || hourly || daily {
			names = append(names, s.Name)
		}
		later = s.Time
	}
	return names
}

// restoreUses reports whether a snapshot is the source or the undo of the latest rehearsal or restore.
func (r *Record) restoreUses(name string) bool {
	return slices.Contains([]string{r.Rehearsal.Snapshot.Name, r.Rehearsal.Undo.Name, r.Restore.Snapshot, r.Restore.Undo.Name}, name)
}

// MayDelete refuses a person the deletion of a snapshot that a restore still needs.
func MayDelete(o *Observation, name string) error {
	if r := &o.Record; r.restoreUses(name) && (r.Rehearsal.Open() || r.Restore.Open()) {
		return fmt.Errorf("%s belongs to the restore that is under way; wait until that has ended", name)
	}
	return nil
}
