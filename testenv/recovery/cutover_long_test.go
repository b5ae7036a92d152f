//go:build long

package recovery

import (
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

func TestLongAFounderThatHangsAfterTakingWritesIsNeverReplaced(t *testing.T) {
	const joinTimeout, lease = 10 * time.Second, 10 * time.Second
	c := newCluster(t, testenv.Options{Size: 2, Schedule: time.Second, Settings: []string{"USHER_JOIN_TIMEOUT=" + joinTimeout.String()}})
	c.put("/good/", 5, c.endpoint(c.Followers()[0]))
	good, old := c.save(), c.Members().ClusterID

	// From when the founder answers, the function dies before it can record anything.
	revive := c.Cloud.Intercept(c.KillBefore, recordWrites, func(cloud.Call) bool { return c.founder(old) != "" })
	c.Watcher.ExpectRestore()
	c.begin(cloud.ByOperator, "restore", "--yes", "--snapshot", good.Name)
	founder := c.awaitFounder(old)
	last := c.put("/acknowledged/", 20, c.endpoint(founder))
	restored := c.Members().ClusterID
	if !strings.Contains(string(c.fetch(recordFile)), plan.ID(restored).String()) {
		t.Errorf("cluster %x acknowledged writes before the record named it", restored)
	}

	c.Machine(founder).PowerOff()
	revive()
	c.outlast(lease + 2*joinTimeout)
	if second := c.founder(restored); second != "" {
		t.Fatalf("%s founded another cluster", second)
	}
	c.awaitAlarm(plan.QuorumLost)

	c.Machine(founder).PowerOn()
	c.Wait(testenv.Settled(2))
	c.wantKeys("/acknowledged/", 20)
	if next := c.put("/next/", 1); next <= last {
		t.Errorf("revision %d does not pass %d", next, last)
	}
}

func TestLongARollbackStopsDetachedVotersToo(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3})
	c.put("/good/", 5)
	good, old, detached := c.save(), c.Members().ClusterID, c.Followers()
	for _, id := range detached {
		c.Must(c.Cloud.Detach(id, true))
	}
	c.outlast(0)
	w := c.witness()

	c.restore("--snapshot", good.Name)
	restored := c.read("/good/").Header.ClusterId
	w.awaitWrite(restored)
	w.stop(old, restored)
	w.wantServed(restored)
	c.awaitReset(detached...)
}

func TestLongSilentDetachedVotersNeedAPersonsWordAndAreStoppedOnTheirReturn(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 3, Schedule: time.Second})
	survivor, away := c.Leader(), c.Followers()
	c.put("/key/", 5, c.endpoint(survivor))
	for _, id := range away {
		c.Machine(id).PowerOff()
	}
	for _, id := range away {
		c.Must(c.Cloud.Detach(id, true))
	}
	c.awaitAlarm(plan.QuorumLost)
	c.wantText(c.refuses("--assume-stopped", "restore", "--yes"), away...)
	c.wantText(c.refuses("--assume-stopped", "restore", "--yes", "--assume-stopped", away[0]), away[1])
	if len(c.setAside(survivor)) > 0 {
		t.Fatal("a refused restore stopped the survivor")
	}

	c.restore("--assume-stopped", strings.Join(away, ","))
	for _, id := range away {
		c.Watcher.Ignore(id)
		c.Machine(id).PowerOn()
	}
	c.awaitReset(away...)
	c.Wait(testenv.Settled(1))
	c.wantKeys("/key/", 5)
}

func TestLongAnOldDiskIsHeldUntilTheNewGenerationIsWhole(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 2, Schedule: time.Second})
	leaver := c.Followers()[0]
	c.put("/good/", 5, c.endpoint(leaver))
	good, old := c.save(), c.Members().ClusterID
	c.Rack.QueueImages(machine.NeverStarts)
	c.Must(c.Cloud.TerminateInGroup(leaver))

	c.Watcher.ExpectRestore()
	restore := c.begin(cloud.ByOperator, "restore", "--yes", "--snapshot", good.Name)
	c.awaitFounder(old)
	c.outlast(3 * time.Second)
	c.wantState(cloud.TerminatingWait, leaver)
	if !c.status().Restoring {
		t.Error("with one voter of two, the status says that the restore is over")
	}

	replacement := c.Machine(c.Cloud.Instances(cloud.PendingWait)[0].ID)
	replacement.SetImage(machine.Image{})
	replacement.Reboot(0)
	_, err := restore.wait()
	c.Must(err)
	c.Wait(testenv.Settled(2), testenv.InState(leaver, cloud.Terminated))
	c.wantKeys("/good/", 5)
}

func TestLongARestoreEndsThoughAnUnrelatedLaunchIsStuck(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Settings: []string{"USHER_JOIN_TIMEOUT=10m"}})
	c.put("/good/", 5)
	good := c.save()
	c.Rack.SetImage(machine.NeverStarts)
	c.Refresh(cloud.LaunchFirst)
	stuck := c.Cloud.Instances(cloud.PendingWait)[0].ID

	c.wantText(c.restore("--snapshot", good.Name), "Restored from "+good.Name)
	c.wantState(cloud.PendingWait, stuck)
	c.wantKeys("/good/", 5)
}
