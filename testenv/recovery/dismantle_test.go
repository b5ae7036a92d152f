package recovery

import (
	"slices"
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
)

func TestAFileDatedNextYearIsReportedAndIsNoLastSnapshot(t *testing.T) {
	skipIfShort(t)
	c := newCluster(t, testenv.Options{Size: 1})
	last := c.Leader()
	c.put("/key/", 5)
	junk := releasedName(time.Now().AddDate(1, 0, 0), 1000)
	c.store(snapshotFile(junk), nil)
	c.wantText(strings.Join(c.status().Notes, "\n"), junk)

	c.Watcher.ExpectDismantle()
	c.Usher("dismantle", "--confirm", c.Cluster)
	c.Scale(0)
	c.awaitTerminated(last)
	saved := c.highest(slices.DeleteFunc(c.snapshots(), func(s plan.Snapshot) bool { return s.Name == junk }))
	if keys := c.keysIn(saved.Name); len(keys) != 5 {
		t.Errorf("the last snapshot holds %v", keys)
	}
}
