package node

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"etcd-usher/internal/gauges"
	"etcd-usher/internal/ticket"
)

func TestIdentityComesFromInstanceMetadata(t *testing.T) {
	for want, entries := range map[string]map[string]string{
		"127.0.0.7":   {"local-ipv4": "127.0.0.7", "ipv6": "2001:db8::1"},
		"2001:db8::1": {"ipv6": "2001:DB8:0:0:0:0:0:1\n2001:db8::2"},
		"2001:db8::3": {"local-ipv4": "169.254.7.7", "ipv6": "2001:db8::3"},
	} {
		entries["token"], entries["instance-id"] = "t", "i-0aaaaaaaaaaaaaaa1"
		mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
			if text, ok := entries[filepath.Base(r.URL.Path)]; ok {
				_, _ = w.Write([]byte(text))
			} else {
				http.NotFound(w, r)
			}
		}))
		var instance string
		var addr netip.Addr
		err := fromMetadata(t.Context(), imds.New(imds.Options{Endpoint: mock.URL, ClientEnableState: imds.ClientEnabled}), &instance, &addr)
		if mock.Close(); err != nil || instance != entries["instance-id"] || addr.String() != want {
			t.Errorf("got %s, %s, %v; want %s", instance, addr, err, want)
		}
	}
}

func TestUsersSettingsWinInEveryForm(t *testing.T) {
	c, err := newEtcdCommand([]string{"true", "--data-dir", "/a", "-data-dir=/b c", "--client-cert-auth"}, []string{"ETCD_NAME=nixos", "ETCD_CERT_FILE=/cert", "ETCD_KEY_FILE="})
	if err != nil {
		t.Fatal(err)
	}
	if got := c.setting("data-dir", ""); got != "/b c" {
		t.Errorf("data-dir is %q", got)
	}
	args := c.with([]flag{{"name", "i-1"}, {"data-dir", "/ours"}, {"cert-file", "/ours"}, {"client-cert-auth", "true"}})
	if added := args[len(c.args):]; !slices.Equal(added, []string{"--name=i-1"}) || !slices.Equal(c.env, []string{"ETCD_CERT_FILE=/cert"}) {
		t.Errorf("added %q, with environment %q", added, c.env)
	}
}

func TestFlagsThatChooseAClusterAreRefused(t *testing.T) {
	for want, c := range map[string]struct{ args, env []string }{
		"--initial-cluster (": {args: []string{"--initial-cluster=a=b"}},
		"--force-new-cluster": {args: []string{"-force-new-cluster"}},
		"--wal-dir":           {env: []string{"ETCD_WAL_DIR=/wal"}},
	} {
		if _, err := newEtcdCommand(append([]string{"true"}, c.args...), c.env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhoseDataItIs(t *testing.T) {
	const format1 = `{"format":1,"cluster":"prod","instance":"i-1"}` // a stored format: every release must read it
	for text, want := range map[string]string{
		format1: "own", "": "foreign", "{": "damaged",
		strings.Replace(format1, "i-1", "i-2", 1):   "foreign",
		strings.Replace(format1, "prod", "test", 1): "foreign",
		strings.Replace(format1, ":1,", ":2,", 1):   "format 2",
	} {
		d := dataDir{t.TempDir(), owner{Cluster: "prod", Instance: "i-1"}}
		write(t, filepath.Join(d.member(), "wal", "0.wal"), "log")
		if text != "" {
			write(t, d.ours("owner.json"), text)
		}
		own, foreign, err := d.inspect()
		if own != (want == "own") || foreign != (want == "foreign") || !own && !foreign && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: own %t, foreign %t, %v; want %s", text, own, foreign, err, want)
		}
		to, err := d.setAside("")
		if kept, _ := os.ReadFile(filepath.Join(to, "member", "wal", "0.wal")); err != nil || string(kept) != "log" {
			t.Errorf("the data was not kept: %v", err)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestATicketIsGoodOnce(t *testing.T) {
	n := &node{tickets: make(chan ticket.Ticket, 1), changed: make(chan struct{})}
	n.become(ticket.Waiting)
	found := ticket.Ticket{Kind: ticket.Found, Members: "a=b", Nonce: n.hello.Nonce}
	if _, err := n.obey(found); err != nil || <-n.tickets != found {
		t.Fatalf("a fresh ticket: %v", err)
	}
	if _, err := n.obey(ticket.Ticket{Kind: ticket.Found, Members: "a=b", Nonce: n.hello.Nonce}); err == nil {
		t.Error("a running node founded a cluster")
	}
	n.become(ticket.Waiting)
	if _, err := n.obey(found); err == nil {
		t.Error("a ticket that was held up on the way was obeyed")
	}
}

// deaf is a reply that nobody reads.
type deaf struct {
	*httptest.ResponseRecorder
	conn net.Conn
}

func (d deaf) Write(p []byte) (int, error)        { return d.conn.Write(p) }
func (d deaf) SetWriteDeadline(t time.Time) error { return d.conn.SetWriteDeadline(t) }

// etcd is held still for as long as the copy lasts.
func TestACopyEndsWhenItsReaderHasGone(t *testing.T) {
	n := &node{data: dataDir{path: t.TempDir()}}
	write(t, filepath.Join(n.data.member(), "snap", "db"), "data")
	synctest.Test(t, func(t *testing.T) {
		conn, _ := net.Pipe()
		defer time.AfterFunc(time.Hour, func() { _ = conn.Close() }).Stop()
		began := time.Now()
		n.sendData(deaf{httptest.NewRecorder(), conn}, nil)
		if held := time.Since(began); held == 0 || held > time.Minute {
			t.Errorf("the copy ended after %s of virtual time", held)
		}
	})
}

func TestNoRestartDuringASnapshot(t *testing.T) {
	const stalled = `etcd_network_snapshot_receive_success{From="a"} 1
etcd_network_snapshot_receive_inflights_total{From="a"} 0
etcd_server_snapshot_apply_in_progress_total 0
etcd_server_proposals_applied_total 110000
etcd_server_proposals_committed_total 110003
`
	if snapshotsDone(stalled) != 1 {
		t.Error("a stalled learner is not seen")
	}
	for _, change := range [][2]string{
		{`success{From="a"} 1`, `success{From="a"} 0`}, {`total{From="a"} 0`, `total{From="a"} 1`},
		{"progress_total 0", "progress_total 1"}, {"110000", "0"}, {"110003", "120000"},
	} {
		if snapshotsDone(gauges.Page(strings.Replace(stalled, change[0], change[1], 1))) != 0 {
			t.Errorf("it would be restarted with %s", change[1])
		}
	}
}
