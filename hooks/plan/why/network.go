package why

import "time"

// LeaderMayBeBlocked puts off the removal of a member whose packets vanish.
type LeaderMayBeBlocked struct {
	reason
	Until time.Time
}
