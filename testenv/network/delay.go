package network

import (
	"fmt"
	"net/netip"
	"time"
)

// SetDelay holds each packet between two machines for that long. Call it before the first machine is made.
// Such packets pass through this process, since not every kernel has netem.
func (s *Subnet) SetDelay(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delay = d
}

// addDelay routes the machine's packets for its peers into a tunnel, whose other end is ours.
func (l *Link) addDelay(d time.Duration) (err error) {
	name := "t" + l.name()
	if l.tunnel, err = openTunnel(name); err != nil {
		return err
	}
	if err := run("", "ip", "link", "set", name, "netns", l.name()); err != nil {
		return err
	}
	s := l.subnet
	routes := fmt.Sprintf("link set %s up\nroute replace %s dev %[1]s src %[3]s\nroute add %s dev eth0\nroute add %s dev eth0", name, s.Prefix, l.address, s.Services, s.Clients)
	go l.relay(d)
	return run(routes, l.Command("ip", "-batch", "-")...)
}

// relay ends when the tunnel is closed.
func (l *Link) relay(d time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	const mtu, headerLength = 1500, 20
	queue := make(chan packet, 4096)
	defer close(queue)
	go func() {
		for p := range queue {
			time.Sleep(time.Until(p.due))
			l.subnet.deliver(netip.AddrFrom4([4]byte(p.data[16:headerLength])), p.data)
		}
	}()
	for {
		data := make([]byte, mtu)
		n, err := l.tunnel.Read(data)
		if err != nil {
			return
		}
		if version := data[0] >> 4; version == 4 && n >= headerLength {
			queue <- packet{time.Now().Add(d), data[:n]}
		}
	}
}

func (s *Subnet) deliver(to netip.Addr, packet []byte) {
	s.mu.Lock()
	l := s.links[to]
	s.mu.Unlock()
	if l != nil {
		_, _ = l.tunnel.Write(packet) // a packet may be lost
	}
}
