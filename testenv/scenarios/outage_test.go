package scenarios

import (
	"slices"
	"strings"
	"testing"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestLostQuorumIsAnAlarmWhilePausedAndWhileBlind(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 2})
	off := c.Followers()[0]
	c.Usher("pause")
	c.Machine(off).PowerOff()
	c.awaitAlarm(plan.QuorumLost)
	fired := len(c.metricLines())

	mend := c.Cloud.Intercept(cloud.Fail(cloud.ErrUnavailable), byFunction, cloud.To(cloud.AutoScaling))
	c.awaitAlarm(plan.QuorumLost, "no published endpoint")
	// Without Parameter Store the function has no certificate, and cannot even ask.
	mendToo := c.Cloud.Intercept(cloud.Fail(cloud.ErrUnavailable), byFunction, cloud.To(cloud.SSM))
	c.runAgain()
	if i := slices.IndexFunc(c.metricLines()[fired:], func(line string) bool { return strings.Contains(line, `"QuorumLost":0`) }); i >= 0 {
		t.Errorf("the alarm was cleared: %s", c.metricLines()[fired+i])
	}

	mend()
	mendToo()
	c.Machine(off).PowerOn()
	c.Usher("resume")
	c.settle(2)
}

func TestWithoutAQuorumStatusSaysWhoIsGoneAndWhoHasTheData(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3})
	survivor, others := c.Leader(), c.Followers()
	c.Usher("pause") // or the first would be removed before the second stops
	c.Must(c.Cloud.Terminate(others[0]))
	c.Must(c.Cloud.Stop(others[1]))
	c.Usher("resume")

	c.awaitReason(others[0], "gone for good")
	c.awaitReason(others[1], "may return")
	c.awaitReason(survivor, "has the freshest data")
	c.awaitAlarm(plan.QuorumLost, "Gone for good: "+others[0], "May return: "+others[1], "Freshest data: "+survivor)

	c.Must(c.Cloud.Start(others[1]))
	c.settle(3)
}
