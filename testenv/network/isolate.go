// Package network gives simulated machines network namespaces on one bridge, where packets can vanish as they
// do between real hosts. It needs Linux, util-linux, iproute2 and nftables, so only the long suite uses it.
package network

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

const (
	bridge = "bridge0"
	// inside is in the environment of a program that Isolate has started again.
	inside = "USHER_TEST_ISOLATED"
)

// isolated guards the host: until it is set, this package changes no network.
var isolated bool

// Isolate starts this program again in namespaces of its own, with one bridge and no way out, and returns only
// there. Nothing that it starts outlives it. Call it in TestMain, after testenv.Dispatch.
func Isolate() {
	enter := restart
	if os.Getenv(inside) != "" {
		enter = furnish
	}
	if err := enter(); err != nil {
		fmt.Fprintf(os.Stderr, "network namespaces: %v; see `.ci/install network`\n", err)
		os.Exit(1)
	}
	isolated = true
}

func restart() error {
	self, errSelf := os.Executable()
	unshare, errUnshare := exec.LookPath("unshare")
	// ip and nft are in sbin, which only root's PATH has.
	errPath := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	if err := errors.Join(errSelf, errUnshare, errPath, os.Setenv(inside, "1")); err != nil {
		return err
	}
	argv := []string{"unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		argv = append(argv, "--map-root-user")
	}
	// The shell stays as process 1, to reap orphans.
	argv = slices.Concat(argv, []string{"sh", "-c", `mount -t tmpfs tmpfs /run && "$@"; exit $?`, "sh", self}, os.Args[1:])
	return syscall.Exec(unshare, argv, os.Environ())
}

func furnish() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return fmt.Errorf("%s is set, but this is no new namespace", inside)
	}
	// A bridge with no address of its own borrows a port's, and changes it as ports come and go.
	return run("link set lo up\nlink add "+bridge+" address 02:00:00:00:00:01 up type bridge", "ip", "-batch", "-")
}

func run(input string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, out)
	}
	return nil
}
