package node_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"etcd-usher/internal/pki"
	"etcd-usher/internal/settings"
	"etcd-usher/internal/ticket"
	"etcd-usher/testenv"
	"etcd-usher/testenv/machine"
)

func TestMain(m *testing.M) {
	testenv.Dispatch()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// node is a machine that runs `usher join` and real etcd. The test plays the function.
type node struct {
	*machine.Machine
	t   *testing.T
	tls *tls.Config // nil with TLS off
}

func plainNode(t *testing.T, image machine.Image) *node {
	n := newNode(t, image)
	n.PowerOn()
	return n
}

// tlsNode has its own certificate, which bears the function's name and so serves the test too.
func tlsNode(t *testing.T, image machine.Image) *node {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	image.Env = slices.Concat(image.Env, []string{"USHER_TLS=own", "ETCD_TRUSTED_CA_FILE=" + certFile})
	image.Flags = slices.Concat(image.Flags, []string{"--cert-file", certFile, "--key-file=" + keyFile})
	n := newNode(t, image)
	keyPEM := must(pki.NewKey())
	key := must(pki.ParseKey(keyPEM))
	cert := &x509.Certificate{Subject: pkix.Name{CommonName: settings.FunctionCN}, IPAddresses: []net.IP{n.Address.AsSlice()}, NotAfter: time.Now().Add(time.Hour)}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key))})
	check(os.WriteFile(certFile, certPEM, 0o600))
	check(os.WriteFile(keyFile, []byte(keyPEM), 0o600))
	n.tls = tlsConfig(certFile, keyFile)
	n.PowerOn()
	return n
}

func tlsConfig(certFile, keyFile string) *tls.Config {
	cert := string(must(os.ReadFile(certFile)))
	config, _, err := pki.Bundle{CA: cert, Cert: cert, Key: string(must(os.ReadFile(keyFile)))}.Config()
	return must(config, err)
}

func newNode(t *testing.T, image machine.Image) *node {
	const id = "i-0000000a"
	bin := t.TempDir()
	for _, name := range []string{"usher", "etcd", "etcdutl"} {
		check(os.Symlink(must(os.Executable()), filepath.Join(bin, name)))
	}
	rack := must(machine.NewRack(machine.Options{
		Dir: t.TempDir(), Usher: filepath.Join(bin, "usher"), Etcd: filepath.Join(bin, "etcd"), Image: image,
		Env: func() []string {
			return []string{"USHER_CLUSTER=test", "USHER_TLS=off", "ETCD_BCRYPT_COST=4", "AWS_EC2_METADATA_DISABLED=true", "PATH=" + bin + ":" + os.Getenv("PATH")}
		},
	}))
	rack.Create(id, rack.Subnet().Addr().Next().Next())
	n := &node{Machine: rack.Machine(id), t: t}
	t.Cleanup(func() {
		check(rack.Close())
		if log := n.Log(); t.Failed() {
			t.Log(log[max(0, len(log)-3000):])
		}
	})
	return n
}

func (n *node) url(port uint16) string {
	if n.tls != nil {
		return "https://" + netip.AddrPortFrom(n.Address, port).String()
	}
	return "http://" + netip.AddrPortFrom(n.Address, port).String()
}

func (n *node) call(method, path string, body []byte) ([]byte, error) {
	req := must(http.NewRequestWithContext(n.t.Context(), method, n.url(ticket.NodePort)+path, bytes.NewReader(body)))
	resp, err := (&http.Transport{TLSClientConfig: n.tls, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return reply, err
}

func (n *node) await(what string, holds func() bool) {
	n.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			n.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (n *node) hello() (hello ticket.Hello) {
	n.t.Helper()
	n.await("a hello", func() bool {
		reply, err := n.call(http.MethodGet, ticket.HelloPath+"?revision", nil)
		return err == nil && json.Unmarshal(reply, &hello) == nil
	})
	return hello
}

// offer sends a ticket for a cluster of one, with the current nonce unless it has another.
func (n *node) offer(t ticket.Ticket) error {
	t.Nonce, t.Members = cmp.Or(t.Nonce, n.hello().Nonce), n.ID+"="+n.url(ticket.PeerPort)
	_, err := n.call(http.MethodPost, ticket.TicketPath, must(json.Marshal(t)))
	return err
}

func (n *node) send(t ticket.Ticket) {
	n.t.Helper()
	if err := n.offer(t); err != nil {
		n.t.Fatalf("the %s ticket: %v", t.Kind, err)
	}
}

// start sends a Found or Restore ticket, and returns a client once etcd serves.
func (n *node) start(kind ticket.Kind, token string) *clientv3.Client {
	n.t.Helper()
	n.send(ticket.Ticket{Kind: kind, Token: token})
	web := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: n.tls, DisableKeepAlives: true}}
	n.await("etcd", func() bool {
		resp, err := web.Get(n.url(ticket.ClientPort) + "/version")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{n.url(ticket.ClientPort)}, TLS: n.tls, Logger: zap.NewNop()}))
	n.t.Cleanup(func() { _ = client.Close() })
	return client
}

// outcome waits for the rehearsal to end, by when its scratch space must be gone.
func (n *node) outcome() (r ticket.Rehearsal) {
	n.t.Helper()
	n.await("the rehearsal's end", func() bool {
		r = n.hello().Rehearsal
		return r.Ended
	})
	if n.has("restore") {
		n.t.Error("the scratch space is still there")
	}
	return r
}

// has reports whether a path exists under the node's own folder.
func (n *node) has(path string) bool {
	_, err := os.Stat(filepath.Join(n.DataDir, "usher", path))
	return err == nil
}

// within bounds a call to etcd, whose client would otherwise wait for ever.
func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}
