//go:build long

package scenarios

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"path"
	"regexp"
	"sync/atomic"
	"testing"

	"etcd-usher/internal/ticket"
	"etcd-usher/testenv"
	"etcd-usher/testenv/machine"
)

// A networkFault stands between a request to a machine and its effect. The operation is the last
// word of the path, such as MemberAdd. proceed reports whether the machine accepted the request.
// An error leaves the caller without a reply.
type networkFault func(instance, operation string, proceed func() (accepted bool)) error

func passAll(_, _ string, proceed func() bool) error { proceed(); return nil }

var errCut = errors.New("cut by the test")

// proxy carries all that is sent to the machines' client and node ports. Peers talk directly.
type proxy struct {
	fault        atomic.Pointer[networkFault]
	http1, http2 http.Transport
	// overcount has every member count its dead peers as active, as about one in four does after a snapshot.
	overcount atomic.Bool
}

var inactivePeer = regexp.MustCompile(`(?m)^(etcd_network_active_peers\S+) 0$`)

// startBehindProxy starts a cluster without TLS, each of whose nodes listens on a hidden
// address while the proxy answers at the instance's own.
func startBehindProxy(t *testing.T, o testenv.Options) (*cluster, *proxy) {
	t.Helper()
	p, etcd := &proxy{}, script(t, "etcd-behind-proxy")
	p.http2.Protocols = new(http.Protocols)
	p.http2.Protocols.SetUnencryptedHTTP2(true)
	p.set(passAll)
	o.TLS = "off"
	o.Image.Prepare = func(m *machine.Machine) error {
		return errors.Join(p.listen(t, m, ticket.ClientPort), p.listen(t, m, ticket.NodePort))
	}
	o.Image.Command = func(m *machine.Machine) []string {
		return append([]string{
			"env", "FRONT=" + m.Address.String(), "USHER_ADDRESS=" + hidden(m).String(),
			"usher", "join", "--", etcd, "--data-dir", m.DataDir,
		}, m.Image().Flags...)
	}
	return start(t, o), p
}

// hidden is in the upper half of the rack's subnet, which no test launches enough instances to reach.
func hidden(m *machine.Machine) netip.Addr {
	a := m.Address.As4()
	a[3] += 128
	return netip.AddrFrom4(a)
}

func (p *proxy) set(fault networkFault) { p.fault.Store(&fault) }

func (p *proxy) listen(t *testing.T, m *machine.Machine, port uint16) error {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(m.Address, port).String())
	if err != nil {
		return err
	}
	server := &http.Server{Protocols: new(http.Protocols), Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", netip.AddrPortFrom(hidden(m), port).String()
		},
		Transport:    route{p, m.ID},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return nil
}

// route is the way to one instance.
type route struct {
	*proxy
	instance string
}

// RoundTrip holds the whole reply back until the fault has had its say. gRPC's verdict comes last.
func (r route) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := &r.http1
	if req.ProtoMajor == 2 {
		transport = &r.http2
	}
	var reply *http.Response
	var body []byte
	err := errCut
	cut := (*r.fault.Load())(r.instance, path.Base(req.URL.Path), func() bool {
		if reply, err = transport.RoundTrip(req); err != nil { //nolint:bodyclose // closed just below
			return false
		}
		defer reply.Body.Close()
		body, err = io.ReadAll(reply.Body)
		return err == nil && reply.StatusCode == http.StatusOK && (req.ProtoMajor == 1 || reply.Trailer.Get("Grpc-Status") == "0")
	})
	if err := errors.Join(err, cut); err != nil {
		return nil, err
	}
	if status := reply.Header.Values("Grpc-Status"); status != nil {
		// A refusal is one frame of headers, which net/http can relay only as trailers.
		reply.Trailer = http.Header{"Grpc-Status": status, "Grpc-Message": reply.Header.Values("Grpc-Message")}
		reply.Header.Del("Grpc-Status")
		reply.Header.Del("Grpc-Message")
	}
	if r.overcount.Load() {
		body = inactivePeer.ReplaceAll(body, []byte("$1 1"))
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}
