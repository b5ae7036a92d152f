package recovery

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestASurvivorKeepsEveryWriteThatItAppliedAndWatchersResync(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3})
	c.put("/early/", 5)
	c.save()
	leader, followers := c.Leader(), c.Followers()
	survivor, before := followers[0], c.Members().ClusterID
	last := c.put("/late/", 20, c.endpoint(survivor)) // a member answers a write once it has applied it

	watcher := c.Client(c.endpoint(survivor))
	events := watcher.Watch(t.Context(), "/late/", clientv3.WithPrefix(), clientv3.WithRev(last))
	if first := <-events; len(first.Events) != 1 {
		t.Fatalf("the watch began with %+v", first)
	}

	c.lose(leader, followers[1])
	c.awaitSource("the data of " + survivor)
	c.restore()
	c.Wait(testenv.Settled(3))

	if revision := c.wantKeys("/late/", 20); revision < last+1e9 || c.Members().ClusterID == before {
		t.Errorf("revision %d after %d, cluster %x after %x", revision, last, c.Members().ClusterID, before)
	}
	told := <-events
	if told.Err() != nil && strings.Contains(told.Err().Error(), "learner") { // it came back while its member was rejoining
		told = <-watcher.Watch(t.Context(), "/late/", clientv3.WithPrefix(), clientv3.WithRev(last+1))
	}
	if !errors.Is(told.Err(), rpctypes.ErrCompacted) {
		t.Errorf("the watcher was told %v, not to resync", told.Err())
	}
	if kept := c.setAside(survivor); len(kept) != 1 {
		t.Errorf("the survivor's old data: %v", kept)
	}
}

func TestASurvivorThatRestartedWithoutAQuorumIsStillTheSource(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 3})
	c.save()
	survivor, others := c.Leader(), c.Followers()
	c.put("/late/", 20, c.endpoint(survivor))
	c.put("/next/", 1, c.endpoint(survivor)) // etcd saves that a write is committed only along with the next
	c.Machine(survivor).PowerOff()
	c.lose(others...)
	c.Machine(survivor).PowerOn()
	c.awaitSource("the data of " + survivor + ", at revision 2") // 21 or 22
	c.restore()
	c.Wait(testenv.Settled(3))
	c.wantKeys("/late/", 20)
}

func TestWithAllLostTheNewestWholeSnapshotIsRestored(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 3})
	c.put("/first/", 5)
	older := c.save()
	c.put("/second/", 5)
	for _, endpoint := range c.Endpoints() { // whichever is copied has them
		c.read("/second/", endpoint)
	}
	newest := c.save()
	c.put("/unsaved/", 5)
	c.lose(append(c.Followers(), c.Leader())...)
	c.awaitSource("snapshot " + newest.Name)

	file := snapshotFile(newest.Name)
	whole := c.fetch(file)
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range [][]byte{flipped, whole[:len(whole)-4096]} {
		c.store(file, damaged)
		c.wantText(c.refuses("the rehearsal failed", "restore", "--yes", "--snapshot", newest.Name), "nothing was changed")
	}
	if status := c.status(); status.Restoring || !strings.Contains(status.Blocked, "no quorum") {
		t.Errorf("a refused restore changed something: %+v", status)
	}
	c.awaitSource("snapshot " + older.Name)

	c.store(file, whole)
	c.restore("--snapshot", newest.Name)
	c.Wait(testenv.Settled(3))
	c.wantKeys("/second/", 5)
	c.wantKeys("/unsaved/", 0)
}

func TestARollbackNeedsANameAndCanItselfBeUndone(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 2})
	c.put("/good/", 5, c.endpoint(c.Followers()[0]))
	good := c.save()
	c.put("/regretted/", 5, c.endpoint(c.Followers()[0]))
	c.refuses("has a quorum", "restore", "--yes")
	c.refuses("no snapshot", "restore", "--yes", "--snapshot", "other.db")
	c.refuses("not confirmed", "restore", "--snapshot", good.Name)

	out := c.restore("--snapshot", "s3://"+c.Bucket+"/"+*c.key(snapshotFile(good.Name)))
	c.wantText(out, "Source: snapshot "+good.Name, "Restored from "+good.Name)
	c.Wait(testenv.Settled(2))
	c.wantKeys("/good/", 5)
	rolledBack := c.wantKeys("/regretted/", 0)

	c.restore("--snapshot", c.undoIn(out))
	c.Wait(testenv.Settled(2))
	if revision := c.wantKeys("/regretted/", 5); revision <= rolledBack {
		t.Errorf("revision %d does not pass %d", revision, rolledBack)
	}
}

func TestOldMembersThatComeBackAreStoppedAndNeverPublished(t *testing.T) {
	skipIfShort(t)
	group := testenv.NewGroup(testenv.DefaultGroup, 3)
	group.Retain = true
	c := newCluster(t, testenv.Options{Groups: []cloud.Group{group}})
	survivor, away := c.Leader(), c.Followers()
	c.put("/old/", 5, c.endpoint(survivor))
	for _, id := range away {
		c.Machine(id).PowerOff()
	}
	assumeStopped := "--assume-stopped=" + strings.Join(away, ",")
	c.awaitSource("the data of "+survivor, assumeStopped)
	c.wantText(c.refuses("--assume-stopped", "restore", "--yes"), away...)
	c.restore(assumeStopped)
	c.Wait(testenv.Settled(3), testenv.InState(away[0], cloud.Retained), testenv.InState(away[1], cloud.Retained))
	generation, published, checkWrites := c.Members().ClusterID, len(c.Cloud.Calls(cloud.Op("PutParameter"))), c.Write()

	// Together they are a quorum of the old cluster.
	for _, id := range away {
		c.Watcher.Ignore(id)
		c.Machine(id).PowerOn()
	}
	c.awaitReset(away...)
	c.Wait(testenv.Settled(3))
	checkWrites()
	if later := c.Cloud.Calls(cloud.Op("PutParameter"))[published:]; len(later) > 0 || c.Members().ClusterID != generation {
		t.Errorf("the old members disturbed the new cluster: %v", later)
	}
}
