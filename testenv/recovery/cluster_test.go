package recovery

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

type cluster struct {
	*testenv.T
	t *testing.T
}

// newCluster begins a parallel test with a settled cluster.
func newCluster(t *testing.T, o testenv.Options) cluster {
	t.Helper()
	t.Parallel()
	return anotherCluster(t, o)
}

// anotherCluster has no scheduled snapshots, so that a test knows each one there is.
func anotherCluster(t *testing.T, o testenv.Options) cluster {
	t.Helper()
	o.Settings = append([]string{"USHER_SNAPSHOT_EVERY=0", "USHER_JOIN_TIMEOUT=60s"}, o.Settings...)
	return cluster{testenv.NewCluster(t, o), t}
}

// put writes n keys under a prefix and returns the last revision.
func (c cluster) put(prefix string, n int, endpoints ...string) (revision int64) {
	c.t.Helper()
	return c.putValue(prefix, n, "value", endpoints...)
}

func (c cluster) putValue(prefix string, n int, value string, endpoints ...string) (revision int64) {
	c.t.Helper()
	client := c.Client(endpoints...)
	for i := range n {
		c.Wait(func(ctx context.Context, _ *testenv.Env) error {
			ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			out, err := client.Put(ctx, fmt.Sprint(prefix, i), value)
			if err == nil {
				revision = out.Header.Revision
			}
			return err
		})
	}
	return revision
}

// read is linearizable, so the member that answers has applied every earlier write.
func (c cluster) read(prefix string, endpoints ...string) (out *clientv3.GetResponse) {
	c.t.Helper()
	client := c.Client(endpoints...)
	defer client.Close()
	c.Wait(func(ctx context.Context, _ *testenv.Env) (err error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		out, err = client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		return err
	})
	return out
}

func (c cluster) wantKeys(prefix string, n int64) (revision int64) {
	c.t.Helper()
	out := c.read(prefix)
	if out.Count != n {
		c.t.Errorf("%d keys under %s, want %d", out.Count, prefix, n)
	}
	return out.Header.Revision
}

func (c cluster) endpoint(id string) string {
	return "https://" + c.Machine(id).Address.String() + ":2379"
}

// serving returns the ids of the instances in service.
func (c cluster) serving() (ids []string) {
	for _, i := range c.Cloud.Instances(cloud.InService) {
		ids = append(ids, i.ID)
	}
	return ids
}

// lose cuts the power of all at once, before AWS learns of any, so that none is removed in good order.
func (c cluster) lose(ids ...string) {
	for _, id := range ids {
		c.Machine(id).PowerOff()
	}
	for _, id := range ids {
		c.Must(c.Cloud.Terminate(id))
	}
}

func (c cluster) awaitTerminated(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		c.Wait(testenv.InState(id, cloud.Terminated))
	}
}

func (c cluster) wantState(state cloud.State, ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		c.Must(testenv.InState(id, state)(c.t.Context(), c.Env))
	}
}

// outlast waits until the function looks at the group at least d from now.
// A test that wants nothing to happen gives it that chance to do harm.
func (c cluster) outlast(d time.Duration) {
	c.t.Helper()
	end := time.Now().Add(d)
	c.Wait(testenv.Called(1, cloud.By(cloud.ByFunction), cloud.Op("DescribeAutoScalingGroups"), func(call cloud.Call) bool { return call.Time.After(end) }))
}

// setAside lists the databases that resets have left on an instance's disk.
func (c cluster) setAside(id string) []string {
	kept, _ := filepath.Glob(filepath.Join(c.Machine(id).DataDir, "usher", "set-aside", "*", "member", "snap", "db"))
	return kept
}

func (c cluster) awaitReset(ids ...string) {
	c.t.Helper()
	c.Wait(func(context.Context, *testenv.Env) error {
		if n := slices.IndexFunc(ids, func(id string) bool { return len(c.setAside(id)) == 0 }); n >= 0 {
			return errors.New(ids[n] + " still runs the old generation")
		}
		return nil
	})
}

// noteMembers returns a check that ends the test if any member of now has since been stopped or replaced.
func (c cluster) noteMembers() (wantUntouched func()) {
	c.t.Helper()
	before, resets := c.Members(), map[string]int{}
	for _, m := range before.Members {
		resets[m.Instance] = len(c.setAside(m.Instance))
	}
	return func() {
		c.t.Helper()
		for id, earlier := range resets {
			if len(c.setAside(id)) != earlier {
				c.t.Fatalf("%s was stopped and its data set aside", id)
			}
		}
		if now := c.Members(); now.ClusterID != before.ClusterID || !slices.Equal(now.Members, before.Members) {
			c.t.Fatalf("the cluster was %+v and is %+v", before, now)
		}
	}
}

// founder returns an instance whose etcd answers for another cluster than old, or nothing.
func (c cluster) founder(old uint64) string {
	for _, i := range c.Cloud.Instances(cloud.InService, cloud.PendingWait) {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		status, err := c.Status(ctx, i)
		if cancel(); err == nil && status.Header.ClusterId != old {
			return i.ID
		}
	}
	return ""
}

func (c cluster) awaitFounder(old uint64) (id string) {
	c.t.Helper()
	c.Wait(func(context.Context, *testenv.Env) error {
		if id = c.founder(old); id == "" {
			return errors.New("no new generation answers")
		}
		return nil
	})
	return id
}

// raise activates one of etcd's alarms in the name of an instance's member.
func (c cluster) raise(alarm pb.AlarmType, id string) {
	c.t.Helper()
	member, _ := c.Members().On(id)
	etcd := pb.NewMaintenanceClient(c.Client().ActiveConnection())
	c.Wait(func(ctx context.Context, _ *testenv.Env) error {
		_, err := etcd.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: member.ID, Alarm: alarm})
		return err
	})
}
