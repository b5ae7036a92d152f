//go:build long

package scenarios

import (
	"slices"
	"testing"

	"etcd-usher/internal/report"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
	"etcd-usher/testenv/tools"
)

// release is an image with that version of etcd.
func release(t *testing.T, version string) machine.Image {
	t.Helper()
	return machine.Image{Etcd: tools.Path(t, "bin/etcd-"+version)}
}

func (c *cluster) awaitVersion(version string) {
	c.t.Helper()
	c.awaitStatus("a healthy cluster on "+version, func(s report.Status) bool {
		return s.Condition == report.Healthy && !slices.ContainsFunc(s.Instances, func(r report.Row) bool { return r.Version != version })
	})
}

func TestLongMainStoriesOnEachVersion(t *testing.T) {
	testenv.Parallel(t)
	for _, version := range []string{"3.5.21", "3.5.37", "3.6.18", "3.7.5"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			image := release(t, version)
			image.Flags = steadyLeader.Flags
			c := start(t, testenv.Options{Size: 3, Image: image})
			c.awaitVersion(version)
			for _, size := range []int{5, 3} {
				c.Scale(size)
				c.settle(size)
			}

			c.forget()
			leader := c.Leader()
			c.Must(c.Cloud.TerminateInGroup(leader))
			c.settle(3)
			c.wantOrder("promote "+c.newest(), "hand-over "+leader, "remove "+leader, "continue "+leader)

			dead := c.Followers()[0]
			c.Must(c.Cloud.Terminate(dead))
			c.settle(3)
			c.wantOrder("remove "+dead, "admit "+c.newest())

			c.forget()
			c.roll(cloud.LaunchFirst)
			c.wantSteps(0, "abandon")
		})
	}
}

func TestLongRollingUpgradeByInstanceRefresh(t *testing.T) {
	testenv.Parallel(t)
	c := start(t, testenv.Options{Size: 3, Image: release(t, "3.5.37")})
	for _, version := range []string{"3.6.18", "3.7.5"} {
		c.Rack.SetImage(release(t, version))
		c.roll(cloud.LaunchFirst)
		c.awaitVersion(version)
	}
	c.wantSteps(0, "abandon")
}

func TestLongVersionThatCannotJoinIsRefusedBeforeAnyChange(t *testing.T) {
	testenv.Parallel(t)
	for _, tc := range []struct{ cluster, joiner, advice string }{
		{"3.5.21", "3.6.18", "bring every member to 3.5.26"},
		{"3.5.37", "3.7.5", "bring every member to 3.6.11"},
		{"3.6.18", "3.5.37", "an older minor version is refused"},
	} {
		t.Run(tc.cluster+" to "+tc.joiner, func(t *testing.T) {
			t.Parallel()
			c := start(t, testenv.Options{Size: 3, Image: release(t, tc.cluster), Settings: []string{shortJoins}})
			voters := c.memberIDs()
			c.Rack.SetImage(release(t, tc.joiner))
			c.Refresh(cloud.TerminateFirst)
			d, names := c.newest(), []string{tc.cluster, tc.joiner, tc.advice}

			c.awaitReason(d, names...)
			if reason := c.awaitStep("abandon", d).Reason; !containsAll(reason, names) {
				t.Errorf("it was abandoned with %q, want %q in that", reason, names)
			}
			c.wantSteps(0, "admit", "hand-over", "remove")
			c.wantMembers(voters)
		})
	}
}
