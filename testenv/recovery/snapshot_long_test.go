//go:build long

package recovery

import (
	"fmt"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestLongScheduledSnapshotsArePrunedAndStockEtcdutlRestoresThem(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 2, Schedule: time.Second, Settings: []string{"USHER_SNAPSHOT_EVERY=2s", "USHER_SNAPSHOT_KEEP=1"}})
	follower := c.Followers()[0]
	c.put("/key/", 5, c.endpoint(follower))
	manual := c.save()
	var newest plan.Snapshot
	for range 4 {
		newest = c.awaitSnapshot(c.put("/key/", 1, c.endpoint(follower)))
	}
	c.Wait(testenv.Logged("snapshot saved", "it is due", follower))

	// With uploads failing nothing is pruned, and in time that is an alarm.
	c.Cloud.Intercept(cloud.Fail(cloud.ErrUnavailable), uploads)
	c.put("/unsaved/", 1)
	c.awaitAlarm(plan.SnapshotStale)
	c.listed(manual.Name)
	// The newest of each hour stays too, and the test may span the turn of one.
	hours := map[time.Time]bool{}
	for _, snap := range c.snapshots() {
		hour := snap.Time.Truncate(time.Hour)
		if !snap.Kept && hours[hour] {
			t.Errorf("two of one hour are left: %+v", c.snapshots())
		}
		hours[hour] = hours[hour] || !snap.Kept
	}

	file := c.onDisk("snapshot.db", c.fetch(snapshotFile(newest.Name)))
	if out, err := exec.Command(c.Program("etcdutl"), "snapshot", "restore", file, "--data-dir", file+".etcd").CombinedOutput(); err != nil {
		t.Errorf("etcdutl: %v\n%s", err, out)
	}
}

func TestLongScheduledSnapshotsFollowTheRevisionAndAlternateBetweenFollowers(t *testing.T) {
	const every = time.Second
	c := newCluster(t, testenv.Options{Size: 3, Schedule: every / 2, Settings: []string{"USHER_SNAPSHOT_EVERY=" + every.String()}})
	c.outlast(3 * every)
	if all := c.snapshots(); len(all) > 0 {
		t.Fatalf("a cluster that never took a write was saved %d times", len(all))
	}

	first := c.awaitSnapshot(c.put("/first/", 1))
	second := c.awaitSnapshot(c.put("/second/", 1))
	if !second.Checked || second.Version == "" || uint64(second.Cluster) != c.Members().ClusterID {
		t.Errorf("too little is recorded with %+v", second)
	}
	followers := c.Followers()
	if first.Source == second.Source || !slices.Contains(followers, first.Source) || !slices.Contains(followers, second.Source) {
		t.Errorf("they came from %q and %q, and the followers are %v", first.Source, second.Source, followers)
	}

	c.outlast(3 * every)
	if last := c.highest(c.snapshots()); last.Name != second.Name {
		t.Errorf("%s was saved, though nothing was written since %s", last.Name, second.Name)
	}
}

func TestLongAFileDatedNextYearDoesNotStopTheSchedule(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Schedule: time.Second, Settings: []string{"USHER_SNAPSHOT_EVERY=1s", "USHER_SNAPSHOT_KEEP=1"}})
	junk := snapshotFile(releasedName(time.Now().AddDate(1, 0, 0), 1))
	c.store(junk, nil)
	c.awaitSnapshot(c.put("/first/", 1))
	newest := c.awaitSnapshot(c.put("/second/", 1))
	c.outlast(2 * time.Second)
	if keys := c.keysIn(newest.Name); len(keys) != 2 {
		t.Errorf("%s holds %v", newest.Name, keys)
	}
	c.fetch(junk) // it is not ours to prune
}

func TestLongASlowSnapshotDelaysNoHookAndIsNotListedEarly(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Schedule: testenv.NoSchedule, Settings: []string{"USHER_SNAPSHOT_EVERY=1h"}})
	var begun atomic.Int64
	c.Cloud.Intercept(cloud.Before(func(cloud.Call) { begun.Add(1) }), uploads)
	uploading, release := c.hold(uploads)
	c.put("/key/", 1)
	c.Function.SetSchedule(time.Second)
	c.Wait(uploading)
	c.Scale(2)
	c.Wait(testenv.Settled(2))
	if early := c.snapshots(); len(early) > 0 || begun.Load() > 1 {
		t.Errorf("listed early: %v; begun %d times", early, begun.Load())
	}
	release()
	c.Wait(testenv.Logged("snapshot saved"))
}

func TestLongTheLastVoterIsSavedBeforeItsHookTimesOut(t *testing.T) {
	group := testenv.NewGroup(testenv.DefaultGroup, 1)
	group.Hooks[1].HeartbeatTimeout, group.Hooks[1].GlobalTimeout = 12*time.Second, 24*time.Second
	c := newCluster(t, testenv.Options{Groups: []cloud.Group{group}})
	last, revision := c.Leader(), c.put("/key/", 5)
	c.Scale(0)
	c.Wait(testenv.InState(last, cloud.Terminated))
	if all := c.snapshots(); !slices.ContainsFunc(all, func(s plan.Snapshot) bool { return s.Kept && s.Revision == revision }) {
		t.Fatalf("snapshots: %+v", all)
	}

	c.Scale(1)
	c.awaitSource(fmt.Sprint("at revision ", revision))
	c.restore()
	c.Wait(testenv.Settled(1))
	c.wantKeys("/key/", 5)
}
