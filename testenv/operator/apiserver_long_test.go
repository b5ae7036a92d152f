//go:build long

package operator

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/machine"
	"etcd-usher/testenv/tools"
)

// balance passes each connection to one of the published voters, as a load balancer does.
func balance(ctx context.Context, listener net.Listener, e *testenv.Env) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			voters := e.Endpoints()
			member, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(voters[rand.N(len(voters))], "https://"))
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(member, client); _ = member.Close() }()
			_, _ = io.Copy(client, member)
		}()
	}
}

type apiServer struct {
	url       string
	transport *http.Transport
}

func startAPIServer(t *testing.T, c *testenv.T, etcd string) apiServer {
	t.Helper()
	dir, host, ca := t.TempDir(), spareAddress(c.Env).String(), newCA()
	c.Usher("cert", "kube-apiserver", "--out", filepath.Join(dir, "etcd"))
	client, own, tokens := filesIn(filepath.Join(dir, "etcd")), filesIn(dir), filepath.Join(dir, "tokens.csv")
	c.Must(ca.write(dir, "apiserver", host))
	c.Must(os.WriteFile(tokens, []byte("dummy,admin,1,system:masters\n"), 0o600))
	spawn(t, []string{"HOME=" + dir}, tools.Path(t, "kubernetes/bin/kube-apiserver"),
		"--etcd-servers="+etcd, "--etcd-cafile="+client.CA, "--etcd-certfile="+client.Cert, "--etcd-keyfile="+client.Key,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port=6443", "--endpoint-reconciler-type=none",
		"--tls-cert-file="+own.Cert, "--tls-private-key-file="+own.Key, "--token-auth-file="+tokens, "--authorization-mode=AlwaysAllow",
		"--service-account-issuer=test", "--service-account-key-file="+own.Cert, "--service-account-signing-key-file="+own.Key,
		"--service-cluster-ip-range=127.255.255.0/24")
	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	api := apiServer{"https://" + host + ":6443", &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
	c.Wait(func(ctx context.Context, _ *testenv.Env) error {
		body, err := api.do(ctx, http.MethodGet, "/api/v1/namespaces/default", "")
		if err != nil {
			return err
		}
		return body.Close()
	})
	return api
}

func (a apiServer) do(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	req := must(http.NewRequestWithContext(ctx, method, a.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer dummy")
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// A conflict means that an earlier try took effect.
	if resp.StatusCode/100 == 2 || resp.StatusCode == http.StatusConflict {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return nil, fmt.Errorf("%s: %s", resp.Status, text)
}

func TestLongKubeAPIServerKeepsItsWatchWhileAllMembersAreReplaced(t *testing.T) {
	t.Parallel()
	c := testenv.NewCluster(t, testenv.Options{Size: 3, Setup: func(e *testenv.Env) error {
		e.Rack.SetImage(machine.Image{Env: []string{"USHER_SERVER_NAMES=" + spareAddress(e).String()}})
		return nil
	}})
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", spareAddress(c.Env).String()+":2379"))
	defer listener.Close()
	go balance(t.Context(), listener, c.Env)
	api := startAPIServer(t, c, "https://"+listener.Addr().String())

	const maps = "/api/v1/namespaces/default/configmaps"
	var watch io.ReadCloser
	c.Wait(func(context.Context, *testenv.Env) (err error) {
		watch, err = api.do(t.Context(), http.MethodGet, maps+"?watch=true", "")
		return err
	})
	defer watch.Close()
	events := bufio.NewScanner(watch)

	// Each object must come through the one watch before the next is made.
	var replaced atomic.Bool
	var made, retries int
	result := make(chan error, 1)
	go func() {
		for last := false; !last; made++ {
			last = replaced.Load()
			name := fmt.Sprintf(`"name":"object-%d"`, made)
			for t.Context().Err() == nil {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				body, err := api.do(ctx, http.MethodPost, maps, `{"metadata":{`+name+`}}`)
				if cancel(); err == nil {
					_ = body.Close()
					break
				}
				retries++
			}
			if !events.Scan() || contains(events.Text(), `"ADDED"`, name) != nil {
				result <- fmt.Errorf("the watch gave %q for %s (error: %v)", events.Text(), name, events.Err()) //nolint:errorlint // it may be nil
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
		result <- nil
	}()
	replaceAll(t, c)
	replaced.Store(true)
	select {
	case err := <-result:
		c.Must(err)
		t.Logf("%d objects came through one watch; %d requests were tried again", made, retries)
	case <-time.After(c.Patience):
		t.Fatal("the API server no longer serves, or its watch is silent")
	}
}
