package function

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"etcd-usher/hooks"
	"etcd-usher/hooks/plan"
	"etcd-usher/internal/dbfile"
	"etcd-usher/internal/snapshots"
)

// tasks runs the long steps.
type tasks struct{ s *session }

type task struct {
	cancel  context.CancelFunc
	ended   chan struct{}
	outcome plan.Outcome
}

// Start implements hooks.Tasks.
func (t tasks) Start(ctx context.Context, step plan.Step) hooks.Task {
	ctx, cancel := context.WithCancel(ctx)
	started := &task{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(started.ended)
		switch out := &started.outcome; step.Kind {
		case plan.DefragmentInPlace:
			out.Err = t.defragment(ctx, step)
		case plan.Rehearse:
			*out = t.rehearse(ctx, step)
		case plan.CompareHashes:
			out.Hashes, out.Err = t.s.etcd.Hashes(ctx, step), ctx.Err()
		default:
			out.Snapshot, out.Err = t.save(ctx, step)
		}
	}()
	return started
}

// Together implements hooks.Tasks. The first call stays on the handler's goroutine, where Lambda reports a panic.
func (tasks) Together(calls ...func()) {
	var wg sync.WaitGroup
	for _, call := range calls[1:] {
		wg.Go(call)
	}
	calls[0]()
	wg.Wait()
}

func (t *task) Outcome() (plan.Outcome, bool) {
	select {
	case <-t.ended:
		return t.outcome, true
	default:
		return plan.Outcome{}, false
	}
}

func (t *task) Stop() {
	t.cancel()
	<-t.ended
}

func (t tasks) rehearse(ctx context.Context, step plan.Step) (out plan.Outcome) {
	if step.Ticket.SnapshotURL, out.Err = t.s.bucket.URL(ctx, step.Snapshot.Name); out.Err == nil {
		out.Rehearsal, out.Err = t.s.etcd.Rehearse(ctx, step.Target.Addrs[0], step.Ticket)
	}
	return out
}

func (t tasks) defragment(ctx context.Context, step plan.Step) error {
	ctx, cancel := context.WithTimeout(ctx, step.Ticket.Hold)
	defer cancel()
	return t.s.etcd.Defragment(ctx, step.Via)
}

// save copies the database of a step's member, or of its node if the step has no endpoint.
func (t tasks) save(ctx context.Context, step plan.Step) (plan.Snapshot, error) {
	snap := step.Snapshot
	snap.Time = t.s.Clock.Now()
	var stream io.ReadCloser
	var err error
	if step.Via != "" {
		stream, err = t.s.etcd.Snapshot(ctx, step.Via)
	} else {
		stream, err = t.s.etcd.NodeData(ctx, step.Target.Addrs[0], step.Ticket.Token)
	}
	if err != nil {
		return snap, fmt.Errorf("cannot read the database of %s: %w", snap.Source, err)
	}
	defer stream.Close()
	saved, err := t.s.bucket.Save(ctx, snap, stream)
	switch {
	case errors.Is(err, dbfile.ErrDamaged):
		return snap, typed{err, plan.ErrDamaged}
	case errors.Is(err, snapshots.ErrBehind):
		return snap, typed{err, plan.ErrBehind}
	case err == nil:
		t.s.Log.Info("snapshot saved", "name", saved.Name, "instance", step.Instance, "bytes", saved.Size, "reason", step.Reason)
	}
	return saved, err
}

// typed gives an error the planner's name for it, and keeps its words.
type typed struct {
	error
	kind error
}

func (t typed) Unwrap() error { return t.kind }
