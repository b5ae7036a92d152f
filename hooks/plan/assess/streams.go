package assess

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

// The leader has two streams to each member: one for entries, and one for the rest. When the member's packets
// vanish, the first fills its socket, blocks and is given up. Its entries then pass to the second, which may do
// the same. While either is blocked, removing the member stops all that the leader sends, to anyone.
// A busy cluster is through with both in 21 s, and a quiet one may not begin for minutes, so no fixed wait is safe.
const (
	// writeTimeout is etcd's. When it ends, the write is counted as sent, and closing the connection blocks for as long again.
	writeTimeout = 5 * time.Second
	longestBlock = 2*writeTimeout + 500*time.Millisecond
	// quietRate, in bytes a second, is unlikely to fill a socket between a reading and the removal.
	quietRate = 8000
	// streamPatience bounds the wait for counters that never say. blindPatience is the whole wait where there are none.
	streamPatience = 90 * time.Second
	blindPatience  = 25 * time.Second
)

// timeVanishing keeps a clock for each member whose packets may be vanishing, until it is reached again.
func (f *Facts) timeVanishing() {
	if !f.quorum {
		return
	}
	f.rec.Vanishing = plan.Without(f.rec.Vanishing, func(v plan.Vanishing) bool {
		m := f.OfMember(v.Member)
		return m == nil || m.isReached() || f.InFuture(v.Since)
	})
	for _, m := range f.machines {
		if m.mayLosePackets() && f.vanishingSince(m).IsZero() {
			f.rec.Vanishing = plan.With(f.rec.Vanishing, plan.Vanishing{Member: m.member.ID, Since: f.Now()})
		}
	}
}

func (m *Machine) isReached() bool {
	return m.Serves() || m.health == Unseen || m.IsLearner() && m.status != nil
}

func (m *Machine) mayLosePackets() bool {
	return m.member != nil && m.member.Streams.Asked && !m.isReached()
}

func (f *Facts) vanishingSince(m *Machine) time.Time {
	if i := slices.IndexFunc(f.rec.Vanishing, func(v plan.Vanishing) bool { return v.Member == m.member.ID }); i >= 0 {
		return f.rec.Vanishing[i].Since
	}
	return time.Time{}
}

// MayBlockLeader reports whether the leader may be stuck in a write to the member, and until when at most that is believed.
func (f *Facts) MayBlockLeader(m *Machine) (until time.Time, may bool) {
	if !m.mayLosePackets() {
		return time.Time{}, false
	}
	readings, patience := m.member.Streams.Readings, streamPatience
	if len(readings) == 0 {
		patience = blindPatience
	}
	until = f.vanishingSince(m).Add(patience)
	free := len(readings) > 1 && (bothGivenUp(readings) || bothFlow(readings) || onlyHeartbeatsFlow(readings))
	return until, !free && f.Now().Before(until)
}

// bothGivenUp takes two failures with no byte sent, since the first may be that of the first stream alone.
func bothGivenUp(readings []plan.StreamReading) bool {
	last := readings[len(readings)-1]
	return slices.ContainsFunc(readings, func(r plan.StreamReading) bool { return r.Sent == last.Sent && last.Failures >= r.Failures+2 })
}

// bothFlow holds if the member is sent all that a follower is, and either takes it or is sent little.
func bothFlow(readings []plan.StreamReading) bool {
	first, before, last := readings[0], readings[len(readings)-2], readings[len(readings)-1]
	quiet := last.Sent-before.Sent < quietRate*last.At.Sub(before.At).Seconds()
	heard := last.Received > before.Received
	return last.Sent > before.Sent && !fallsBehind(before, last) && (heard || quiet && !fallsBehind(first, last))
}

// onlyHeartbeatsFlow holds if the entries stopped longer ago than a stream can block, and the second stream has moved since.
func onlyHeartbeatsFlow(readings []plan.StreamReading) bool {
	if len(readings) < 3 {
		return false
	}
	earlier, before, last := readings[len(readings)-3], readings[len(readings)-2], readings[len(readings)-1]
	// One rise may be a write that timed out. Two within that timeout cannot be.
	moves := earlier.Sent < before.Sent && before.Sent < last.Sent && last.At.Sub(earlier.At) < writeTimeout
	// A failure means that the second stream has just taken over the backlog, and is close to full.
	return moves && last.Failures == readings[0].Failures && slices.ContainsFunc(readings, func(r plan.StreamReading) bool {
		return before.At.Sub(r.At) > longestBlock && fallsBehind(readings[0], r)
	})
}

// fallsBehind allows for a heartbeat that fell between two counters, and for ids of different lengths.
func fallsBehind(from, to plan.StreamReading) bool {
	return to.Sent-from.Sent < 0.9*(to.SentToFollower-from.SentToFollower)-40
}
