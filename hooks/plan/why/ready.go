package why

// This file holds what is said of self-joining nodes, whose vote does not show that they work.

// What stands in the way of calling a node ready.
const (
	APIServerFailing Plain = "api-server-failing"
	APIServerRefuses Plain = "api-server-refuses"
	APIServerClosed  Plain = "api-server-closed"
	APIServerSilent  Plain = "api-server-silent"
)

// NeverReady lets a voter go without a replacement.
const NeverReady Plain = "never-ready"

// Evidence, in the types below, is one of the four above.
type (
	// NotYetReady keeps a voter's launch hook open.
	NotYetReady struct {
		reason
		Evidence Reason
	}
	// HeldForReadiness names the voter that would take the place of a leaving one.
	HeldForReadiness struct {
		reason
		Voter    string
		Evidence Reason
	}
	// JoinerNotReady names a new member whose join a removal could fail.
	JoinerNotReady struct {
		reason
		Joiner string
	}
)
