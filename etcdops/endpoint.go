package etcdops

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/ticket"
)

// endpoint is the client URL on the member's peer host, or else the first that means the same on every machine.
// A member that has not started has no client URL yet.
func endpoint(m *pb.Member) string {
	peer := &url.URL{}
	if len(m.PeerURLs) > 0 {
		if u, err := url.Parse(m.PeerURLs[0]); err == nil {
			peer = u
		}
	}
	var elsewhere string
	scheme, port := peer.Scheme, strconv.Itoa(ticket.ClientPort)
	for _, raw := range slices.Backward(m.ClientURLs) {
		if u, err := url.Parse(raw); err != nil || !strings.HasPrefix(u.Scheme, "http") {
			continue
		} else if isLocal(u.Hostname()) {
			scheme, port = u.Scheme, u.Port()
		} else {
			elsewhere = raw
		}
	}
	for _, raw := range m.ClientURLs {
		if u, err := url.Parse(raw); err == nil && u.Hostname() == peer.Hostname() {
			return raw
		}
	}
	if elsewhere != "" {
		return elsewhere
	}
	return scheme + "://" + net.JoinHostPort(peer.Hostname(), port)
}

// isLocal knows the usual names for whichever machine dials them. Any other that proves unusable is found out by the probe.
func isLocal(host string) bool {
	return slices.Contains([]string{"", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}, host)
}

// workingEndpoint falls back on the address of an instance that has answered as the member. What a member
// advertises is only its own word, and one that serves must not be taken for dead because of it.
func workingEndpoint(m *plan.Member, cluster plan.ID, probes map[string]*probe, machines map[string]*plan.Instance) string {
	for _, endpoint := range append([]string{m.Endpoint}, slices.Sorted(maps.Keys(machines))...) {
		if st := probes[endpoint].Etcd; st != nil && st.Cluster == cluster && st.Member == m.ID {
			return endpoint
		}
	}
	return m.Endpoint
}
