//go:build long

package operator

import (
	"testing"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

func stepLogged(kind plan.Kind, parts ...string) testenv.Condition {
	return testenv.Logged(append(parts, `"`+string(kind)+`"`)...)
}

func growHealAndRefresh(t *testing.T, c *testenv.T) {
	t.Helper()
	checkWrites := c.Write()
	c.Scale(3)
	c.Wait(testenv.Settled(3))

	dead := c.Followers()[0]
	c.Must(c.Cloud.Terminate(dead))
	c.Wait(testenv.InState(dead, cloud.Terminated), testenv.Settled(3), stepLogged(plan.Remove, dead))

	replaceAll(t, c)
	c.Wait(stepLogged(plan.HandOver))
	checkWrites()
	for _, kind := range []plan.Kind{plan.Admit, plan.Promote} {
		if stepLogged(kind)(t.Context(), c.Env) == nil {
			t.Errorf("the function took a %s step, which is the distribution's", kind)
		}
	}
}

func TestLongLearnerStylesGrowHealAndRefresh(t *testing.T) {
	testenv.Parallel(t)
	checkStyles(t, map[string]style{"kubeadm": kubeadm, "k3s and RKE2": k3s})
}

func checkStyles(t *testing.T, styles map[string]style) {
	t.Helper()
	for name, s := range styles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, _ := selfJoining(t, s, testenv.Options{})
			growHealAndRefresh(t, c)
		})
	}
}

// neverRuns adds its learner and starts no etcd.
func neverRuns(image machine.Image) machine.Image {
	join := image.Command
	image.Command = func(m *machine.Machine) []string { join(m); return nil }
	return image
}

func checkCleared(c *testenv.T, stalled machine.Image, reason string) {
	checkWrites := c.Write()
	size := len(c.Members().Members) + 1
	c.Rack.QueueImages(stalled)
	id := c.Scale(size)[0]
	c.Wait(stepLogged(plan.Remove, id, reason), testenv.InState(id, cloud.Terminated), testenv.Settled(size))
	checkWrites()
}

func TestLongAStalledLearnerIsCleared(t *testing.T) {
	testenv.Parallel(t)
	options := testenv.Options{Settings: []string{"USHER_JOIN_TIMEOUT=20s"}}
	unpromoted := kubeadm
	unpromoted.promoter = nobody
	t.Run("that never starts", func(t *testing.T) {
		t.Parallel()
		c, d := selfJoining(t, kubeadm, options)
		checkCleared(c, neverRuns(d.image(unpromoted)), "waiting for its learner")
	})
	t.Run("that keeps up and is never promoted", func(t *testing.T) {
		t.Parallel()
		c, d := selfJoining(t, kubeadm, options)
		checkCleared(c, d.image(unpromoted), "waiting for the distribution to promote it")
	})
}

func TestLongALeavingVoterWaitsForItsDrain(t *testing.T) {
	t.Parallel()
	c, _ := selfJoining(t, talos, testenv.Options{Settings: []string{"USHER_DRAIN_WAIT=1h"}})
	leaver := first(c).ID
	c.Must(c.Cloud.TerminateInGroup(leaver))
	c.Wait(statusSays("waiting for the node to drain"))
	c.Wait(runsAgain(c), testenv.Voters(2), testenv.InState(leaver, cloud.TerminatingWait))
	c.Must(c.Cloud.Tag(leaver, plan.DrainedTag, "true"))
	c.Wait(testenv.InState(leaver, cloud.Terminated), testenv.Settled(1))
}

func TestLongADrainWaitEnds(t *testing.T) {
	testenv.Parallel(t)
	c, _ := selfJoining(t, talos, testenv.Options{Settings: []string{"USHER_DRAIN_WAIT=3s"}})
	replace(c, first(c).ID, 1)
}
