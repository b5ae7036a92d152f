package recovery

import (
	"regexp"
	"testing"
	"time"

	"etcd-usher/testenv"
)

func TestARollbackToADamagedSnapshotStopsNothing(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 1})
	c.put("/key/", 5)
	good := c.save()
	damaged := releasedName(time.Now(), c.putMarker())
	c.store(snapshotFile(damaged), c.damaged(c.backup(), zeroPage))
	wantUntouched, checkWrites := c.noteMembers(), c.Write()

	refusal := c.refuses("the rehearsal failed", "restore", "--yes", "--snapshot", damaged)
	wantUntouched()
	checkWrites()
	c.wantText(refusal, "nothing was changed")
	if !regexp.MustCompile(`(?i)\bpage`).MatchString(refusal) {
		t.Errorf("the refusal does not give the cause: %s", refusal)
	}
	if c.listed(damaged).Problem == "" {
		t.Error("the list does not say that it failed")
	}

	c.lose(c.Leader())
	c.awaitSource("snapshot " + good.Name)
}

func TestTheUndoHoldsEveryWriteThatARollbackReplaced(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 2})
	c.put("/good/", 5, c.endpoint(c.Followers()[0]))
	good, old, w := c.save(), c.Members().ClusterID, c.witness()

	undo := c.rollBack(good.Name)
	restored := c.Members().ClusterID
	w.awaitWrite(restored)
	w.stop(old, restored)
	w.wantServed(restored)
	w.wantSaved(old, undo)
}

func TestWhatWasRolledBackDoesNotReturnWhenAllIsLost(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 1})
	c.put("/good/", 5)
	good := c.save()
	c.put("/regretted/", 5)
	c.restore("--snapshot", good.Name)
	last := c.put("/unsaved/", 5)

	c.lose(c.Leader())
	c.awaitSource("Source: snapshot")
	c.restore()
	c.Wait(testenv.Settled(1))
	c.wantKeys("/good/", 5)
	if revision := c.wantKeys("/regretted/", 0); revision <= last {
		t.Errorf("revision %d does not pass %d", revision, last)
	}
}

func TestASnapshotInAnotherBucketIsNotTakenForOurOwn(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 1})
	c.put("/key/", 5)
	namesake, wantUntouched := c.save(), c.noteMembers()
	c.refuses("other-bucket", "restore", "--yes", "--snapshot", "s3://other-bucket/"+*c.key(snapshotFile(namesake.Name)))
	wantUntouched()
}
