//go:build long

package kubeadm

import (
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/testenv/cloud"
)

// balance passes each connection to an API server. As in a target group, only instances in service are targets.
func balance(listener net.Listener, aws *cloud.Cloud) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if server := dialAny(aws.Instances(cloud.InService)); server != nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				_, _ = io.Copy(client, server)
			}
		}()
	}
}

func dialAny(targets []cloud.Instance) net.Conn {
	for _, n := range rand.Perm(len(targets)) {
		if conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(targets[n].Address, plan.APIServerPort).String(), time.Second); err == nil {
			return conn
		}
	}
	return nil
}
