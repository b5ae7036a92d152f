//go:build long

package recovery

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

func TestLongALateCopyOfALaggingSurvivorDoesNotHideAFresherSnapshot(t *testing.T) {
	t.Run("saved by a person", func(t *testing.T) {
		c := newCluster(t, testenv.Options{Size: 3})
		fresh, _ := c.loseAllButALaggard()
		if _, err := c.run("snapshot", "save"); err != nil {
			t.Logf("to refuse the copy is right too: %v", err)
		}
		c.wantRestoredFrom(fresh)
	})
	t.Run("saved before a hook times out", func(t *testing.T) {
		group := testenv.NewGroup(testenv.DefaultGroup, 3)
		group.Hooks[1].HeartbeatTimeout, group.Hooks[1].GlobalTimeout = 12*time.Second, 24*time.Second
		c := newCluster(t, testenv.Options{Groups: []cloud.Group{group}})
		fresh, lost := c.loseAllButALaggard()
		c.awaitTerminated(lost...)
		c.wantRestoredFrom(fresh)
	})
}

// loseAllButALaggard leaves one member, which lacks the keys under /late/, and a snapshot that has them.
func (c cluster) loseAllButALaggard() (fresh plan.Snapshot, lost []string) {
	leader, followers := c.Leader(), c.Followers()
	laggard, _ := c.Cloud.Instance(followers[1])
	lost = []string{leader, followers[0]}
	c.put("/early/", 5, c.endpoint(laggard.ID))
	c.Machine(laggard.ID).Freeze()
	c.putValue("/padding/", 24, strings.Repeat("x", 1<<20), c.endpoint(leader)) // more than its sockets hold for when it thaws
	c.put("/late/", 20, c.endpoint(followers[0]))
	fresh = c.save()
	c.lose(lost...)
	c.Machine(laggard.ID).Thaw()
	c.Wait(func(ctx context.Context, e *testenv.Env) error {
		status, err := e.Status(ctx, laggard)
		switch {
		case err != nil:
			return err
		case status.Header.Revision >= fresh.Revision:
			c.t.Fatalf("%s does not lag", laggard.ID)
		case status.Leader != 0:
			return errors.New("it has not yet missed its leader")
		}
		return nil
	})
	return fresh, lost
}

func (c cluster) wantRestoredFrom(fresh plan.Snapshot) {
	c.t.Helper()
	c.awaitSource("Source: ")
	c.wantText(c.restore(), fmt.Sprintf("Source: snapshot %s, at revision %d", fresh.Name, fresh.Revision))
	c.Wait(testenv.Settled(3))
	c.wantKeys("/late/", 20)
}

func TestLongARestoreIsRefusedDuringAnElection(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3, Image: machine.Image{Flags: []string{"--election-timeout=10000"}}})
	c.put("/key/", 5)
	old := c.Members().ClusterID
	c.lose(c.Leader())
	c.refuses("majority", "restore", "--yes")
	c.Wait(testenv.Settled(3))
	if now := c.Members().ClusterID; now != old {
		t.Errorf("cluster %x was replaced by %x", old, now)
	}
	c.wantKeys("/key/", 5)
}

func TestLongPruningSparesTheSourceAndTheUndoOfARollback(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Schedule: testenv.NoSchedule, Settings: []string{"USHER_SNAPSHOT_EVERY=1s", "USHER_SNAPSHOT_KEEP=1"}})
	c.put("/good/", 5)
	c.Must(c.tickUntil(testenv.Called(1, uploads)))
	oldest := c.snapshots()[0]
	regretted := c.put("/regretted/", 5)

	uploading, upload := c.hold(uploads, cloud.First(1))
	downloading, download := c.hold(downloads)
	var scheduled errgroup.Group
	scheduled.Go(func() error { return c.tickUntil(uploading) })
	c.Wait(uploading)
	c.Watcher.ExpectRestore()
	restore := c.begin(cloud.ByOperator, "restore", "--yes", "--snapshot", oldest.Name)

	// What replaces the source lands at the worst moment: the source is chosen, but not yet downloaded.
	c.Wait(downloading)
	upload()
	if newer := c.awaitSnapshot(regretted); newer.Kept {
		t.Fatalf("%s is not the scheduled snapshot, so retention has no reason to prune the source", newer.Name)
	}
	c.outlast(2 * time.Second)
	c.listed(oldest.Name)
	download()
	out, err := restore.wait()
	c.Must(errors.Join(err, scheduled.Wait()))
	c.wantKeys("/good/", 5)
	c.wantKeys("/regretted/", 0)

	c.Function.SetSchedule(time.Second)
	for range 3 {
		c.awaitSnapshot(c.put("/later/", 1))
	}
	c.listed(oldest.Name)
	c.listed(c.undoIn(out))
}

// tickUntil sends scheduled events, one run at a time, until the condition holds.
func (c cluster) tickUntil(holds testenv.Condition) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), c.Patience)
	defer cancel()
	return c.Env.Wait(ctx, func(ctx context.Context, e *testenv.Env) error {
		_, err := e.Tick()
		return errors.Join(err, holds(ctx, e))
	})
}
