package node_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"etcd-usher/internal/ticket"
	"etcd-usher/testenv"
	"etcd-usher/testenv/machine"
)

func someSnapshot(t *testing.T) []byte {
	return save(t, plainNode(t, machine.Image{}).start(ticket.Found, "old"))
}

func TestStagedDataOutlastsAPowerCutButNotItsTimeOrItsInstance(t *testing.T) {
	testenv.Parallel(t)
	snapshot, n := someSnapshot(t), plainNode(t, machine.Image{})
	r := n.passes(rehearsalOf(t, snapshot))
	if n.Reboot(0); n.hello().Rehearsal != r {
		t.Fatalf("after a power cut: %+v", n.hello())
	}
	if n.offer(ticket.Ticket{Kind: ticket.Restore, Token: "another"}) == nil {
		t.Fatal("data was restored under another token")
	}
	n.cutOver(r)

	r = n.passes(rehearsalOf(t, snapshot))
	n.PowerOff()
	report, nearlyDue := filepath.Join(n.DataDir, "usher/staged/report.json"), must(json.Marshal(time.Now().Add(3*time.Second-30*time.Minute)))
	check(os.WriteFile(report, regexp.MustCompile(`"proved":"[^"]*"`).ReplaceAll(must(os.ReadFile(report)), append([]byte(`"proved":`), nearlyDue...)), 0o600))
	n.PowerOn()
	n.await("the staged data to expire", func() bool { return !n.hello().Rehearsal.Staged && !n.has("staged") })
	if n.send(ticket.Ticket{Kind: ticket.Reset}); n.offer(ticket.Ticket{Kind: ticket.Restore, Token: r.Token}) == nil {
		t.Fatal("expired data was restored")
	}

	n.passes(rehearsalOf(t, snapshot))
	n.SetImage(machine.Image{Env: []string{"USHER_INSTANCE_ID=i-0000000b"}})
	if n.Reboot(0); n.hello().Rehearsal != (ticket.Rehearsal{}) {
		t.Errorf("an instance launched from this disk reports %+v", n.hello())
	}
	n.await("another instance's staged data to go", func() bool { return !n.has("staged") })
}

func TestARehearsalOutlastsOtherTicketsButNotAnotherRehearsalOrACrash(t *testing.T) {
	testenv.Parallel(t)
	snapshot, n, proceed := someSnapshot(t), plainNode(t, machine.Image{}), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(snapshot[:len(snapshot)/2])
		_ = http.NewResponseController(w).Flush()
		select {
		case <-proceed:
			_, _ = w.Write(snapshot[len(snapshot)/2:])
		case <-r.Context().Done():
		}
	}))
	defer slow.Close()
	defer n.PowerOff()
	beginSlowly := func(token string) {
		n.send(ticket.Ticket{Kind: ticket.Rehearse, Token: token, SnapshotURL: slow.URL, SnapshotSize: int64(len(snapshot))})
		n.await("half of the download", func() bool { return n.hello().Rehearsal.Doing == "downloading the snapshot: 50%" })
	}
	stale := rehearsalOf(t, snapshot)
	if stale.Nonce = "old"; n.offer(stale) == nil {
		t.Error("a ticket with an old nonce was obeyed")
	}

	beginSlowly("crashed")
	n.Reboot(0)
	n.await("the scratch space to be cleaned", func() bool { return n.hello().Rehearsal.Token == "" && !n.has("restore") })

	beginSlowly("replaced")
	n.passes(rehearsalOf(t, snapshot))

	beginSlowly("last")
	n.start(ticket.Found, "meanwhile")
	n.send(ticket.Ticket{Kind: ticket.Reset})
	close(proceed)
	if r := n.outcome(); r.Token != "last" || r.Problem != "" || n.has("staged") {
		t.Errorf("got %+v, and staged data: %t", r, n.has("staged"))
	}
}

// lingering is an etcd that notes its arguments, and when asked to stop waits until the file "go" exists.
const lingering = `#!/bin/sh
[ "$1" = --version ] && exec etcd "$@"
trap 'asked=yes' TERM
echo "$@" >args
etcd "$@" &
until [ "$asked" ] && [ -e go ]; do sleep 0.05; done
kill $! && wait
`

func TestNoClientCanReachARehearsal(t *testing.T) {
	testenv.Parallel(t)
	script := filepath.Join(t.TempDir(), "lingering")
	check(os.WriteFile(script, []byte(lingering), 0o700))
	image := machine.Image{
		Etcd: script, Flags: []string{"--listen-client-urls", "http://{address}:3001", "-listen-peer-urls=http://{address}:3002", "--client-crl-file", "/none"},
		Env: []string{"ETCD_LISTEN_CLIENT_HTTP_URLS=http://{address}:3003", "ETCD_LISTEN_METRICS_URLS=http://{address}:3004"},
	}
	rehearse := rehearsalOf(t, someSnapshot(t))
	for _, n := range []*node{plainNode(t, image), tlsNode(t, image)} {
		n.send(rehearse)
		var private [][]byte
		n.await("the private etcd", func() bool {
			args, _ := os.ReadFile(filepath.Join(n.Dir, "args"))
			private = regexp.MustCompile(`--listen-client-urls=https://(127\.0\.0\.1:\d+)`).FindSubmatch(args)
			return private != nil
		})
		answers := func(scheme string, config *tls.Config) bool {
			web := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
			resp, err := web.Get(scheme + "://" + string(private[1]) + "/version")
			return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
		}
		throwaway := tlsConfig(filepath.Join(n.DataDir, "usher/restore/cert.pem"), filepath.Join(n.DataDir, "usher/restore/key.pem"))
		n.await("an answer for the throwaway certificate", func() bool { return answers("https", throwaway) })

		client := &tls.Config{RootCAs: throwaway.RootCAs}
		if n.tls != nil {
			client.Certificates = n.tls.Certificates
		}
		if answers("http", nil) || answers("https", client) {
			t.Error("a client got in")
		}
		for _, port := range []uint16{3001, 3002, 3003, 3004, ticket.PeerPort, ticket.MetricsPort} {
			if _, err := net.Dial("tcp", netip.AddrPortFrom(n.Address, port).String()); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("port %d is open: %v", port, err)
			}
		}
		check(os.WriteFile(filepath.Join(n.Dir, "go"), nil, 0o600))
		if r := n.outcome(); r.Problem != "" {
			t.Error(r.Problem)
		}
	}
}
