package node

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"time"

	"etcd-usher/internal/gauges"
	"etcd-usher/internal/ticket"
)

// A new member serves no client until it has applied its own proposal to publish its name. If the
// leader's snapshot already holds that proposal, the member never applies it, and proposes again
// only after 7 s; on a cluster that takes no writes it then refuses its own proposal for ever.
// Restarted, it proposes at once. It cannot have been promoted, having never answered.
var errStalled = errors.New("its snapshot swallowed its first proposal, and etcd would wait 7 s or more to repeat it")

const (
	// firstStallPoll spares most learners any reading of their metrics, which would slow their start.
	firstStallPoll = 200 * time.Millisecond
	stallPoll      = 25 * time.Millisecond
	// backlog is how many entries may wait to be applied in a member that is not busy catching up.
	backlog = 100
)

// stalls reports whether the learner has applied its snapshot, and is idle yet does not serve.
func (n *node) stalls(ctx context.Context) bool {
	ctx, served := context.WithCancel(ctx)
	defer served()
	go func() {
		defer served()
		n.awaitServing(ctx)
	}()
	var before float64
	for began, pause := time.Now(), firstStallPoll; sleep(ctx, pause); {
		page, _ := n.metrics(ctx)
		// Twice, since a snapshot is neither being received nor applied for a moment between the two.
		now := snapshotsDone(page)
		if now > 0 && now == before {
			return ctx.Err() == nil
		}
		if before, pause = now, min(time.Second, stallPoll+time.Since(began)/20); now > 0 {
			pause = stallPoll / 2
		}
	}
	return false
}

// snapshotsDone is how many snapshots a member has applied, or 0 while it works on one or on the log after it.
func snapshotsDone(page gauges.Page) float64 {
	applied := page.Sum("etcd_server_proposals_applied_total")
	if page.Sum("etcd_network_snapshot_receive_inflights_total") > 0 || page.Sum("etcd_server_snapshot_apply_in_progress_total") > 0 ||
		applied == 0 || page.Sum("etcd_server_proposals_committed_total") > applied+backlog {
		return 0
	}
	return page.Sum("etcd_network_snapshot_receive_success")
}

// awaitServing returns when etcd accepts a client. It listens long before that, so the request just hangs.
func (n *node) awaitServing(ctx context.Context) {
	transport := &http.Transport{DisableKeepAlives: true}
	if n.certs != nil {
		transport.TLSClientConfig, _ = n.certs.config()
	}
	for sleep(ctx, stallPoll) {
		if err := askVersion(ctx, transport, n.url(ticket.ClientPort)); !errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
	}
}
