package model

import (
	"context"
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
)

// slowLooks notes what a run asks of AWS and of etcd. Its looks take time, as real ones do.
type slowLooks struct {
	*ports
	look  time.Duration
	calls []string
}

func (s *slowLooks) Survey(ctx context.Context, q plan.Question) plan.Survey {
	s.pause(s.look)
	return s.ports.Survey(ctx, q)
}

func (s *slowLooks) Describe(ctx context.Context, named []string) (plan.Cloud, error) {
	s.calls = append(s.calls, "list")
	return s.ports.Describe(ctx, named)
}

func (s *slowLooks) Apply(ctx context.Context, step plan.Step) ([]plan.Member, error) {
	s.calls = append(s.calls, string(step.Kind))
	return s.ports.Apply(ctx, step)
}

func (w *world) startWithSlowLooks(look time.Duration) *slowLooks {
	s := &slowLooks{look: look}
	w.start(func(ctx context.Context, u *hooks.Usher) {
		s.ports = &ports{w, w.runs[len(w.runs)-1]}
		u.Etcd, u.Cloud = s, s
		_ = u.Run(ctx, hooks.Wake{}, w.now.Add(15*time.Minute))
	})
	return s
}

// leaveTheRunsToTheTest stops the schedule and the events, and waits for the last run to end.
func (w *world) leaveTheRunsToTheTest() {
	tomorrow := w.now.Add(24 * time.Hour)
	w.nextTick, w.deafUntil = tomorrow, tomorrow
	w.runUntil(w.now.Add(5*time.Minute), func() bool { return len(w.runs) == 0 })
}

func TestNoListingComesBetweenTheFirstStepsOfAJoin(t *testing.T) {
	t.Parallel()
	for look := 100 * time.Millisecond; look <= 500*time.Millisecond; look += 20 * time.Millisecond {
		w := calmWorld(t, 4, 3, func(w *world) { w.policy.SnapshotEvery, w.policy.NodeCertLifetime = 0, certLifetime })
		w.leaveTheRunsToTheTest()
		w.desired++
		w.runUntil(w.now.Add(5*time.Minute), func() bool { return len(w.machines) == 4 && w.answer(w.machines[3]).Credentials != nil })

		s := w.startWithSlowLooks(look)
		w.settleOrFail(t)
		if calls := strings.Join(s.calls, ", "); !strings.Contains(calls, "sign, admit, invite") {
			t.Errorf("with looks of %s: %s", look, calls)
		}
	}
}
