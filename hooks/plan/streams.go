package plan

import "time"

// Streams is what the leader has counted for a member that takes no part, and whose host does not refuse packets.
type Streams struct {
	// Asked is set for such a member, even if nothing could be read.
	Asked bool
	// Readings are from one leader, oldest first. The last is from this look.
	Readings []StreamReading
}

// StreamReading is one reading of the leader's counters.
type StreamReading struct {
	At time.Time
	// Sent and Received are bytes to and from the member, and Failures the messages that could not be sent to it.
	Sent, Received, Failures float64
	// SentToFollower is the bytes to one follower that serves, for comparison.
	SentToFollower float64
}

// Vanishing is since when packets to a member may have been lost.
type Vanishing struct {
	Member ID        `json:"member"`
	Since  time.Time `json:"since"`
}
