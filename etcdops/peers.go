package etcdops

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/gauges"
)

// peerViewAge spares the members: their metrics page is large, and their view changes slowly.
const peerViewAge = 500 * time.Millisecond

// peerView is what the serving voters have counted for each of the silent ones.
type peerView struct {
	at      time.Time
	traffic map[plan.ID]plan.Traffic
}

func silent(m plan.Member) bool {
	return !m.Learner && (m.Answer.Etcd == nil || m.Answer.Etcd.Member != m.ID)
}

// askPeers gathers what tells a member that is down from one that only we cannot reach. Package assess judges it.
func (c *Client) askPeers(ctx context.Context, s *plan.Survey) {
	if !s.Linearizable || !slices.ContainsFunc(s.Members, silent) {
		c.last.peers = peerView{}
		return
	}
	if time.Since(c.last.peers.at) > peerViewAge {
		c.last.peers.traffic = c.sampleTraffic(ctx, s.Members)
		c.last.peers.at = time.Now()
	}
	for i, m := range s.Members {
		if silent(m) {
			s.Members[i].Traffic = c.last.peers.traffic[m.ID]
		}
	}
}

// sampleTraffic reads the counters again and again, until each peer that has a connection has moved one, or the window ends.
func (c *Client) sampleTraffic(ctx context.Context, members []plan.Member) map[plan.ID]plan.Traffic {
	voters := slices.DeleteFunc(slices.Clone(members), func(m plan.Member) bool { return !serves(m) })
	if len(voters) == 0 {
		return nil
	}
	first, complete := c.readTraffic(ctx, voters, members)
	began, traffic := time.Now(), map[plan.ID]plan.Traffic{}
	for latest, pause := first, time.Duration(0); ; pause = plan.TrafficWindow / 5 {
		between, worthWaiting := time.Since(began), false
		for id, before := range first {
			after := latest[id]
			traffic[id] = plan.Traffic{Before: before, After: after, Between: between, Complete: complete}
			unmoved := after.BytesReceived == before.BytesReceived && after.SendFailures == before.SendFailures
			worthWaiting = worthWaiting || after.Connections > 0 && unmoved
		}
		if !worthWaiting || !complete || between > plan.TrafficWindow {
			return traffic
		}
		time.Sleep(pause)
		// A linearizable read makes the leader send heartbeats at once, whatever its interval.
		if p := c.probeEtcd(ctx, voters[0].Endpoint); p.Etcd == nil || !p.Etcd.Linearizable {
			complete = false
		} else {
			latest, complete = c.readTraffic(ctx, voters, members)
		}
	}
}

// readTraffic also reports whether every voter gave its figures.
func (c *Client) readTraffic(ctx context.Context, voters, peers []plan.Member) (_ map[plan.ID]plan.PeerCounters, complete bool) {
	pages, errs := make([]gauges.Page, len(voters)), make([]error, len(voters))
	var wg sync.WaitGroup
	for i, m := range voters {
		wg.Go(func() { pages[i], errs[i] = c.metrics(ctx, m) })
	}
	wg.Wait()
	counts := map[plan.ID]plan.PeerCounters{}
	for _, peer := range peers {
		if !silent(peer) {
			continue
		}
		var t plan.PeerCounters
		for _, page := range pages {
			t.Connections += page.SumWith("etcd_network_active_peers", label("Remote", peer.ID))
			t.BytesReceived += page.SumWith("etcd_network_peer_received_bytes_total", label("From", peer.ID))
			t.SendFailures += page.SumWith("etcd_network_peer_sent_failures_total", label("To", peer.ID))
		}
		counts[peer.ID] = t
	}
	return counts, errors.Join(errs...) == nil
}
