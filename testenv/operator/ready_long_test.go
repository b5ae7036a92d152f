//go:build long

package operator

import (
	"context"
	"errors"
	"strings"
	"testing"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func unready(s style) style {
	s.staysUnready = true
	return s
}

func TestLongAVoterThatIsNeverReadyIsAbandoned(t *testing.T) {
	testenv.Parallel(t)
	c, d := selfJoining(t, talos, testenv.Options{Settings: []string{"USHER_JOIN_TIMEOUT=20s"}})
	good := first(c).ID
	c.Wait(doctorIsSilentOnReadiness)
	c.Rack.SetImage(d.image(unready(talos)))
	c.Must(c.Cloud.TerminateInGroup(good))
	c.Wait(stepLogged(plan.Abandon, "waiting for the node to be ready"), stepLogged(plan.Remove, "never became ready"))
	c.Must(testenv.InState(good, cloud.TerminatingWait)(t.Context(), c.Env))

	c.Rack.SetImage(d.image(talos))
	c.Wait(testenv.InState(good, cloud.Terminated), testenv.Settled(1))
}

func TestLongWithNoSignOfReadinessTheOldNodeIsHeld(t *testing.T) {
	testenv.Parallel(t)
	c, _ := selfJoining(t, unready(talos), testenv.Options{})
	old := first(c).ID
	c.Must(contains(c.Usher("doctor"), old, plan.ReadyTag, "ReadyWhen=voting"))
	c.Must(c.Cloud.TerminateInGroup(old))
	c.Wait(statusSays("held until", "ReadyWhen=voting"))
	c.Wait(runsAgain(c), testenv.Voters(2), testenv.InState(old, cloud.TerminatingWait))

	c.Must(c.Cloud.Tag(c.Cloud.Instances()[1].ID, plan.ReadyTag, "true"))
	c.Wait(testenv.InState(old, cloud.Terminated), testenv.Settled(1))
	c.Wait(doctorIsSilentOnReadiness)
}

func TestLongAVoteCanBeEnough(t *testing.T) {
	testenv.Parallel(t)
	c, _ := selfJoining(t, unready(talos), testenv.Options{Settings: []string{"USHER_READY_WHEN=voting"}})
	c.Wait(doctorIsSilentOnReadiness)
	replace(c, first(c).ID, 1)
}

func doctorIsSilentOnReadiness(_ context.Context, e *testenv.Env) error {
	findings, err := e.Usher("doctor")
	if strings.Contains(findings, plan.ReadyTag) {
		return errors.New(findings)
	}
	return err
}
