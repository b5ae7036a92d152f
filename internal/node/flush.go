package node

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"etcd-usher/internal/gauges"
)

// etcd acknowledges a write once it is in the log, and adds it to the database with the next batch.
// SIGTERM makes it refuse new requests at once, but then it waits 7 s for any open watch.
// So we watch its counters, and kill it as soon as its last answer is in the database.
const (
	defaultBatchInterval = 100 * time.Millisecond
	flushPoll            = 10 * time.Millisecond
	// flushLimit bounds an etcd that goes on answering, or whose counters cannot be read.
	flushLimit = 2 * time.Second
)

// counters is one reading of a stopping etcd.
type counters struct {
	answers, inFlight  float64 // calls that have ended, and writes that have not
	committed, applied float64 // places in the log
	batches            float64 // written to the database
}

func readCounters(page gauges.Page) counters {
	return counters{
		answers:   page.SumWith("grpc_server_handled_total", `grpc_type="unary"`),
		inFlight:  page.Sum("etcd_server_proposals_pending"),
		committed: page.Sum("etcd_server_proposals_committed_total"),
		applied:   page.Sum("etcd_server_proposals_applied_total"),
		batches:   page.Sum("etcd_disk_backend_commit_duration_seconds_count"),
	}
}

// flush asks etcd to stop, and returns when killing it would lose no acknowledged write from its database.
func (n *node) flush(ctx context.Context, etcd *os.Process) {
	interval, err := time.ParseDuration(n.etcd.setting("backend-batch-interval", ""))
	if err != nil || interval <= 0 {
		interval = defaultBatchInterval
	}
	ctx, cancel := context.WithTimeout(ctx, flushLimit)
	defer cancel()
	_ = etcd.Signal(syscall.SIGTERM) // if it has ended, the loop sees that
	var last lastAnswer
	for sleep(ctx, flushPoll) {
		if errors.Is(etcd.Signal(syscall.Signal(0)), os.ErrProcessDone) {
			return
		}
		switch page, err := n.metrics(ctx); {
		case err == nil:
			if last.inDatabase(readCounters(page)) {
				return
			}
		case errors.Is(err, syscall.ECONNREFUSED): // it closes this port after its clients'
			last.noneSince()
		default:
			last = lastAnswer{}
		}
		// etcd writes no empty batch, so silence for two intervals means that it had nothing to write.
		// Unless the disk is slow and the batch is still on its way: then our own fsync waits for it too.
		if last.olderThan(2*interval) && fsync(database(n.data.path)) == nil && sleep(ctx, flushPoll) {
			return
		}
	}
	n.log.Warn("etcd did not come to rest; its last writes may be only in its log, which is set aside too", "waited", flushLimit.String())
}

// lastAnswer follows the latest answer that etcd gave a client on its way to the database.
type lastAnswer struct {
	seen    counters  // the first reading that showed it
	applied time.Time // when all that was committed by then was known to be applied, or zero
	batches float64   // how many had been written at that time
}

// inDatabase takes a reading, and reports whether a batch has been written since the last answer.
func (l *lastAnswer) inDatabase(now counters) bool {
	switch {
	case l.seen == counters{} || now.answers != l.seen.answers:
		*l = lastAnswer{seen: now}
	case l.applied.IsZero():
		if now.applied >= l.seen.committed {
			l.applied, l.batches = time.Now(), now.batches
		}
	default:
		return now.batches > l.batches && now.inFlight == 0
	}
	return false
}

// noneSince notes that etcd can give no more answers.
func (l *lastAnswer) noneSince() {
	if l.seen != (counters{}) || l.applied.IsZero() {
		*l = lastAnswer{applied: time.Now()}
	}
}

func (l *lastAnswer) olderThan(age time.Duration) bool {
	return !l.applied.IsZero() && time.Since(l.applied) > age
}
