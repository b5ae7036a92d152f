package network

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// subnets counts those made so far. None is used twice.
var subnets atomic.Uint32

// Subnet is one environment's /24 on the bridge.
type Subnet struct {
	Prefix netip.Prefix
	// Services is where the simulator listens, and where the function's and the operator's packets come from.
	Services netip.Addr
	// Clients is where a test's own packets come from, so that a rule can cut off the function alone.
	Clients netip.Addr

	disturbed atomic.Int64 // Unix nanoseconds

	mu    sync.Mutex
	links map[netip.Addr]*Link
	delay time.Duration
}

// NewSubnet adds a subnet to the bridge.
func NewSubnet() (*Subnet, error) {
	if !isolated {
		return nil, errors.New("machines in namespaces need network.Isolate in TestMain")
	}
	n := subnets.Add(1)
	base := netip.AddrFrom4([4]byte{10, byte(n >> 8), byte(n), 0})
	s := &Subnet{Prefix: netip.PrefixFrom(base, 24), Services: base.Next(), Clients: base.Next().Next(), links: map[netip.Addr]*Link{}}
	return s, run(fmt.Sprintf("address add %s/24 dev %s\naddress add %s/24 dev %[2]s", s.Services, bridge, s.Clients), "ip", "-batch", "-")
}

// Link returns the link that has an address, and makes it if there is none. A link outlives its machine, as an
// address in a VPC does: what is sent there vanishes, and no failed ARP tells the sender so.
func (s *Subnet) Link(address netip.Addr) (*Link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.links[address]
	if l == nil {
		l = &Link{subnet: s, address: address, off: true}
		if err := l.create(); err != nil {
			return nil, err
		}
		s.links[address] = l
	}
	return l, l.change(func() { l.faults = nil })
}

// Disturbed is when a fault last began.
func (s *Subnet) Disturbed() time.Time { return time.Unix(0, s.disturbed.Load()) }

// Close deletes the namespaces.
func (s *Subnet) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var commands []string
	for _, l := range s.links {
		commands = append(commands, "netns delete "+l.name())
		if l.tunnel != nil {
			_ = l.tunnel.Close() // that only ends its relay
		}
	}
	clear(s.links)
	return run(strings.Join(commands, "\n"), "ip", "-batch", "-")
}

func (s *Subnet) last() netip.Addr {
	a := s.Prefix.Addr().As4()
	a[3] = 254
	return netip.AddrFrom4(a)
}
