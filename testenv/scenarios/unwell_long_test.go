//go:build long

package scenarios

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/report"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

const shortHeal = "USHER_HEAL_AFTER=20s"

// launchFirst is the templates' policy. Under it an unhealthy instance stays until its replacement is in service.
func launchFirst(size int) []cloud.Group {
	return oneGroup(size, func(g *cloud.Group) { g.Maintenance = &cloud.Percentages{MinHealthy: 100, MaxHealthy: 200} })
}

// snapshotsOften has etcd write a raft snapshot every few seconds under the steady writer.
var snapshotsOften = machine.Image{Flags: []string{"--snapshot-count=40", "--election-timeout=4000"}}

// stickApply stops a real etcd's apply loop and leaves its raft loop running, as a disk that hangs does.
// The loop writes each raft snapshot itself, and a pipe that nobody reads is in the place of the next one.
func (c *cluster) stickApply(id string) {
	c.t.Helper()
	endpoint := plan.URL("https", c.instance(id).Address, 2379)
	status, err := c.Client(endpoint).Status(c.t.Context(), endpoint)
	c.Must(err)
	for index := status.RaftIndex + 5; index < status.RaftIndex+400; index++ {
		name := fmt.Sprintf("%016x-%016x.snap", status.RaftTerm, index)
		_ = syscall.Mkfifo(filepath.Join(c.Machine(id).DataDir, "member", "snap", name), 0o600) // etcd may have got there first
	}
}

func (c *cluster) awaitUnlisted(id string) {
	c.t.Helper()
	c.until(id+" is unlisted", func() bool {
		return !slices.ContainsFunc(c.Endpoints(), func(url string) bool { return strings.Contains(url, c.instance(id).Address.String()+":") })
	})
}

func (c *cluster) awaitReplaced(id string) {
	c.t.Helper()
	c.awaitStep("remove", id)
	c.Wait(testenv.Settled(3))
	c.wantSteps(1, "remove")
}

func TestLongFollowerWhoseApplyIsStuckIsReplaced(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Groups: launchFirst(3), Image: snapshotsOften, Settings: []string{shortHeal}})
	stuck := c.Followers()[0]
	c.stickApply(stuck)

	c.awaitAlarm(plan.MemberUnwell, stuck, "stuck")
	c.awaitUnlisted(stuck)
	c.awaitReplaced(stuck)
}

func TestLongStuckLeaderHandsOverAndNoJoinerIsGivenUp(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Image: snapshotsOften})
	stuck := c.Leader()
	c.stickApply(stuck)
	c.awaitAlarm(plan.MemberUnwell, stuck, "it leads")
	c.Must(c.Cloud.TerminateInGroup(stuck))

	c.awaitReplaced(stuck)
	c.wantOrder("hand-over "+stuck, "remove "+stuck)
	c.wantSteps(0, "abandon")
}

func TestLongVoterThatIsMostlyDownIsReplaced(t *testing.T) {
	testenv.Parallel(t)
	// No one outage reaches HealAfter.
	const down, up = 15 * time.Second, 5 * time.Second
	c := start(t, testenv.Options{Groups: launchFirst(3), Settings: []string{"USHER_HEAL_AFTER=60s"}})
	flapping := c.Followers()[0]
	for range 10 {
		c.Machine(flapping).Freeze()
		if time.Sleep(down); len(c.steps("remove")) > 0 {
			break
		}
		c.Machine(flapping).Thaw()
		time.Sleep(up)
	}

	c.awaitReplaced(flapping)
	c.wantOrder("mark-unhealthy "+flapping, "remove "+flapping)
}

// noMetrics leaves the client port to gRPC alone, as k3s and RKE2 do.
var noMetrics = machine.Image{Flags: []string{"--listen-client-http-urls=https://{address}:2382"}}

func TestLongVoterThatHangsIsReplacedWithoutMetrics(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Groups: launchFirst(3), Image: noMetrics, Settings: []string{shortHeal}})
	hung := c.Followers()[0]
	c.Machine(hung).Freeze()

	c.awaitReason(hung, "metrics cannot be read")
	c.awaitUnlisted(hung)
	c.awaitReplaced(hung)
}

func TestLongHeldVoterThatMissesTwoProbesIsStillHeld(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Image: noMetrics})
	held := c.Followers()[0]
	c.Rack.QueueImages(machine.NeverStarts)
	c.Must(c.Cloud.TerminateInGroup(held))
	c.awaitReason(held, "held until its replacement")

	c.Machine(held).Freeze()
	c.awaitStatus(held+" not serving", func(s report.Status) bool { return s.HealthyVoters == 2 })
	c.runAgain()
	c.Machine(held).Thaw()
	c.awaitStatus(held+" serving", func(s report.Status) bool { return s.HealthyVoters == 3 })
	c.runAgain()
	c.wantNoChange()
}

func TestLongHandOverThatIsRefusedForGoodBacksOffAndIsAnAlarm(t *testing.T) {
	testenv.Parallel(t)
	c, network := startBehindProxy(t, testenv.Options{Size: 3, Image: steadyLeader})
	var tries atomic.Int64
	network.set(func(instance, operation string, proceed func() bool) error {
		if operation == "MoveLeader" {
			tries.Add(1)
			return errCut
		}
		return passAll(instance, operation, proceed)
	})
	leader := c.Leader()
	c.Must(c.Cloud.TerminateInGroup(leader))

	c.awaitAlarm(plan.StepFailing, "hand-over "+leader)
	c.awaitReason(leader, "hand-over: ")
	// Without a backoff there would be hundreds by the time of the alarm.
	if n := tries.Load(); n > 40 {
		t.Errorf("the handover was tried %d times", n)
	}
	network.set(passAll)
	c.settle(3)
}
