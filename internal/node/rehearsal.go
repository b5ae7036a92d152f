package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"etcd-usher/internal/ticket"
)

const (
	// rehearsalLimit ends a rehearsal that hangs. One of 8 GB takes minutes.
	rehearsalLimit = time.Hour
	// maxProblem is how many characters of a failure a hello carries.
	maxProblem = 500
)

// rehearsals runs one job at a time on the scratch space and the staged data.
// Jobs belong to the process and not to a life of the member, so no other ticket disturbs them.
type rehearsals struct {
	process context.Context
	cancel  context.CancelFunc // ends the latest job
	done    chan struct{}      // closed when it has ended
}

// replace ends the latest job, and starts another once that one has let go of the disk. It needs the node's lock.
func (r *rehearsals) replace(job func(context.Context)) {
	earlier, done := r.done, make(chan struct{})
	if earlier != nil {
		r.cancel()
	}
	ctx, cancel := context.WithCancel(r.process)
	r.cancel, r.done = cancel, done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		job(ctx)
	}()
}

// openRehearsals takes up what an earlier process left. The function that it returns waits for the scratch space to be cleaned.
func (n *node) openRehearsals(ctx context.Context) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	staged, usable := n.data.readStaged()
	n.update(func() {
		if usable {
			n.hello.Rehearsal = staged.Rehearsal
		}
		n.rehearsals.process = ctx
		n.rehearsals.replace(func(ctx context.Context) {
			if usable {
				n.discard(n.data.scratch())
				n.expireStaged(ctx, staged.Proved)
			} else {
				n.discard(n.data.scratch(), n.data.staged())
			}
		})
	})
	return func() {
		cancel()
		var done chan struct{}
		n.update(func() { done = n.rehearsals.done })
		<-done
	}
}

// beginRehearsal needs the lock.
func (n *node) beginRehearsal(t ticket.Ticket) error {
	if t.Token == "" || t.Members == "" || t.SnapshotURL == "" {
		return errors.New("a rehearsal needs a token, members and a snapshot")
	}
	if t.Token != n.hello.Rehearsal.Token {
		n.hello.Rehearsal = ticket.Rehearsal{Token: t.Token, Doing: "starting"}
		n.rehearsals.replace(func(ctx context.Context) { n.rehearse(ctx, t) })
	}
	return nil
}

// rehearse is the whole job: the proof, its report, and the keeping of what was proved.
func (n *node) rehearse(ctx context.Context, t ticket.Ticket) {
	log, began := n.log.With("token", t.Token), time.Now()
	log.Info("rehearsing a restore", "bytes", t.SnapshotSize, "stage", t.Stage)
	n.discard(n.data.scratch(), n.data.staged())

	limited, cancel := context.WithTimeoutCause(ctx, rehearsalLimit, fmt.Errorf("the rehearsal did not end within %s", rehearsalLimit))
	defer cancel()
	p := &proof{node: n, ticket: t, doing: func(what string) { n.report(ctx, ticket.Rehearsal{Token: t.Token, Doing: what}) }}
	found, err := p.run(limited)
	proved := time.Now()
	outcome := ticket.Rehearsal{Token: t.Token, Ended: true, Cluster: found.Cluster, Member: found.Member, Revision: found.Revision, Staged: t.Stage}
	if err == nil && t.Stage {
		err = n.data.stage(p.restored(), outcome, proved)
	}
	n.discard(n.data.scratch())

	switch {
	case ctx.Err() != nil:
		log.Info("the rehearsal was called off")
		return
	case err != nil:
		_, bad := errors.AsType[badSnapshot](err)
		outcome = ticket.Rehearsal{Token: t.Token, Ended: true, Problem: fmt.Sprintf("%.*s", maxProblem, err), BadSnapshot: bad}
		log.Warn("the rehearsal failed", "problem", outcome.Problem, "badSnapshot", bad)
	default:
		log.Info("the rehearsal passed", "revision", found.Revision, "staged", t.Stage, "took", time.Since(began).String())
	}
	if n.report(ctx, outcome); outcome.Staged {
		n.expireStaged(ctx, proved)
	}
}

// report puts a job's news in the hello, unless another job has replaced it.
func (n *node) report(job context.Context, news ticket.Rehearsal) {
	n.update(func() {
		if job.Err() == nil {
			n.hello.Rehearsal = news
		}
	})
}
