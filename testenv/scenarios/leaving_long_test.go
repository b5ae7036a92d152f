//go:build long

package scenarios

import (
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func (c *cluster) failLaunches(reason string) {
	c.Cloud.Set(func(b *cloud.Behaviour) { b.LaunchError = reason })
}

const noCapacity = "We currently do not have sufficient capacity."

func TestLongSpotInterruptionWithTimeToSpareIsMakeBeforeBreak(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Groups: oneGroup(3, func(g *cloud.Group) { g.Spot = true })})
	a := c.Leader()
	c.Must(c.Cloud.InterruptSpot(a, 2*time.Minute))

	c.settle(3)
	c.wantOrder("promote "+c.newest(), "remove "+a, "continue "+a)
}

func TestLongSpotInstanceKilledBeforeItsReplacementComesIsReaped(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Groups: oneGroup(3, func(g *cloud.Group) { g.Spot = true })})
	a := c.Leader()
	c.failLaunches(noCapacity)
	c.Must(c.Cloud.InterruptSpot(a, 3*time.Second))
	c.Wait(testenv.InState(a, cloud.Terminated), testenv.Voters(2))
	c.awaitAlarm(plan.NoSpareVoter)

	c.failLaunches("")
	c.settle(3)
	c.wantOrder("remove "+a, "promote "+c.newest())
}

func TestLongVoterInStandbyStaysAMember(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3})
	b, voters := c.Followers()[0], c.memberIDs()
	c.Must(c.Cloud.EnterStandby(b, true))
	c.Machine(b).StopService()
	c.awaitReason(b, "neither we nor its peers reach its etcd")
	c.runAgain()

	c.Machine(b).StartService()
	c.Must(c.Cloud.ExitStandby(b))
	c.settle(3)
	c.wantNoChange()
	c.wantMembers(voters)
}

func TestLongDetachedVoterStaysUntilItIsGone(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3})
	b := c.Followers()[0]
	c.Must(c.Cloud.Detach(b, false))
	c.Wait(testenv.InService(3), testenv.Voters(4))
	c.runAgain()
	c.wantSteps(0, "remove")

	c.Must(c.Cloud.Terminate(b))
	c.settle(3)
	c.wantOrder("remove " + b)
}

func TestLongRetainedVoterIsReportedAndStaysAMemberUntilReleased(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Settings: []string{"USHER_LAUNCH_WAIT=2s"}, Groups: oneGroup(3, func(g *cloud.Group) {
		g.Retain, g.Hooks[1].HeartbeatTimeout, g.Hooks[1].GlobalTimeout = true, 10*time.Second, 20*time.Second
	})})
	b := c.Followers()[0]
	c.failLaunches(noCapacity) // so it is held until its hook reaches the limit
	c.Must(c.Cloud.TerminateInGroup(b))
	c.awaitAlarm(plan.HookNearLimit, b)
	c.awaitAlarm(plan.InstanceRetained, b)
	c.wantNoChange()

	c.failLaunches("")
	c.Wait(testenv.InService(3), testenv.Voters(4))
	c.Must(c.Cloud.TerminateInGroup(b))
	c.settle(3)
	c.wantOrder("remove "+b, "continue "+b)
}

func TestLongVoterThatWillNotBeRetainedIsRemovedBeforeItsHookEnds(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Groups: oneGroup(3, func(g *cloud.Group) {
		g.Hooks[1].HeartbeatTimeout, g.Hooks[1].GlobalTimeout = 12*time.Second, 24*time.Second
	})})
	b := c.Followers()[0]
	c.failLaunches(noCapacity)
	c.Must(c.Cloud.TerminateInGroup(b))
	c.awaitReason(b, "held until its replacement is a voter")

	c.awaitStep("continue", b)
	c.wantOrder("remove "+b, "continue "+b)
	c.Wait(testenv.Voters(2))
}

func TestLongVoterWaitsForItsNodeToDrain(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Settings: []string{"USHER_DRAIN_WAIT=1h"}})
	b := c.Followers()[0]
	c.Must(c.Cloud.TerminateInGroup(b))
	c.awaitReason(b, "waiting for the node to drain")
	c.runAgain()
	c.wantSteps(0, "remove")

	c.Must(c.Cloud.Tag(b, plan.DrainedTag, "true"))
	c.settle(3)
}

func TestLongOnlyOurOwnHookIsCompleted(t *testing.T) {
	bothWays(t, "after the other", func(t *testing.T, inTurn bool) {
		const drain = "drain-the-node"
		c := start(t, testenv.Options{Behaviour: cloud.Behaviour{HooksInTurn: inTurn}, Groups: oneGroup(3, func(g *cloud.Group) {
			g.Hooks = append([]cloud.Hook{{Name: drain, Transition: cloud.Terminating}}, g.Hooks...)
		})})
		leaver := c.Followers()[0]
		c.Must(c.Cloud.TerminateInGroup(leaver))
		if inTurn {
			c.Wait(testenv.InState(c.newest(), cloud.InService))
		} else {
			c.awaitStep("continue", leaver)
		}
		c.runAgain()
		c.wantState(leaver, cloud.TerminatingWait)

		c.Must(c.Cloud.Complete(leaver, drain, cloud.Continue))
		c.settle(3)
		c.wantOrder("remove "+leaver, "continue "+leaver)
		if calls := c.Cloud.Calls(onHook(drain)); len(calls) > 0 {
			t.Errorf("the function touched the other hook: %v", calls)
		}
	})
}

func TestLongEveryVoterIsHeldWhenTheGroupIsDeletedWithoutDismantling(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3})
	voters := c.inService()
	c.Must(c.Cloud.DeleteGroup(c.Group, true))
	c.awaitAlarm(plan.LastVoterHeld, "every voter is held")
	c.outlast(5 * time.Second) // until then etcd might refuse a removal anyway

	for _, id := range voters {
		c.awaitReason(id, "usher dismantle")
		c.wantState(id, cloud.TerminatingWait)
	}
	c.wantNoChange()
}
