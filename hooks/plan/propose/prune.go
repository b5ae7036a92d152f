package propose

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
)

// Beyond the newest few, retention keeps one snapshot an hour and then one a day.
const (
	keepHourlyFor = 48 * time.Hour
	keepDailyFor  = 30 * 24 * time.Hour
)

// prune deletes one scheduled snapshot that retention no longer wants.
func prune(f *assess.Facts, ask Ask) []Proposal {
	if !freeForUpkeep(f) {
		return nil
	}
	var scheduled, good []plan.Snapshot
	for s := range f.Snapshots {
		if s.Kept || f.InFuture(s.Time) {
			continue
		}
		if scheduled = append(scheduled, s); f.Good(&s) {
			good = append(good, s)
		}
	}
	// A doubtful snapshot must not take a good one's place, nor lose its own at once. So there are two counts.
	wanted := slices.Concat(retain(f, scheduled), retain(f, good))
	for _, s := range scheduled {
		if slices.Contains(wanted, s.Name) {
			continue
		}
		if step := Prune(f, s); ask(step) == nil {
			return only(offer(nil, step))
		}
	}
	return nil
}

// retain names those of the snapshots, which are oldest first, that retention keeps.
func retain(f *assess.Facts, snapshots []plan.Snapshot) (names []string) {
	var later time.Time
	for i, s := range slices.Backward(snapshots) {
		lastOf := func(span time.Duration) bool { return !s.Time.Truncate(span).Equal(later.Truncate(span)) }
		recent := len(snapshots)-i <= max(1, f.Policy().SnapshotKeep)
		hourly := f.Since(s.Time) <= keepHourlyFor && lastOf(time.Hour)
		daily := f.Since(s.Time) <= keepDailyFor && lastOf(24*time.Hour)
		if recent || hourly || daily {
			names = append(names, s.Name)
		}
		later = s.Time
	}
	return names
}
