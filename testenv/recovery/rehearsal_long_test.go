//go:build long

package recovery

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/tools"
)

func TestLongARehearsalLeavesAHealthyClusterAlone(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 2})
	follower := c.endpoint(c.Followers()[0])
	c.put("/first/", 5, follower)
	older := c.save()
	c.put("/second/", 5, follower)
	freshest := c.save()
	wantUntouched, checkWrites := c.noteMembers(), c.Write()

	c.wantText(c.Usher("restore", "--rehearse"), "The rehearsal passed", freshest.Name)
	c.wantText(c.Usher("restore", "--rehearse", "--snapshot", older.Name), "The rehearsal passed", older.Name)
	c.outlast(0)
	wantUntouched()
	checkWrites()
}

func TestLongARollbackToASnapshotOfANewerEtcdStopsNothing(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Etcd: tools.Path(t, "bin/etcd-3.6.18")})
	newer := anotherCluster(t, testenv.Options{Size: 1, Etcd: tools.Path(t, "bin/etcd-3.7.5")})
	newer.Wait(func(ctx context.Context, e *testenv.Env) error {
		status, err := e.Status(ctx, e.Cloud.Instances()[0])
		if err == nil && !strings.HasPrefix(status.StorageVersion, "3.7") {
			err = errors.New("etcd has not yet marked its database as 3.7's")
		}
		return err
	})
	name := releasedName(time.Now().Truncate(time.Second), newer.put("/newer/", 5))
	c.store(snapshotFile(name), newer.backup())
	wantUntouched, checkWrites := c.noteMembers(), c.Write()

	refusal := c.refuses("the rehearsal failed", "restore", "--yes", "--snapshot", name)
	wantUntouched()
	checkWrites()
	c.wantText(refusal, "3.7", "nothing was changed")
}

func TestLongARollbackWithTooOldAnEtcdutlStopsNothing(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Setup: func(e *testenv.Env) error {
		old, err := filepath.Abs("testdata/etcdutl-3.5.9")
		return errors.Join(err, os.Remove(e.Program("etcdutl")), os.Symlink(old, e.Program("etcdutl")))
	}})
	c.put("/key/", 5)
	snap, wantUntouched, checkWrites := c.save(), c.noteMembers(), c.Write()
	c.refuses("3.5.10", "restore", "--yes", "--snapshot", snap.Name)
	wantUntouched()
	checkWrites()
}

func TestLongACommandThatDiesDuringTheRehearsalHasOrderedNothing(t *testing.T) {
	c := newCluster(t, testenv.Options{Size: 1, Schedule: time.Second})
	c.put("/good/", 5)
	good := c.save()
	c.put("/regretted/", 5)
	wantUntouched := c.noteMembers()
	downloading, release := c.hold(downloads)
	restore := c.begin(cloud.ByOperator, "restore", "--yes", "--snapshot", good.Name)
	c.Wait(downloading)
	restore.kill()
	if _, err := restore.wait(); err == nil {
		t.Fatal("the command ended before its download did")
	}
	release()
	c.Wait(testenv.Called(1, downloads))
	c.outlast(5 * time.Second)
	wantUntouched()
	if c.status().Restoring {
		t.Fatal("a restore is under way")
	}

	c.restore("--snapshot", good.Name)
	c.wantKeys("/good/", 5)
	c.wantKeys("/regretted/", 0)
}

func TestLongARestoreGoesOnAfterTheRehearsingInstanceFails(t *testing.T) {
	for _, fault := range []string{"reboots", "dies"} {
		t.Run(fault, func(t *testing.T) {
			c := newCluster(t, testenv.Options{Size: 3})
			survivor := c.Leader()
			c.put("/key/", 10, c.endpoint(survivor))
			c.lose(c.Followers()...)
			c.awaitSource("the data of " + survivor)

			c.Cloud.Intercept(cloud.Before(func(cloud.Call) {
				switch id := c.rehearser(); {
				case id == "":
					t.Error("no instance has scratch space")
				case fault == "reboots":
					c.Machine(id).Reboot(0)
				default:
					if err := c.Cloud.Terminate(id); err != nil {
						t.Error(err)
					}
				}
			}), downloads, cloud.First(1))
			c.restore()
			c.Wait(testenv.Settled(3), testenv.Called(2, downloads))
			c.wantKeys("/key/", 10)
		})
	}
}

// rehearser returns the instance that has made itself scratch space, or nothing.
func (c cluster) rehearser() string {
	scratch := func(e fs.DirEntry) bool { return e.IsDir() && e.Name() != "set-aside" && e.Name() != "tls" }
	for _, i := range c.Cloud.Instances(cloud.InService, cloud.PendingWait) {
		if entries, _ := os.ReadDir(filepath.Join(c.Machine(i.ID).DataDir, "usher")); slices.ContainsFunc(entries, scratch) {
			return i.ID
		}
	}
	return ""
}
