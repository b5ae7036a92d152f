package machine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"etcd-usher/testenv/network"
)

const (
	restartDelay = 100 * time.Millisecond
	stopPatience = 10 * time.Second
)

// Machine is one instance's computer. AWS learns nothing of what is done here:
// a machine that is powered off still counts as running, like one that hangs.
type Machine struct {
	ID      string
	Address netip.Addr
	// Dir is the disk, and DataDir is etcd's directory on it.
	Dir, DataDir string
	// LogPath has all that the service has printed.
	LogPath string
	// Link is the machine's network namespace. It is nil on loopback.
	Link *network.Link

	rack *Rack

	mu      sync.Mutex
	image   Image
	cancel  context.CancelFunc // ends the service manager; nil while that is stopped
	process *Process
	started []time.Time
	linked  bool // its packets pass
	halted  bool
	since   time.Time // when halted last changed
}

// SetImage changes what the machine runs from its service's next start.
func (m *Machine) SetImage(image Image) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.image = image
}

// Image returns what the machine runs.
func (m *Machine) Image() Image {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.image
}

// Starts returns each time at which the command was started.
func (m *Machine) Starts() []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]time.Time(nil), m.started...)
}

// Halted reports whether the machine is off, frozen or has its service stopped,
// and since when that answer has held. A command that merely fails is not halted.
func (m *Machine) Halted() (halted bool, since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.halted, m.since
}

// setHalted needs the lock.
func (m *Machine) setHalted(halted bool) {
	if m.halted != halted {
		m.halted, m.since = halted, time.Now()
	}
}

// Log returns what the service has printed.
func (m *Machine) Log() string {
	log, _ := os.ReadFile(m.LogPath) // there is none before the first start
	return string(log)
}

// PowerOn starts the service after the image's boot delay.
func (m *Machine) PowerOn() { m.startAfter(m.Image().BootDelay) }

// PowerOff kills every process at once. In a namespace, nothing tells the other end of a connection.
func (m *Machine) PowerOff() {
	p := m.stopManager()
	m.mu.Lock()
	m.setLinked(false)
	m.mu.Unlock()
	if p != nil {
		p.Kill()
	}
}

// setLinked needs the lock.
func (m *Machine) setLinked(linked bool) {
	if m.Link != nil && m.linked != linked {
		m.linked = linked
		m.rack.fail(m.Link.SetPower(linked))
	}
}

// Reboot cuts the power and returns. The machine boots again after downtime.
func (m *Machine) Reboot(downtime time.Duration) {
	m.PowerOff()
	m.startAfter(downtime + m.Image().BootDelay)
}

// StartService starts the service at once, unless it is started.
func (m *Machine) StartService() { m.startAfter(0) }

// StopService ends the service with SIGTERM, as systemctl stop does.
func (m *Machine) StopService() {
	if p := m.stopManager(); p != nil {
		p.Stop(stopPatience)
	}
}

// Freeze suspends every process: connections are accepted and never answered.
func (m *Machine) Freeze() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		m.rack.disturbed.Store(time.Now().UnixNano())
		m.setHalted(true)
		m.process.Freeze()
	}
}

// Thaw undoes Freeze.
func (m *Machine) Thaw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		m.setHalted(m.cancel == nil)
		m.process.Thaw()
	}
}

// Wipe cuts the power and empties the disk. PowerOn brings the machine back.
func (m *Machine) Wipe() {
	m.PowerOff()
	m.rack.discardDisk(m)
}

func (m *Machine) stopManager() *Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cancel != nil {
		m.cancel()
		m.cancel = nil
		m.setHalted(true)
		m.rack.disturbed.Store(time.Now().UnixNano())
	}
	return m.process
}

func (m *Machine) startAfter(delay time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cancel == nil {
		ctx, cancel := context.WithCancel(context.Background())
		m.cancel = cancel
		m.setHalted(false)
		go m.manage(ctx, delay)
	}
}

// manage is the service manager.
func (m *Machine) manage(ctx context.Context, delay time.Duration) {
	for ; ; delay = restartDelay {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		if err := m.run(ctx); err != nil {
			if ctx.Err() == nil {
				m.logf("the service does not start: %v", err)
			}
			return
		}
	}
}

// run runs the command once. An error means that it could not be started.
func (m *Machine) run(ctx context.Context) error {
	m.mu.Lock()
	if ctx.Err() == nil {
		m.setLinked(true)
	}
	m.mu.Unlock()
	image := m.Image()
	if err := os.Mkdir(m.Dir, 0o700); err == nil && image.Prepare != nil {
		if err := image.Prepare(m); err != nil {
			return err
		}
	} else if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	cmd := m.command(image)
	if cmd == nil {
		return errors.New("the image has no command")
	}
	if err := m.installEtcdutl(image, cmd); err != nil {
		return err
	}
	log, err := m.openLog()
	if err != nil {
		return err
	}
	defer log.Close()

	// Under the lock, so that a power cut either prevents the start or sees it.
	m.mu.Lock()
	var p *Process
	if err = ctx.Err(); err == nil {
		p, err = Spawn(cmd, log)
	}
	if err == nil {
		m.process, m.started = p, append(m.started, time.Now())
	}
	m.mu.Unlock()
	if err == nil {
		_, _ = fmt.Fprintf(log, "service manager: the command ended: %v\n", p.Wait())
	}
	return err
}

func (m *Machine) openLog() (*os.File, error) {
	return os.OpenFile(m.LogPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (m *Machine) logf(format string, args ...any) {
	if log, err := m.openLog(); err == nil {
		defer log.Close()
		_, _ = fmt.Fprintf(log, "service manager: "+format+"\n", args...)
	}
}
