//go:build long

package network_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/internal/report"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/network"
)

// healAfter is short enough to wait out, and long enough for the alarm to come first.
const healAfter = 40 * time.Second

var shortHealing = []string{"USHER_HEAL_AFTER=" + healAfter.String()}

func (c *cluster) isListed(instance string) bool {
	return slices.Contains(c.Endpoints(), "https://"+c.Machine(instance).Address.String()+":2379")
}

func (c *cluster) awaitHealth(instance string, want assess.Health) {
	c.tb.Helper()
	c.awaitStatus(fmt.Sprintf("that %s is %s", instance, want), func(s report.Status) bool {
		return slices.ContainsFunc(s.Instances, func(r report.Row) bool { return r.Instance == instance && r.Health == want })
	})
}

// wantLeftAlone fails if anything was unlisted, marked or removed since the steps were last forgotten.
func (c *cluster) wantLeftAlone() {
	c.tb.Helper()
	for _, step := range c.steps() {
		if kind, _, _ := strings.Cut(step, " "); slices.Contains([]plan.Kind{plan.Publish, plan.MarkUnhealthy, plan.Remove, plan.Abandon}, plan.Kind(kind)) {
			c.tb.Errorf("the function took the step %q", step)
		}
	}
}

func TestLongVoterCutFromItsPeersIsUnlistedAlarmedAndReplaced(t *testing.T) {
	testenv.Parallel(t)
	// Each version meets a cut both ways and a cut one way, and a cluster of each size.
	for _, tc := range []struct {
		version, name string
		fault         network.Fault
		size          int
	}{
		{"3.5.37", "both ways", network.CutFromPeers, 3},
		{"3.5.37", "deaf", network.DeafToPeers, 5},
		{"3.6.18", "both ways", network.CutFromPeers, 5},
		{"3.6.18", "mute", network.MuteToPeers, 3},
		{"3.7.5", "both ways", network.CutFromPeers, 5},
		{"3.7.5", "deaf", network.DeafToPeers, 3},
	} {
		t.Run(fmt.Sprintf("%s %s of %d", tc.version, tc.name, tc.size), func(t *testing.T) {
			t.Parallel()
			c := start(t, testenv.Options{Size: tc.size, Image: release(t, tc.version), Settings: shortHealing})
			check, cut := c.write(), c.Followers()[0]

			c.Must(c.Machine(cut).Link.Break(tc.fault))
			c.until("it is unlisted", func() bool { return !c.isListed(cut) })
			c.awaitStatus("the alarm", func(s report.Status) bool {
				return slices.ContainsFunc(s.Alarms, func(a explain.Alarm) bool { return a.Kind == plan.MemberUnwell && strings.Contains(a.Message, cut) })
			})
			c.Wait(testenv.InState(cut, cloud.Terminated))
			c.settle(tc.size)
			c.wantOrder("mark-unhealthy "+cut, "remove "+cut, "continue "+cut)
			check()
		})
	}
}

func TestLongVoterCutFromTheFunctionAloneIsLeftAlone(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Settings: shortHealing})
	hidden := c.Followers()[0]
	c.Must(c.Machine(hidden).Link.Break(network.CutFromFunction))
	c.awaitHealth(hidden, assess.Unseen)
	c.outlast(healAfter)
	c.wantLeftAlone()
}

func TestLongSlowClusterIsNotADeadOne(t *testing.T) {
	testenv.Parallel(t)
	image := release(t, "3.6.18")
	image.Flags = []string{"--heartbeat-interval=500", "--election-timeout=5000"}
	const delay = 50 * time.Millisecond
	c := start(t, testenv.Options{Size: 3, Image: image, Settings: shortHealing, Setup: func(e *testenv.Env) error {
		e.Network.SetDelay(delay)
		return nil
	}})
	// A lower bound, which no busy machine can break, shows that the delay is there.
	client, began := c.Client(), time.Now()
	c.Wait(func(ctx context.Context, _ *testenv.Env) error {
		_, err := client.Put(ctx, "slow", "")
		return err
	})
	if took := time.Since(began); took < 2*delay {
		t.Fatalf("a write took only %s", took)
	}

	// With no writer, the rare heartbeats are all that speaks for a member that the function cannot reach.
	hidden := c.Followers()[0]
	c.Must(c.Machine(hidden).Link.Break(network.CutFromFunction))
	c.outlast(healAfter)
	c.awaitHealth(hidden, assess.Unseen)
	c.Must(c.Machine(hidden).Link.Mend())

	check := c.write()
	c.awaitStatus("a healthy cluster", func(s report.Status) bool { return s.Condition == report.Healthy })
	c.outlast(healAfter / 2)
	c.wantLeftAlone()
	check()
}

func TestLongClosedPeerPortIsNamed(t *testing.T) {
	testenv.Parallel(t)
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := start(t, testenv.Options{Size: 3, Image: release(t, version)})
			closed := c.Followers()[0]
			names := func(command string) bool {
				out, _ := c.Env.Usher(command) // a finding is a failure
				out = strings.Join(strings.Fields(out), " ")
				return strings.Contains(out, closed+" serves, but") && strings.Count(out, "peer port 2380") == 1
			}

			// Open connections outlast a change to a security group, so it shows at the next restart.
			c.Must(c.Machine(closed).Link.Break(network.ClosedPort(2380)))
			c.Machine(closed).StopService()
			c.Machine(closed).StartService()
			c.awaitStatus("the port", func(s report.Status) bool { return strings.Contains(fmt.Sprint(s.Notes), "2380") })
			c.until("status and doctor name it", func() bool { return names("status") && names("doctor") })

			c.Must(c.Machine(closed).Link.Mend())
			c.awaitStatus("no note", func(s report.Status) bool { return len(s.Notes) == 0 && s.Condition == report.Healthy })
		})
	}
}
