//go:build long

package scenarios

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

var soak = flag.Duration("soak", 30*time.Second, "how long TestLongSoak churns the cluster")

// churn is what the soak does to a settled cluster of three to five voters. None costs the quorum.
var churn = []struct {
	name string
	do   func(c *cluster)
}{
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

func anyOf[T any](all []T) T { return all[rand.N(len(all))] }

func TestLongSoak(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Schedule: 5 * time.Second})
	c.Patience = 4 * time.Minute // under the hooks' heartbeat timeout, so no stuck hook ends by itself
	clients := startClients(c, 4)

	rounds, kills, changes, began := 0, 0, 0, time.Now()
	for ; time.Since(began) < *soak; rounds++ {
		before, action, disarm := c.memberIDs(), anyOf(churn), func() {}
		if rand.N(4) == 0 {
			disarm = c.Cloud.Intercept(anyOf([]cloud.Fault{c.KillBefore, c.KillAfter}), byFunction, cloud.Changing, cloud.Nth(1+rand.N(10)))
		}
		t.Logf("%s: %s, with %d voters", time.Since(began).Round(time.Second), action.name, len(before))
		action.do(c)
		group, _ := c.Cloud.Group(c.Group)
		c.Wait(testenv.Settled(group.Desired))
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

// missing counts those of some that are not among others.
func missing[T comparable](some, others []T) int {
	return len(slices.DeleteFunc(slices.Clone(some), func(one T) bool { return slices.Contains(others, one) }))
}
