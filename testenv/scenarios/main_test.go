// Package scenarios holds the end-to-end tests: known failures, each with its right outcome, against real etcd.
package scenarios

import (
	"flag"
	"os"
	"testing"

	"etcd-usher/testenv"
	"etcd-usher/testenv/network"
)

var namespaces = flag.Bool("namespaces", false, "give each machine a network namespace, and the soak faults in the network")

func TestMain(m *testing.M) {
	testenv.Dispatch()
	if flag.Parse(); *namespaces {
		network.Isolate()
	}
	os.Exit(m.Run())
}
