//go:build long

package network_test

import (
	"os"
	"testing"

	"etcd-usher/testenv"
	"etcd-usher/testenv/network"
)

func TestMain(m *testing.M) {
	testenv.Dispatch()
	network.Isolate()
	os.Exit(m.Run())
}
