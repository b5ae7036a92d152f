// Package recovery tests snapshots, `usher restore` and the end of a cluster against real etcd.
package recovery

import (
	"os"
	"testing"

	"etcd-usher/testenv"
)

func TestMain(m *testing.M) {
	testenv.Dispatch()
	os.Exit(m.Run())
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("not in the short set")
	}
}
