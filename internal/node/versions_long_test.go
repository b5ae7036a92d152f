//go:build long

package node_test

import (
	"testing"

	"etcd-usher/internal/ticket"
	"etcd-usher/testenv/machine"
	"etcd-usher/testenv/tools"
)

func release(t *testing.T, version string) machine.Image {
	return machine.Image{Etcd: tools.Path(t, "bin/etcd-"+version)}
}

func TestLongOnEachRelease(t *testing.T) {
	for _, version := range []string{"3.5.37", "3.6.18", "3.7.5"} {
		t.Run(version, func(t *testing.T) { tell(t, release(t, version)) })
	}
}

func TestLongASnapshotOfAnotherRelease(t *testing.T) {
	from := func(version string) ticket.Ticket {
		etcd := plainNode(t, release(t, version)).start(ticket.Found, "old")
		must(etcd.Put(within(t), "k", version))
		return rehearsalOf(t, save(t, etcd))
	}
	n := plainNode(t, release(t, "3.6.18"))
	n.fails(from("3.7.5"), theSnapshot, "3.7")
	if got := valueOfK(t, n.cutOver(n.passes(from("3.5.37")))); got != "3.5.37" {
		t.Errorf("an older release's key holds %q", got)
	}
}
