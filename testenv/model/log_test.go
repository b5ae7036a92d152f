package model

import (
	"context"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
)

// unansweredRemovals lets each removal take effect, and loses its reply.
type unansweredRemovals struct{ hooks.Etcd }

func (e unansweredRemovals) Apply(ctx context.Context, step plan.Step) ([]plan.Member, error) {
	members, err := e.Etcd.Apply(ctx, step)
	if step.Kind == plan.Remove && err == nil {
		return nil, errLost
	}
	return members, err
}

// Otherwise the log would read as if an instance had been released while it was a member.
func TestARemovalWhoseReplyWasLostIsLoggedOnceAndBeforeTheRelease(t *testing.T) {
	t.Parallel()
	w := calmWorld(t, 4, 4, func(w *world) { w.policy.SnapshotEvery = 0 })
	w.leaveTheRunsToTheTest()
	w.desired--
	w.takeOut(w.machines[0])
	var log strings.Builder
	w.start(func(ctx context.Context, u *hooks.Usher) {
		u.Etcd, u.Log = unansweredRemovals{u.Etcd}, slog.New(slog.NewTextHandler(&log, nil))
		_ = u.Run(ctx, hooks.Wake{}, w.now.Add(15*time.Minute))
	})
	w.runUntil(w.now.Add(15*time.Minute), func() bool { return len(w.runs) == 0 })

	got := regexp.MustCompile(`found done" step=remove|step=continue`).FindAllString(log.String(), -1)
	if strings.Join(got, ", ") != `found done" step=remove, step=continue` {
		t.Errorf("the log has %q", got)
	}
}
