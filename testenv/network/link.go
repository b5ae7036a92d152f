package network

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"
)

// Link is one machine's network namespace, and its place on the bridge.
type Link struct {
	subnet  *Subnet
	address netip.Addr
	tunnel  *os.File // nil without a delay

	mu     sync.Mutex
	off    bool
	faults []Fault
}

func (l *Link) name() string { return l.address.String() }

// Path is the namespace's file.
func (l *Link) Path() string { return "/run/netns/" + l.name() }

// Command returns a command line that runs argv in the namespace, with the same process id.
func (l *Link) Command(argv ...string) []string {
	return append([]string{"nsenter", "--net=" + l.Path(), "--"}, argv...)
}

func (l *Link) create() error {
	outer := fmt.Sprintf("netns add %s\nlink add v%[1]s master %s up type veth peer name eth0 netns %[1]s", l.name(), bridge)
	if err := run(outer, "ip", "-batch", "-"); err != nil {
		return err
	}
	// The default route leads nowhere, but programs look for it to find their own address.
	inner := fmt.Sprintf("link set lo up\naddress add %s/24 dev eth0\nlink set eth0 up\nroute add default via %s", l.address, l.subnet.Services)
	if err := run(inner, l.Command("ip", "-batch", "-")...); err != nil || l.subnet.delay == 0 {
		return err
	}
	return l.addDelay(l.subnet.delay)
}

// SetPower drops every packet while the machine is off.
func (l *Link) SetPower(on bool) error { return l.change(func() { l.off = !on }) }

// Break adds faults. They hit open connections too, and last through a reboot.
func (l *Link) Break(faults ...Fault) error {
	l.subnet.disturbed.Store(time.Now().UnixNano())
	return l.change(func() { l.faults = append(l.faults, faults...) })
}

// Mend ends all faults.
func (l *Link) Mend() error { return l.change(func() { l.faults = nil }) }

// change replaces all the namespace's rules in one transaction.
func (l *Link) change(edit func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	var in, out string
	if l.off {
		in, out = "drop\n", "drop\n"
	}
	for _, f := range l.faults {
		in, out = in+f.in+"\n", out+f.out+"\n"
	}
	s := l.subnet
	names := strings.NewReplacer("FUNCTION", s.Services.String(), "PEERS", fmt.Sprintf("%s-%s", s.Clients.Next(), s.last()))
	return run(names.Replace(fmt.Sprintf(rules, in, out)), l.Command("nft", "-f", "-")...)
}

// rules leave alone what a machine sends to itself.
const rules = `table ip faults
delete table ip faults
table ip faults {
	chain in {
		type filter hook input priority 0
		iif lo accept
		%s
	}
	chain out {
		type filter hook postrouting priority 0
		oif lo accept
		%s
	}
}`
