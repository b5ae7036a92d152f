package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/internal/record"
	"etcd-usher/internal/report"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

// step is a step's line in the function's log.
type step struct {
	Msg, Step, Instance, Member, Reason, RequestID string
	Before, After                                  []string
}

func (s step) String() string { return strings.TrimSpace(s.Step + " " + s.Instance) }

// steps returns the steps of these kinds, or all.
func (c *cluster) steps(kinds ...string) (steps []step) {
	for _, line := range c.Function.Lines()[c.from:] {
		var s step
		if json.Unmarshal([]byte(line.Text), &s) == nil && s.Msg == "step" && (len(kinds) == 0 || slices.Contains(kinds, s.Step)) {
			steps = append(steps, s)
		}
	}
	return steps
}

func (c *cluster) stepsOn(instance string, kinds ...string) []step {
	return slices.DeleteFunc(c.steps(kinds...), func(s step) bool { return s.Instance != instance })
}

func (c *cluster) awaitStep(kind, instance string) step {
	c.t.Helper()
	c.until("the function logs "+kind+" "+instance, func() bool { return len(c.stepsOn(instance, kind)) > 0 })
	return c.stepsOn(instance, kind)[0]
}

func (c *cluster) wantSteps(n int, kinds ...string) {
	c.t.Helper()
	if got := c.steps(kinds...); len(got) != n {
		c.t.Fatalf("got %d steps of %v, want %d: %v", len(got), kinds, n, got)
	}
}

// wantOrder takes steps as "kind instance". Each was taken exactly once, in this order.
func (c *cluster) wantOrder(want ...string) {
	c.t.Helper()
	var got []string
	for _, s := range c.steps() {
		if slices.Contains(want, s.String()) {
			got = append(got, s.String())
		}
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("the steps were %q, want %q", got, want)
	}
}

func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	c.Wait(func(context.Context, *testenv.Env) error {
		if !holds() {
			return fmt.Errorf("waited in vain until %s", what)
		}
		return nil
	})
}

// metricLines has one line for each scheduled run that has looked at the cluster.
func (c *cluster) metricLines() (lines []string) {
	for _, line := range c.Function.Lines() {
		if strings.Contains(line.Text, `"_aws"`) {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// runAgain gives the function two more scheduled runs in which to do what it must not.
func (c *cluster) runAgain() {
	c.t.Helper()
	seen := len(c.metricLines())
	c.until("the function has run twice more", func() bool { return len(c.metricLines()) >= seen+2 })
}

// outlast lets one of the product's own timeouts pass, and the function run after it.
func (c *cluster) outlast(timeout time.Duration) {
	c.t.Helper()
	time.Sleep(timeout)
	c.runAgain()
}

// awaitStatus asks what `usher status` asks, until the answer will do.
func (c *cluster) awaitStatus(what string, holds func(report.Status) bool) {
	c.t.Helper()
	c.Wait(func(context.Context, *testenv.Env) error {
		var status report.Status
		result, err := c.Invoke([]byte(`{"usher":"status"}`))
		if err == nil && json.Unmarshal(result.Payload, &status) == nil && holds(status) {
			return nil
		}
		time.Sleep(300 * time.Millisecond) // each question is a whole survey
		return fmt.Errorf("the status does not show %s: %s", what, result.Payload)
	})
}

func containsAll(s string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(s, part) })
}

// awaitReason waits until the status says why an instance waits.
func (c *cluster) awaitReason(instance string, parts ...string) {
	c.t.Helper()
	c.awaitStatus(fmt.Sprintf("%q for %s", parts, instance), func(s report.Status) bool {
		return slices.ContainsFunc(s.Instances, func(r report.Row) bool { return r.Instance == instance && containsAll(r.Waiting, parts) })
	})
}

// awaitAlarm waits until both the status and the metrics have the alarm.
func (c *cluster) awaitAlarm(kind plan.AlarmKind, parts ...string) {
	c.t.Helper()
	seen := len(c.metricLines())
	c.awaitStatus(fmt.Sprintf("the alarm %s with %q", kind, parts), func(s report.Status) bool {
		return slices.ContainsFunc(s.Alarms, func(a explain.Alarm) bool { return a.Kind == kind && containsAll(a.Message, parts) })
	})
	c.until("the metric "+string(kind)+" is 1", func() bool {
		return strings.Contains(strings.Join(c.metricLines()[seen:], ""), `"`+string(kind)+`":1`)
	})
}

// written returns the record that a call writes.
func written(call cloud.Call) (plan.Record, bool) {
	rec, err := record.Decode([]byte(call.Value))
	return rec, call.Service == cloud.S3 && err == nil
}

// announces matches the write of the record that comes before a step.
func announces(kind plan.Kind) cloud.Matcher {
	return func(call cloud.Call) bool {
		rec, ok := written(call)
		return ok && rec.InFlight.Kind == kind
	}
}

func succeeded(call cloud.Call) bool { return call.Err == nil }

func onHook(name string) cloud.Matcher {
	return func(call cloud.Call) bool { return call.Hook == name }
}
