//go:build long

package network_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

// load is 40 writes of 10 kB a second, which fills a socket that nobody reads within a second.
func (c *cluster) load() *testenv.Writer {
	c.tb.Helper()
	w, err := c.StartSizedWriter(context.Background(), 25*time.Millisecond, 10_000)
	c.Must(err)
	c.tb.Cleanup(w.Close)
	c.until("the load has begun", func() bool { return w.Report().Acknowledged > 40 })
	return w
}

// streamEvents returns, in order, what an instance's etcd has logged of its writers to a member.
func (c *cluster) streamEvents(instance string, member uint64) (events []string) {
	for line := range strings.Lines(c.Machine(instance).Log()) {
		var entry struct {
			Msg    string
			Peer   string `json:"remote-peer-id"`
			Writer string `json:"stream-writer-type"`
		}
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Peer != fmt.Sprintf("%x", member) {
			continue
		}
		switch {
		case entry.Writer != "" && strings.HasPrefix(entry.Msg, "established"):
			events = nil
		case entry.Writer != "" && strings.HasPrefix(entry.Msg, "lost"):
			events = append(events, "stream given up")
		case entry.Msg == "stopping remote peer":
			events = append(events, "removal")
		}
	}
	return events
}

func TestLongSilentlyDeadVoterIsRemovedOnlyOnceTheLeaderHasGivenItUp(t *testing.T) {
	testenv.Parallel(t)
	run := func(name, version string, flags ...string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := release(t, version)
			// An election on a busy machine would give the streams to another leader.
			image.Flags = slices.Concat(flags, []string{"--election-timeout=4000"})
			c := start(t, testenv.Options{Size: 3, Image: image})
			load := c.load()
			leader, dead := c.Leader(), c.Followers()[0]
			member, _ := c.Members().On(dead)

			c.Must(c.Cloud.Terminate(dead))
			c.until("the leader has applied the removal", func() bool { return slices.Contains(c.streamEvents(leader, member.ID), "removal") })
			load.Close()
			if got, want := c.streamEvents(leader, member.ID), []string{"stream given up", "stream given up", "removal"}; !slices.Equal(got, want) {
				t.Errorf("the leader logged %q, want %q", got, want)
			}
			c.settle(3)
			c.wantOrder("remove "+dead, "continue "+dead)
		})
	}
	for _, version := range versions {
		run(version, version)
	}
	run("no metrics", "3.6.18", "--listen-client-http-urls=https://127.0.0.1:2382")
}

var (
	removals = flag.Int("removals", 20, "how many voters BenchmarkRemoveSilentlyDead removes")
	version  = flag.String("version", "3.6.18", "the release of etcd for BenchmarkRemoveSilentlyDead")
)

// BenchmarkRemoveSilentlyDead measures the longest time with no acknowledged write, from a follower's death until its replacement serves.
func BenchmarkRemoveSilentlyDead(b *testing.B) {
	c := start(b, testenv.Options{Size: 3, Image: release(b, *version), NoWatcher: true, Settings: []string{"USHER_SNAPSHOT_EVERY=0"}})
	var gaps, waits []time.Duration
	for range *removals {
		load := c.load()
		dead, died := c.Followers()[0], time.Now()
		c.Must(c.Cloud.Terminate(dead))
		c.Wait(testenv.InState(dead, cloud.Terminated))
		waits = append(waits, time.Since(died).Round(100*time.Millisecond))
		c.settle(3)
		gaps = append(gaps, load.Report().LongestStall.Round(time.Millisecond))
		load.Close()
		c.discardLoad()
	}
	b.Logf("\ngaps %v\nfrom death to release %v", gaps, waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(slices.Max(gaps).Milliseconds()), "longest-gap-ms")
	b.ReportMetric(slices.Max(waits).Seconds(), "longest-wait-s")
}

// discardLoad keeps the database small, so that every round has the same work.
func (c *cluster) discardLoad() {
	c.tb.Helper()
	client := c.Client()
	deleted, err := client.Delete(c.tb.Context(), "/writer/", clientv3.WithPrefix())
	c.Must(err)
	_, err = client.Compact(c.tb.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
	c.Must(err)
}
