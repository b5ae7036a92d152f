package node_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"etcd-usher/internal/ticket"
	"etcd-usher/testenv/machine"
)

func flushUnderLoad(t *testing.T, image machine.Image) {
	for _, n := range []*node{plainNode(t, image), tlsNode(t, image)} {
		etcd := n.start(ticket.Found, "old")
		ctx, stop := context.WithCancel(within(t))
		changes := etcd.Watch(ctx, "k") // left to itself, etcd would wait 7 s for this
		var writers sync.WaitGroup
		acknowledged := make([]int64, 4)
		for w := range acknowledged {
			writers.Go(func() {
				for ctx.Err() == nil {
					if put, err := etcd.Put(ctx, "k", "v"); err == nil {
						acknowledged[w] = put.Header.Revision
					}
				}
			})
		}
		for range 50 {
			<-changes
		}
		reset := ticket.Ticket{Kind: ticket.Reset, Token: "undo", Flush: true, Nonce: n.hello().Nonce}
		began := time.Now()
		n.send(reset)
		t.Logf("the Reset took %s", time.Since(began))
		if state := n.hello().State; state != ticket.Waiting || strings.Contains(n.Log(), "did not come to rest") {
			t.Errorf("the node is %s, or it waited for as long as it may", state)
		}
		stop()
		writers.Wait()

		// Neither another life under the same token nor a power cut hides the data.
		n.start(ticket.Found, "new")
		n.send(ticket.Ticket{Kind: ticket.Reset, Token: "undo", Flush: true})
		n.Reboot(0)
		n.hello()
		undo := rehearsalOf(t, must(n.call(http.MethodGet, ticket.SetAsidePath+"?token=undo", nil)))
		undo.SnapshotRevision = slices.Max(acknowledged)
		n.passes(undo)
		for _, query := range []string{"", "?token=other"} {
			if _, err := n.call(http.MethodGet, ticket.SetAsidePath+query, nil); err == nil || !strings.HasPrefix(err.Error(), "404") {
				t.Errorf("%q gives %v", query, err)
			}
		}
	}
}
