//go:build long

// Package kubeadm tests self-joining mode with the real kubeadm, etcd and control plane, and the shipped user data.
// Each node has namespaces of its own. Only the kubelet is a stand-in.
package kubeadm

import (
	"os"
	"path/filepath"
	"testing"

	"etcd-usher/testenv"
	"etcd-usher/testenv/network"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "kubelet" {
		runKubelet()
	}
	testenv.Dispatch()
	network.Isolate()
	os.Exit(m.Run())
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}
