package scenarios

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

// wantNoChange fails if a member, a hook or an instance was touched since the last forget.
// It cannot see a handover, which from outside is like an election on a busy machine.
func (c *cluster) wantNoChange() {
	c.t.Helper()
	c.Must(c.changes())
}

// changes asks etcd and the simulator, and takes nothing from the function's own account.
func (c *cluster) changes() (found error) {
	c.t.Helper()
	for id, list := range c.localLists() {
		if !list.Same(c.members) {
			found = errors.Join(found, fmt.Errorf("%s lists the members %+v, and they were %+v", id, list, c.members))
		}
	}
	// A member may have come and gone meanwhile.
	if n := c.Watcher.Counts().MemberChanges; n > 0 {
		found = errors.Join(found, fmt.Errorf("the member list changed %d times", n))
	}
	for _, call := range c.Cloud.Calls(byFunction, cloud.To(cloud.AutoScaling, cloud.EC2), cloud.Changing, succeeded) {
		if call.Time.After(c.since) && call.Operation != "RecordLifecycleActionHeartbeat" {
			found = errors.Join(found, fmt.Errorf("there was a call: %s", call))
		}
	}
	return found
}

// localLists has the own list of each former member that answers, since there may be no quorum to confirm one.
func (c *cluster) localLists() map[string]testenv.Membership {
	c.t.Helper()
	lists := map[string]testenv.Membership{}
	c.until("a member gives its list", func() bool {
		for _, m := range c.members.Members {
			ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
			if list, err := c.LocalMembers(ctx, c.instance(m.Instance)); err == nil {
				lists[m.Instance] = list
			}
			cancel()
		}
		return len(lists) > 0
	})
	return lists
}

func TestChangesAreSeenWithoutTheFunctionsLog(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 1})
	c.runAgain()
	c.wantNoChange()
	c.Scale(2)
	c.settle(2)
	c.until("the watcher has seen the list change", func() bool { return c.Watcher.Counts().MemberChanges > 0 })

	want := []string{"lists the members", "the member list changed", "CompleteLifecycleAction"}
	if found := c.changes(); found == nil || !containsAll(found.Error(), want) {
		t.Errorf("found %v, want %q in that", found, want)
	}
}
