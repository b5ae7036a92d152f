package network

import "fmt"

// A Fault is a rule of nftables for the packets that come in, and one for those that go out.
type Fault struct{ in, out string }

var (
	// CutFromPeers drops all that passes between the machine and the other machines.
	CutFromPeers = Fault{in: "ip saddr PEERS drop", out: "ip daddr PEERS drop"}
	// DeafToPeers drops what the other machines send it. What it sends arrives.
	DeafToPeers = Fault{in: CutFromPeers.in}
	// MuteToPeers drops what it sends to the other machines. What they send arrives.
	MuteToPeers = Fault{out: CutFromPeers.out}
	// CutFromFunction drops the function's calls to the machine. It still reaches AWS, its peers and the test's clients.
	CutFromFunction = Fault{in: "ip saddr FUNCTION tcp dport 2378-2383 drop"}
)

// ClosedPort drops new connections to a port, as a security group that lacks it does. Open ones go on.
func ClosedPort(port uint16) Fault {
	return Fault{in: fmt.Sprintf("tcp dport %d tcp flags & (syn|ack) == syn drop", port)}
}

// Loss drops that share of the packets that come in, at random.
func Loss(percent int) Fault {
	return Fault{in: fmt.Sprintf("numgen random mod 100 < %d drop", percent)}
}
