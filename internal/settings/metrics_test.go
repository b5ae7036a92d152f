package settings

import (
	"strings"
	"testing"
)

func TestMetricsURLsAsPeopleTypeThem(t *testing.T) {
	for _, test := range []struct{ typed, endpoint, want string }{
		{"", "https://10.0.0.1:2379", "https://10.0.0.1:2379"},
		{"http://{address}:2381/metrics", "https://10.0.0.1:2379", "http://10.0.0.1:2381"},
		{" HTTP://{Address}:2381/ \r", "https://[fd00::1]:2379", "http://[fd00::1]:2381"},
		{"https://{address}:2383", "https://etcd.example:2379", "https://etcd.example:2383"},
		{"https://{address}:9979/etcd/metrics/", "https://etcd.example", "https://etcd.example:9979/etcd"},
	} {
		f, err := ForFunction(getenv(map[string]string{"USHER_METRICS_URL": test.typed, "USHER_MODE": "self-joining"}))
		if got := f.MetricsURL.Of(test.endpoint); err != nil || got != test.want {
			t.Errorf("%q: got %s, %v", test.typed, got, err)
		}
	}
}

func TestAMetricsURLThatCannotWorkIsNamed(t *testing.T) {
	for _, typed := range []string{
		"2381", ":2381", "{address}:2381", "http://127.0.0.1:2381/metrics", "http://0.0.0.0:2381", "http://{ip}:2381", "http://${address}:2381",
		"http://{address}/metrics", "http://{address}:2381/health", "http://{address}:2381,http://{address}:2382", `"http://{address}:2381"`,
		"http://{address}:0", "http://{address}:99999", "http://{address}:2380", "http://{address}:2383", "https://{address}:2381",
	} {
		_, err := ForFunction(getenv(map[string]string{"USHER_METRICS_URL": typed, "USHER_TLS": "off"}))
		if err == nil || !strings.HasPrefix(err.Error(), "USHER_METRICS_URL is ") {
			t.Errorf("%q: got %v", typed, err)
		}
	}
}
