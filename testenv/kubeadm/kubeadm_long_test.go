//go:build long

package kubeadm

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

var replacements = flag.Int("replacements", 0, "how many nodes TestLongNoJoinFails replaces")

func TestLongKubeadmFoundsHealsAndRefreshes(t *testing.T) {
	c := start(t, variant{failsFirstAttempt: true})
	c.settle("init and two joins at once")
	checkWrites := c.Write()

	dead := c.Followers()[0]
	c.Must(c.Cloud.Terminate(dead))
	c.Wait(testenv.InState(dead, cloud.Terminated))
	c.settle("a dead node")

	c.Watcher.ResetCounts()
	c.checkABrokenImageReleasesNoNode()

	old := c.Cloud.Instances(cloud.InService)
	c.Refresh(cloud.LaunchFirst)
	c.settle("a refresh")
	for _, i := range old {
		c.Wait(testenv.InState(i.ID, cloud.Terminated))
	}
	if fewest := c.Watcher.Counts().FewestVoters; fewest < size {
		t.Errorf("the cluster went down to %d voters", fewest)
	}
	checkWrites()
}

func (c *cluster) checkABrokenImageReleasesNoNode() {
	good := c.Cloud.Instances(cloud.InService)[0].ID
	c.Rack.QueueImages(c.image(c.Env, variant{brokenAPIServer: true}))
	c.Must(c.Cloud.TerminateInGroup(good))
	isReleased := testenv.InState(good, cloud.Terminated)
	c.Wait(either(isReleased, c.statusSays("waiting for the node to be ready")))
	if _, member := c.Members().On(good); !member {
		c.t.Fatalf("%s was removed for a node that has no API server", good)
	}
	broken := c.Cloud.Instances(cloud.PendingWait)[0].ID

	c.Must(c.Cloud.TerminateInGroup(broken))
	c.Wait(testenv.InState(broken, cloud.Terminated))
	c.settle("a broken image, and then a good one")
}

func either(a, b testenv.Condition) testenv.Condition {
	return func(ctx context.Context, e *testenv.Env) error {
		if a(ctx, e) == nil {
			return nil
		}
		return b(ctx, e)
	}
}

func (c *cluster) statusSays(words string) testenv.Condition {
	return func(context.Context, *testenv.Env) error {
		if status, _ := c.Env.Usher("status", "--json"); !strings.Contains(status, words) { // its exit code is the cluster's health
			return fmt.Errorf("the status does not say %q: %s", words, status)
		}
		return nil
	}
}

// A removal fails a join only if it comes just after the promotion, so it takes many replacements to see.
func TestLongNoJoinFails(t *testing.T) {
	if *replacements == 0 {
		t.Skip("give -replacements")
	}
	c := start(t, variant{})
	c.settle("init and two joins at once")
	before := c.failedJoins()
	for n := range *replacements {
		oldest := c.Cloud.Instances(cloud.InService)[0].ID
		c.Must(c.Cloud.TerminateInGroup(oldest))
		c.settle(fmt.Sprint("replacement ", n+1))
		c.Wait(testenv.InState(oldest, cloud.Terminated))
	}
	if failed := c.failedJoins() - before; failed > 0 {
		t.Errorf("%d joins failed in %d replacements", failed, *replacements)
	}
}
