package model

import (
	"context"
	"testing"
	"time"

	"etcd-usher/hooks"
)

// A node that becomes ready sends no event, so a moment with no run is a delay.
func TestAHeldHookIsAlwaysWatchedWheneverTheScheduleFalls(t *testing.T) {
	t.Parallel()
	for first := 5 * time.Second; first <= time.Minute; first += 5 * time.Second {
		w := calmWorld(t, 4, 3, func(w *world) { w.policy.SnapshotEvery = 0 })
		w.paused = true
		w.leaveTheRunsToTheTest()
		w.takeOut(w.machines[0])
		for i, gap := range []time.Duration{first, time.Minute, time.Minute, time.Minute, time.Minute, time.Minute} {
			w.start(func(ctx context.Context, u *hooks.Usher) {
				_ = u.Run(ctx, hooks.Wake{Scheduled: i > 0}, w.now.Add(15*time.Minute))
			})
			if w.runUntil(w.now.Add(gap), func() bool { return len(w.runs) == 0 }); w.failure != nil || len(w.runs) == 0 || len(w.runs) > 2 {
				t.Fatalf("with the schedule %s after the event, %d runs are left after %d scheduled ones (%v)", first, len(w.runs), i, w.failure)
			}
		}
	}
}
