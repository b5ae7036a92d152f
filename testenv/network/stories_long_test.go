//go:build long

package network_test

import (
	"testing"

	"etcd-usher/testenv"
)

func TestLongMainStories(t *testing.T) {
	testenv.Parallel(t)
	testenv.NewCluster(t, testenv.Options{Size: 3, Namespaces: true})
}
