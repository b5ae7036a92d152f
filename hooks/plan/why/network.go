package why

import "time"

// LeaderMayBeBlocked puts off the removal of a member whose packets vanish.
type LeaderMayBeBlocked struct {
	reason
	Until time.Time
}

// PeerPortClosed names a voter, and the peers that cannot connect to it.
type PeerPortClosed struct {
	reason
	Name, Port string
	From       []string
}
