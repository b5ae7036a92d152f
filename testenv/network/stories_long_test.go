//go:build long

package network_test

import (
	"testing"

	"etcd-usher/testenv"
)

func TestLongMainStories(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 1})
	check := c.write()
	c.Scale(3)
	c.settle(3)

	c.forget()
	leader := c.Leader()
	c.Must(c.Cloud.TerminateInGroup(leader))
	c.settle(3)
	c.wantOrder("promote "+c.newest(), "hand-over "+leader, "remove "+leader, "continue "+leader)

	dead := c.Followers()[0]
	c.Must(c.Cloud.Terminate(dead))
	c.settle(3)
	c.wantOrder("remove "+dead, "continue "+dead)
	check()
}
