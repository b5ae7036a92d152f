//go:build long

package scenarios

import (
	"context"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"etcd-usher/hooks/plan/assess"
	"etcd-usher/internal/report"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/network"
)

var soak = flag.Duration("soak", 30*time.Second, "how long TestLongSoak churns the cluster")

type action struct {
	name string
	do   func(c *cluster)
}

// churn is what the soak does to a settled cluster of three to five voters. None costs the quorum.
var churn = []action{
	{"scale", func(c *cluster) { c.Scale(3 + (len(c.inService())-3+1+rand.N(2))%3) }},
	{"terminate the leader", func(c *cluster) { c.Must(c.Cloud.TerminateInGroup(c.Leader())) }},
	{"terminate a follower", func(c *cluster) { c.Must(c.Cloud.TerminateInGroup(anyOf(c.Followers()))) }},
	{"power off", func(c *cluster) { c.Must(c.Cloud.Terminate(anyOf(c.inService()))) }},
	{"stop", func(c *cluster) { c.Must(c.Cloud.Stop(anyOf(c.inService()))) }},
	{"reboot", func(c *cluster) { c.Machine(anyOf(c.inService())).Reboot(rand.N(3 * time.Second)) }},
	{"refresh", func(c *cluster) {
		c.Refresh(anyOf([]cloud.Refresh{cloud.TerminateFirst, cloud.LaunchFirst, cloud.AllAtOnce}))
	}},
}

// networkChurn is added to that in namespaces.
var networkChurn = []action{
	{"partition", func(c *cluster) { c.breakLink(anyOf(c.inService()), anyOf(partitions), aWhile) }},
	{"partition the leader", func(c *cluster) { c.breakLink(c.Leader(), anyOf(partitions), aWhile) }},
	{"partition and terminate", func(c *cluster) {
		id := anyOf(c.inService())
		c.Must(c.Machine(id).Link.Break(anyOf(partitions)))
		c.Must(c.Cloud.TerminateInGroup(id))
	}},
	{"hide from the function", func(c *cluster) { c.breakLink(anyOf(c.inService()), network.CutFromFunction, aWhile) }},
	{"lose packets during a replacement", func(c *cluster) {
		c.breakLink(anyOf(c.inService()), network.Loss(1+rand.N(20)), func() {
			c.Must(c.Cloud.TerminateInGroup(anyOf(c.inService())))
			aWhile()
		})
	}},
	{"freeze", func(c *cluster) {
		m := c.Machine(anyOf(c.inService()))
		m.Freeze()
		aWhile()
		m.Thaw()
	}},
}

var partitions = []network.Fault{network.CutFromPeers, network.DeafToPeers, network.MuteToPeers}

// aWhile may end before an election does, or after the function has unlisted the member.
func aWhile() { time.Sleep(rand.N(25 * time.Second)) }

func (c *cluster) breakLink(instance string, fault network.Fault, during func()) {
	c.t.Helper()
	link := c.Machine(instance).Link
	c.Must(link.Break(fault))
	during()
	c.Must(link.Mend())
}

func anyOf[T any](all []T) T { return all[rand.N(len(all))] }

func TestLongSoak(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Schedule: 5 * time.Second})
	c.Patience = 4 * time.Minute // under the hooks' heartbeat timeout, so no stuck hook ends by itself
	clients := startClients(c, 4)

	actions := churn
	if *namespaces {
		actions = slices.Concat(churn, networkChurn)
	}

	rounds, kills, changes, began := 0, 0, 0, time.Now()
	for ; time.Since(began) < *soak; rounds++ {
		before, action, disarm := c.memberIDs(), anyOf(actions), func() {}
		if rand.N(4) == 0 {
			disarm = c.Cloud.Intercept(anyOf([]cloud.Fault{c.KillBefore, c.KillAfter}), byFunction, cloud.Changing, cloud.Nth(1+rand.N(10)))
		}
		t.Logf("%s: %s, with %d voters", time.Since(began).Round(time.Second), action.name, len(before))
		action.do(c)
		group, _ := c.Cloud.Group(c.Group)
		c.settleOrReplaceFlapping(group.Desired)
		disarm()
		c.Must(c.Watcher.Err())
		after := c.memberIDs()
		changes += missing(before, after) + missing(after, before)
	}
	for _, p := range c.Function.Processes() {
		if !p.Alive() {
			kills++
		}
	}
	c.wantSteps(0, "abandon", "mark-unhealthy", "found")

	history, unknown := clients.stop()
	checking := time.Now()
	c.Must(checkHistory(history))
	t.Logf("%d rounds, %d function kills, %d membership changes (voters that joined or left), %d operations (%d with no known outcome) checked in %s",
		rounds, kills, changes, len(history), unknown, time.Since(checking).Round(time.Millisecond))
}

// settleOrReplaceFlapping does not wait out the minutes for which a voter that chance has struck three times stays unlisted.
func (c *cluster) settleOrReplaceFlapping(size int) {
	c.t.Helper()
	var asked time.Time
	c.Wait(func(ctx context.Context, e *testenv.Env) error {
		unsettled := testenv.Settled(size)(ctx, e)
		if unsettled == nil || time.Since(asked) < 10*time.Second {
			return unsettled
		}
		asked = time.Now()
		var status report.Status
		if result, err := c.Invoke([]byte(`{"usher":"status"}`)); err == nil && json.Unmarshal(result.Payload, &status) == nil {
			for _, row := range status.Instances {
				if row.Health == assess.Flapping && row.Lifecycle == string(cloud.InService) {
					c.Must(c.Cloud.TerminateInGroup(row.Instance))
				}
			}
		}
		return unsettled
	})
}

// missing counts those of some that are not among others.
func missing[T comparable](some, others []T) int {
	return len(slices.DeleteFunc(slices.Clone(some), func(one T) bool { return slices.Contains(others, one) }))
}
