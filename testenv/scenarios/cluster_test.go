package scenarios

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

// joinTimeout is short enough to wait out, and leaves room for a good join on a busy machine.
const joinTimeout = 15 * time.Second

// hitch is a delay after which the function must not trust what it saw before.
const hitch = time.Second

var (
	shortJoins = "USHER_JOIN_TIMEOUT=" + joinTimeout.String()
	byFunction = cloud.By(cloud.ByFunction)
	// steadyLeader keeps a busy machine from calling elections in a test that counts handovers.
	steadyLeader = machine.Image{Flags: []string{"--election-timeout=4000"}}
)

// cluster is an environment under a steady writer, whose writes are checked when the test ends.
type cluster struct {
	*testenv.T
	t *testing.T
	// from is the first line of the function's log that the test looks at.
	from int
	// members and since are what wantNoChange compares with.
	members testenv.Membership
	since   time.Time
}

// launch returns as soon as the first voter is published.
func launch(t *testing.T, o testenv.Options) *cluster {
	t.Helper()
	o.Namespaces = *namespaces
	o.Schedule = cmp.Or(o.Schedule, 2*time.Second)
	// A simulated power cut leaves the page cache whole, so fsync would only slow the other tests.
	o.Image.Flags = append(slices.Clip(o.Image.Flags), "--unsafe-no-fsync")
	c := &cluster{T: testenv.New(t, o), t: t}
	c.until("an endpoint is published", func() bool { return len(c.Endpoints()) > 0 })
	writer, err := c.StartWriter(context.Background(), 50*time.Millisecond)
	c.Must(err)
	t.Cleanup(func() {
		if t.Failed() {
			writer.Close()
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), c.Patience)
		defer cancel()
		if report, err := writer.Stop(ctx); err != nil || report.Lost > 0 {
			t.Errorf("%d of %d acknowledged writes were lost (error: %v)", report.Lost, report.Acknowledged, err)
		}
	})
	c.until("a write is acknowledged", func() bool { return writer.Report().Acknowledged > 0 })
	return c
}

// start returns a settled cluster. The steps that founded it are forgotten.
func start(t *testing.T, o testenv.Options) *cluster {
	t.Helper()
	c, size := launch(t, o), 0
	for _, g := range c.Cloud.Groups() {
		size += g.Desired
	}
	c.settle(size)
	c.forget()
	return c
}

// settle also waits for the function to end, so that its log is whole.
func (c *cluster) settle(size int) {
	c.t.Helper()
	c.Wait(testenv.Settled(size))
	c.Wait(testenv.Idle)
}

func (c *cluster) forget() {
	c.t.Helper()
	c.from = len(c.Function.Lines())
	c.Watcher.ResetCounts()
	c.members, c.since = c.Members(), time.Now()
}

func (c *cluster) instance(id string) cloud.Instance {
	i, _ := c.Cloud.Instance(id)
	return i
}

func (c *cluster) inService() (ids []string) {
	for _, i := range c.Cloud.Instances(cloud.InService) {
		ids = append(ids, i.ID)
	}
	return ids
}

func (c *cluster) newest() string {
	all := c.Cloud.Instances()
	return all[len(all)-1].ID
}

// memberID is zero for an instance that has no member.
func (c *cluster) memberID(instance string) uint64 {
	c.t.Helper()
	m, _ := c.Members().On(instance)
	return m.ID
}

func (c *cluster) memberIDs() (ids []uint64) {
	c.t.Helper()
	for _, m := range c.Members().Members {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids
}

func (c *cluster) wantMembers(want []uint64) {
	c.t.Helper()
	if got := c.memberIDs(); !slices.Equal(got, want) {
		c.t.Errorf("the members are %x, want %x", got, want)
	}
}

func (c *cluster) wantState(id string, want cloud.State) {
	c.t.Helper()
	if got := c.instance(id).State; got != want {
		c.t.Errorf("%s is in %s, want %s", id, got, want)
	}
}

// script is the path of a stand-in for etcd in testdata.
func script(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// heldImage is a machine whose etcd starts only after letStart.
func (c *cluster) heldImage() machine.Image { return machine.Image{Etcd: script(c.t, "etcd-held")} }

// addHeldLearner scales up by one instance, and returns it once it is a learner that has not started.
func (c *cluster) addHeldLearner() string {
	c.t.Helper()
	c.Rack.QueueImages(c.heldImage())
	d := c.Scale(len(c.inService()) + 1)[0]
	c.awaitStep("invite", d)
	return d
}

func (c *cluster) letStart(id string) {
	c.t.Helper()
	c.Must(os.WriteFile(filepath.Join(c.Machine(id).Dir, "go"), nil, 0o600))
}

// oneGroup is the default group with changes.
func oneGroup(size int, edit func(*cloud.Group)) []cloud.Group {
	g := testenv.NewGroup(testenv.DefaultGroup, size)
	edit(&g)
	return []cloud.Group{g}
}

// groupPerZone is three groups of one instance.
func groupPerZone() (groups []cloud.Group) {
	for _, zone := range []string{"a", "b", "c"} {
		g := testenv.NewGroup("etcd-"+zone, 1)
		g.Zones = []string{cloud.Region + zone}
		groups = append(groups, g)
	}
	return groups
}

// bothWays runs a test with a behaviour that AWS does not document, off and on.
func bothWays(t *testing.T, name string, test func(t *testing.T, on bool)) {
	testenv.Parallel(t)
	for label, on := range map[string]bool{name: true, "not " + name: false} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			test(t, on)
		})
	}
}
