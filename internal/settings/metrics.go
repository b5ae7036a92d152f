package settings

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"etcd-usher/internal/ticket"
)

// MetricsURL is where each member has its /metrics, without that last part. The zero value means its client URL.
type MetricsURL struct{ scheme, port, path string }

// Of returns the URL for the member that has a client URL.
func (m MetricsURL) Of(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || m == (MetricsURL{}) {
		return endpoint
	}
	return m.scheme + "://" + strings.TrimSuffix(u.Host, ":"+u.Port()) + ":" + m.port + m.path
}

var metricsURL = regexp.MustCompile(`^(?i:(https?)://\{address\}):([1-9][0-9]{0,4})(?:((?:/[\w.~-]+)*)/metrics)?/?$`)

func (e *env) metricsURL(name string, f *Function) MetricsURL {
	typed := e.text(name, "")
	if typed == "" {
		return MetricsURL{}
	}
	parts := metricsURL.FindStringSubmatch(typed)
	if parts == nil {
		e.bad(name, "a URL such as http://{address}:2381/metrics, with {address} as it stands here and a port")
		return MetricsURL{}
	}
	m := MetricsURL{scheme: strings.ToLower(parts[1]), port: parts[2], path: parts[3]}
	switch port, err := strconv.ParseUint(m.port, 10, 16); {
	case err != nil:
		e.bad(name, "a URL with a port up to 65535")
	case port == ticket.PeerPort || port == ticket.NodePort && !f.SelfJoining:
		e.bad(name, "a URL with the port of etcd's --listen-metrics-urls, not that of its peers or of `usher join`")
	case m.scheme == "https" && f.TLS == Off:
		e.bad(name, "an http URL, since with USHER_TLS=off the function has no CA and no certificate")
	}
	return m
}
