package model

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
)

// After a crash the history has only what was stored, and would show the change with another step's reason or with none.
func TestAChangeThatIsStoredAheadHasItsReason(t *testing.T) {
	t.Parallel()
	stored := map[string]bool{}
	for seed := range uint64(20) {
		for _, rec := range calmWorld(t, seed, 5, func(*world) {}).records {
			if rec.InFlight.Kind.ChangesMembers() {
				stored[string(rec.InFlight.Kind)+": "+rec.InFlightReason] = true
			}
		}
	}
	want := []string{"admit: it is ready and the learner slot is free", "promote: it has applied all that was committed"}
	if got := slices.Sorted(maps.Keys(stored)); !slices.Equal(got, want) {
		t.Errorf("stored were %q", got)
	}
}

// slowLooks notes what a run asks of AWS and of etcd. Its looks take time, so that listings fall due among them.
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

func TestNoListingComesBetweenTheFirstStepsOfAJoin(t *testing.T) {
	t.Parallel()
	for look := 100 * time.Millisecond; look <= 500*time.Millisecond; look += 20 * time.Millisecond {
		w := calmWorld(t, 4, 3, func(w *world) { w.policy.SnapshotEvery, w.policy.NodeCertLifetime = 0, certLifetime })
		never := w.now.Add(24 * time.Hour)
		w.nextTick, w.deafUntil = never, never
		w.runUntil(w.now.Add(5*time.Minute), func() bool { return len(w.runs) == 0 })
		w.desired++
		w.runUntil(w.now.Add(5*time.Minute), func() bool { return len(w.machines) == 4 && w.answer(w.machines[3]).Credentials != nil })

		s := &slowLooks{look: look}
		w.start(func(ctx context.Context, u *hooks.Usher) {
			s.ports = u.Etcd.(*ports)
			u.Etcd, u.Cloud = s, s
			_ = u.Run(ctx, hooks.Wake{}, w.now.Add(15*time.Minute))
		})
		w.settleOrFail(t)
		if calls := strings.Join(s.calls, ", "); !strings.Contains(calls, "sign, admit, invite") {
			t.Errorf("with looks of %s: %s", look, calls)
		}
	}
}
