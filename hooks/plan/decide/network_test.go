package decide_test

import (
	"maps"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/ticket"
)

// leaderCounts adds a reading of the leader's counters, which have grown by that much since the last.
func leaderCounts(more plan.StreamReading) func(*cast, *machine) {
	return func(c *cast, m *machine) {
		var r plan.StreamReading
		if n := len(m.streams.Readings); n > 0 {
			r = m.streams.Readings[n-1]
		}
		m.streams.Readings = append(m.streams.Readings, plan.StreamReading{
			At: c.now, Sent: r.Sent + more.Sent, Received: r.Received + more.Received,
			Failures: r.Failures + more.Failures, SentToFollower: r.SentToFollower + more.SentToFollower,
		})
	}
}

func (c *cast) observeNetwork(m *machine, member *plan.Member, s *plan.Survey) {
	member.Streams = m.streams
	if !m.portClosed {
		return
	}
	member.PeerURLs = []string{plan.URL("https", m.addr, ticket.PeerPort)}
	for _, peer := range c.machines {
		if peer != m {
			s.Links = append(s.Links, plan.Link{From: peer.member, To: m.member}, plan.Link{From: m.member, To: peer.member, Connections: 1})
		}
	}
}

func init() {
	const heartbeats, entries = 400, 400_000
	maps.Copy(machineVerbs, map[string]func(*cast, *machine){
		"has its peer port closed":     func(_ *cast, m *machine) { m.portClosed = true },
		"drops packets":                func(_ *cast, m *machine) { m.streams.Asked = true },
		"is sent nothing":              leaderCounts(plan.StreamReading{SentToFollower: entries}),
		"is sent only heartbeats":      leaderCounts(plan.StreamReading{Sent: heartbeats, SentToFollower: entries}),
		"is sent the little there is":  leaderCounts(plan.StreamReading{Sent: heartbeats, SentToFollower: heartbeats}),
		"is sent all of a heavy load":  leaderCounts(plan.StreamReading{Sent: entries, SentToFollower: entries}),
		"costs the leader one failure": leaderCounts(plan.StreamReading{Failures: 1, SentToFollower: entries}),
	})
}
