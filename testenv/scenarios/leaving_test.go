package scenarios

import (
	"strconv"
	"strings"
	"testing"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestLeaderHandsOverOnceToAVoterThatStays(t *testing.T) {
	t.Parallel()
	c := start(t, testenv.Options{Size: 3, Image: steadyLeader})
	a, b := c.Leader(), c.Followers()[1] // the newest voter, which would otherwise be the successor
	c.Must(c.Cloud.TerminateInGroup(b))
	c.Must(c.Cloud.TerminateInGroup(a))

	c.settle(3)
	c.wantSteps(1, "hand-over")
	c.wantOrder("hand-over "+a, "remove "+a, "continue "+a)
	if to, leads := c.steps("hand-over")[0].Member, strconv.FormatUint(c.memberID(c.Leader()), 16); to != leads {
		t.Errorf("it handed over to %s, but %s leads", to, leads)
	}
	if counts := c.Watcher.Counts(); counts.LeaderChanges > 1 || counts.FewestVoters < 3 {
		t.Errorf("%+v, want one change of leader and three voters throughout", counts)
	}
}

func TestScalingFromOneToThreeAndBack(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 1})
	c.Scale(3)
	c.settle(3)
	c.forget()
	c.Scale(1)

	c.settle(1)
	c.wantSteps(2, "remove")
	for _, i := range c.Cloud.Instances(cloud.Terminated) {
		c.wantOrder("remove "+i.ID, "continue "+i.ID)
	}
}

func TestLastVoterIsHeldWhenTheCapacityIsSetToZero(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3})
	voters := c.inService()
	c.Scale(0)
	c.awaitLastVoterHeld()
	if lines := c.metricLines(); !strings.Contains(lines[len(lines)-1], `"HookSecondsLeft":`) {
		t.Errorf("the metrics do not say how long is left: %s", lines[len(lines)-1])
	}

	c.Scale(3)
	c.settle(3)
	for _, id := range voters {
		c.wantState(id, cloud.Terminated)
	}
}

// awaitLastVoterHeld wants all three voters held, and returns one of them.
func (c *cluster) awaitLastVoterHeld() (instance string) {
	c.t.Helper()
	c.awaitAlarm(plan.LastVoterHeld, "every voter is held", "ends in")
	c.runAgain()
	c.Wait(testenv.Voters(3))
	for _, m := range c.Members().Members {
		c.wantState(m.Instance, cloud.TerminatingWait)
	}
	c.wantSteps(0, "remove", "continue", "abandon")
	return c.Leader()
}
