package etcdops

import (
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestAnEndpointMeansTheSameOnEveryMachine(t *testing.T) {
	for advertised, want := range map[string]string{
		"": "http://10.0.0.1:2379",
		"https://127.0.0.1:2379 https://10.0.0.1:2379":    "https://10.0.0.1:2379",
		"https://etcd.example:2379 https://10.0.0.1:2379": "https://10.0.0.1:2379",
		"https://127.0.0.1:2379 https://etcd.example:443": "https://etcd.example:443",
		"https://localhost:2379":                          "https://10.0.0.1:2379",
		"https://0.0.0.0:4001":                            "https://10.0.0.1:4001",
		"https://[::]:2379":                               "https://10.0.0.1:2379",
		"unix://etcd.sock:0":                              "http://10.0.0.1:2379",
	} {
		if got := endpoint(&pb.Member{PeerURLs: []string{"http://10.0.0.1:2380"}, ClientURLs: strings.Fields(advertised)}); got != want {
			t.Errorf("%q: got %s", advertised, got)
		}
	}
}
