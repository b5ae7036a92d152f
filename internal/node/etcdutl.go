package node

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

// etcdutlDelay keeps the question of etcdutl's version out of the way of a join, which wants the CPU.
const etcdutlDelay = 2 * time.Second

var etcdutlVersionLine = regexp.MustCompile(`etcdutl version: (\S+)`)

// learnEtcdutl puts etcdutl's version in the hello. While there is none it asks again, so one can be installed late.
func (n *node) learnEtcdutl(ctx context.Context) {
	var known bool
	if n.update(func() { known = n.hello.Etcdutl != "" }); known {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	out, _ := n.etcd.etcdutl(ctx, "version") // to give no version is how a node says that it has no etcdutl
	if m := etcdutlVersionLine.FindStringSubmatch(out); m != nil {
		n.update(func() { n.hello.Etcdutl = m[1] })
	}
}

// etcdutl runs etcd's offline tool and returns what it printed. The one beside etcd is of the same release.
func (c *etcdCommand) etcdutl(ctx context.Context, args ...string) (string, error) {
	path, err := exec.LookPath(filepath.Join(filepath.Dir(c.path), "etcdutl"))
	if err != nil {
		path, err = exec.LookPath("etcdutl")
	}
	if err != nil {
		return "", errors.New("there is no etcdutl beside etcd or on the PATH")
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.SysProcAttr, cmd.WaitDelay = dieWithParent(), time.Second
	runtime.LockOSThread() // the parent, for dieWithParent, is the thread
	defer runtime.UnlockOSThread()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", failedWith("etcdutl "+args[0], string(out), err)
	}
	return string(out), nil
}
