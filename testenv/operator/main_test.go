// Package operator tests what a person does with a cluster, against real etcd:
// the commands, TLS and auth, adoption, and nodes that join by themselves.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"etcd-usher/internal/report"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestMain(m *testing.M) {
	testenv.Dispatch()
	os.Exit(m.Run())
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// statusSays holds once the function's status contains every part.
func statusSays(parts ...string) testenv.Condition {
	return func(_ context.Context, e *testenv.Env) error {
		answer, err := e.Invoke(must(json.Marshal(report.Request{Command: report.AskStatus})))
		if err != nil {
			return err
		}
		return contains(string(answer.Payload), parts...)
	}
}

func machineSays(id string, parts ...string) testenv.Condition {
	return func(_ context.Context, e *testenv.Env) error { return contains(e.Machine(id).Log(), parts...) }
}

func contains(text string, parts ...string) error {
	if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		return fmt.Errorf("%q is not all in: %.3000s", parts, text)
	}
	return nil
}

// runsAgain holds once the function has read the groups several more times.
func runsAgain(c *testenv.T) testenv.Condition {
	reads := []cloud.Matcher{cloud.By(cloud.ByFunction), cloud.Op("DescribeAutoScalingGroups")}
	c.Function.InvokeAsync(c.Function.ScheduledEvent())
	c.Function.InvokeAsync(c.Function.ScheduledEvent())
	return testenv.Called(len(c.Cloud.Calls(reads...))+3, reads...)
}

// spareAddress is in the environment's own subnet, beyond any instance of these tests.
func spareAddress(e *testenv.Env) netip.Addr {
	a := e.Rack.Subnet().Addr().As4()
	a[3] = 254
	return netip.AddrFrom4(a)
}

func first(c *testenv.T) cloud.Instance { return c.Cloud.Instances()[0] }

func replace(c *testenv.T, id string, size int) {
	c.Must(c.Cloud.TerminateInGroup(id))
	c.Wait(testenv.InState(id, cloud.Terminated), testenv.Settled(size))
}

// replaceAll is a launch-first instance refresh of three members.
func replaceAll(t *testing.T, c *testenv.T) {
	t.Helper()
	old := c.Cloud.Instances(cloud.InService)
	c.Watcher.ResetCounts()
	c.Refresh(cloud.LaunchFirst)
	for _, i := range old {
		c.Wait(testenv.InState(i.ID, cloud.Terminated))
	}
	c.Wait(testenv.Settled(3))
	if fewest := c.Watcher.Counts().FewestVoters; fewest < 3 {
		t.Errorf("the refresh went down to %d voters", fewest)
	}
}

// checkNoSecrets searches every log for the given secrets, for keys and for presigned URLs.
func checkNoSecrets(c *testenv.T, secrets ...string) {
	status, _ := c.Env.Usher("status", "--json") // its exit code is the cluster's health
	var err error
	for line := range strings.Lines(c.Logs() + status) {
		for _, secret := range append(secrets, "PRIVATE KEY", "X-Amz-Signature") {
			if strings.Contains(line, secret) {
				err = errors.Join(err, fmt.Errorf("%q is logged: %s", secret, line))
			}
		}
	}
	c.Must(err)
}
