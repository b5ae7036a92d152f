//go:build long

package recovery

import (
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

// etcdDistrust outlasts the five seconds for which etcd itself refuses to change a new cluster's members.
const etcdDistrust = 7 * time.Second

func TestLongAtCapacityZeroEveryVoterIsHeld(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3})
	c.put("/key/", 5)
	old, wantUntouched, checkWrites := c.serving(), c.noteMembers(), c.Write()
	c.Scale(0)
	c.awaitAlarm(plan.LastVoterHeld)
	c.outlast(etcdDistrust)
	c.wantState(cloud.TerminatingWait, old...)
	wantUntouched()

	c.Scale(3)
	c.Wait(testenv.Settled(3))
	c.awaitTerminated(old...)
	checkWrites()
	c.wantKeys("/key/", 5)
}

func TestLongRaisingTheCapacityDuringTheLastSnapshotEndsADismantle(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3})
	c.put("/key/", 5)
	checkWrites := c.Write()
	uploading, release := c.hold(uploads)
	c.Usher("dismantle", "--confirm", c.Cluster)
	c.Scale(0)
	c.Wait(uploading)
	c.Scale(3)
	c.outlast(2 * time.Second)
	release()

	// The watcher was told of no dismantle, so it objects if a member is let go.
	c.Wait(testenv.Settled(3))
	checkWrites()
	c.wantKeys("/key/", 5)
}

func TestLongTheLastSnapshotOfADismantleHoldsEveryWrite(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3})
	voters, old, w := c.serving(), c.Members().ClusterID, c.witness()
	c.Watcher.ExpectDismantle()
	c.Usher("dismantle", "--confirm", c.Cluster)
	c.Scale(0)
	c.awaitTerminated(voters...)
	w.stop(old)
	w.wantSaved(old, c.highest(c.snapshots()).Name)

	c.Scale(1)
	c.awaitSource("Source: snapshot")
	c.restore()
	c.Wait(testenv.Settled(1))
	w.wantServed(old)
}

func TestLongAClusterThatNeverTookAWriteIsReleasedAndFoundedAgain(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 2})
	voters, old := c.serving(), c.Members().ClusterID
	c.Watcher.ExpectDismantle()
	c.Watcher.ExpectRestore()
	c.Scale(0)
	c.awaitTerminated(voters...)

	c.Scale(2)
	c.Wait(testenv.Settled(2))
	if c.put("/key/", 1); c.Members().ClusterID == old {
		t.Errorf("the new cluster has the id of the old, %x", old)
	}
}

func TestLongASnapshotIsKeptBeforeTheClusterShrinksBelowThree(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3})
	revision, wantUntouched := c.put("/key/", 5), c.noteMembers()
	uploading, release := c.hold(uploads)
	c.Scale(2)
	c.Wait(uploading)
	c.outlast(etcdDistrust)
	wantUntouched()

	release()
	c.Wait(testenv.Settled(2))
	if snap := c.highest(c.snapshots()); !snap.Kept || snap.Revision < revision {
		t.Errorf("%+v is not a kept snapshot of revision %d", snap, revision)
	}
}
