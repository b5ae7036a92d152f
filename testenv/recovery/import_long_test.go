//go:build long

package recovery

import (
	"encoding/json"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestLongAFileOfAnyNameIsImportedAndRestored(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1})
	revision := c.put("/good/", 5)
	file := c.onDisk("backup.db", c.backup())
	c.put("/regretted/", 5)

	snap := c.importFile(file)
	if !snap.Checked || snap.Revision != revision || snap.Source != plan.Imported {
		t.Errorf("a backup of revision %d was imported as %+v", revision, snap)
	}
	c.restore("--snapshot", snap.Name)
	c.wantKeys("/good/", 5)
	c.wantKeys("/regretted/", 0)
}

func TestLongAnImportClonesAClusterIntoAnEmptyEnvironment(t *testing.T) {
	original := newCluster(t, testenv.Options{Size: 1})
	original.put("/key/", 5)
	file := original.onDisk("a copy of production", original.fetch(snapshotFile(original.save().Name)))

	clone := cluster{testenv.New(t, testenv.Options{}), t}
	snap := clone.importFile(file)
	clone.Scale(2)
	clone.awaitSource("snapshot "+snap.Name, "--snapshot", snap.Name)
	clone.restore("--snapshot", snap.Name)
	clone.Wait(testenv.Settled(2))
	clone.wantKeys("/key/", 5)
	if id := clone.Members().ClusterID; id == original.Members().ClusterID {
		t.Errorf("both clusters have the id %x", id)
	}
}

func TestLongASnapshotOfTheFirstReleaseStillListsAndRestores(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1})
	revision := c.put("/key/", 5)
	name := releasedName(time.Now(), revision)
	c.store(snapshotFile(name), c.backup())
	if snap := c.listed(name); snap.Checked || snap.Revision != revision {
		t.Errorf("it is listed as %+v", snap)
	}

	c.lose(c.Leader())
	c.awaitSource("snapshot " + name)
	c.restore()
	c.wantKeys("/key/", 5)
}

// importFile runs as an administrator, since the command uses its caller's own rights to the bucket.
func (c cluster) importFile(path string) (snap plan.Snapshot) {
	c.t.Helper()
	out, err := c.begin(cloud.ByAdmin, "snapshot", "import", path, "--json").wait()
	c.Must(err)
	c.Must(json.Unmarshal([]byte(out), &snap))
	return snap
}
