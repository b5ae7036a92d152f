package scenarios

import (
	"testing"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestJoinGoesOnWhileHalfTheCallsAreThrottled(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3})
	c.Cloud.Intercept(cloud.Fail(cloud.ErrThrottled), byFunction, cloud.Every(2))
	d := c.Scale(4)[0]

	c.Wait(testenv.Settled(4))
	c.wantOrder("admit "+d, "promote "+d)
	c.wantSteps(0, "remove", "abandon")
}

func TestThreeGroupsFormOneClusterAndAPartialListingChangesNothing(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Groups: groupPerZone(), Behaviour: cloud.Behaviour{PageSize: 1}})
	mend := c.Cloud.Intercept(cloud.Fail(cloud.ErrUnavailable), cloud.To(cloud.AutoScaling), cloud.LaterPage)
	leader := c.Leader()
	c.Must(c.Cloud.TerminateInGroup(leader))
	c.awaitAlarm(plan.Blocked, "cannot list the groups")
	c.runAgain()
	c.wantNoChange()
	c.wantSteps(0, "hand-over")

	mend()
	c.settle(3)
	c.wantOrder("promote "+c.newest(), "remove "+leader)
	c.wantSteps(1, "remove", "abandon")
}
