package testenv_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

// byHand is three voters of plain etcd, with etcd's own checks off. The function is never woken.
type byHand struct {
	*testenv.Env
	t         *testing.T
	leader    string
	followers []string
}

func startByHand(t *testing.T, settings []string) *byHand {
	t.Helper()
	e, err := testenv.Start(testenv.Options{
		Size: 3, TLS: "off", Image: machine.NeverStarts, Settings: settings,
		Schedule: testenv.NoSchedule, Behaviour: cloud.Behaviour{Deliver: cloud.LoseEvents},
		Setup: func(e *testenv.Env) error {
			image := plainEtcd(e)
			e.Rack.QueueImages(image, image, image)
			return nil
		},
	})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	h := &byHand{Env: e, t: t}
	h.wait(testenv.Voters(3))
	h.wait(func(ctx context.Context, e *testenv.Env) error {
		leader, err := e.Leader(ctx)
		h.leader = leader.Instance
		return err
	})
	for _, i := range e.Cloud.Instances() {
		must(t, e.Cloud.Complete(i.ID, testenv.LaunchHook, cloud.Continue))
		if i.ID != h.leader {
			h.followers = append(h.followers, i.ID)
		}
	}
	_, err = h.client(h.leader).Put(t.Context(), "key", "value")
	must(t, err)
	return h
}

func plainEtcd(e *testenv.Env) machine.Image {
	return machine.Image{Command: func(m *machine.Machine) []string {
		for len(e.Cloud.Instances()) < 3 {
			time.Sleep(10 * time.Millisecond)
		}
		var peers []string
		for _, i := range e.Cloud.Instances()[:3] {
			peers = append(peers, fmt.Sprintf("%s=http://%s:2380", i.ID, i.Address))
		}
		client, peer := fmt.Sprintf("http://%s:2379", m.Address), fmt.Sprintf("http://%s:2380", m.Address)
		return []string{
			e.Program("etcd"), "--name", m.ID, "--data-dir", m.DataDir, "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--strict-reconfig-check=false", "--unsafe-no-fsync", "--election-timeout=3000",
		}
	}}
}

func (h *byHand) wait(holds testenv.Condition) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	must(h.t, h.Wait(ctx, holds))
}

func (h *byHand) client(instance string) *clientv3.Client {
	h.t.Helper()
	client, err := h.Client(h.t.Context(), fmt.Sprintf("http://%s:2379", h.Machine(instance).Address))
	must(h.t, err)
	h.t.Cleanup(func() { _ = client.Close() })
	return client
}

// remove takes out the member on an instance, or with "" the one that has none.
func (h *byHand) remove(instance string) {
	h.t.Helper()
	var m testenv.Member
	h.wait(func(ctx context.Context, e *testenv.Env) error {
		list, err := e.Members(ctx)
		m, _ = list.On(instance)
		return err
	})
	h.wait(h.Watcher.HasWatchedForAnAlibi)
	ctx, cancel := context.WithTimeout(h.t.Context(), 10*time.Second)
	defer cancel()
	if _, err := h.client(h.leader).MemberRemove(ctx, m.ID); err != nil {
		h.t.Logf("the removal may have taken effect all the same: %v", err)
	}
}

// terminate opens a follower's terminate hook, and returns the follower.
func (h *byHand) terminate() string {
	h.t.Helper()
	must(h.t, h.Cloud.TerminateInGroup(h.followers[0]))
	return h.followers[0]
}

func (h *byHand) abandonTheReplacement() {
	h.t.Helper()
	_, err := autoscaling.NewFromConfig(h.Cloud.Config(cloud.ByFunction)).CompleteLifecycleAction(h.t.Context(), &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &h.Group, InstanceId: &h.Cloud.Instances()[3].ID, LifecycleHookName: new(testenv.LaunchHook), LifecycleActionResult: new("ABANDON"),
	})
	must(h.t, err)
}

func TestTheWatcherConvictsEachBreachOfRules3To6(t *testing.T) {
	testenv.Parallel(t)
	for name, tc := range map[string]struct {
		settings []string
		breach   func(*byHand)
		want     string
	}{
		"a removal that costs the quorum": {
			breach: func(h *byHand) { h.Machine(h.followers[0]).Freeze(); h.remove(h.followers[1]) },
			want:   "rule 3: a change left 2 voters, of which at most 1 served",
		},
		"break before make": {
			breach: func(h *byHand) { h.remove(h.terminate()) },
			want:   "leaving 2 for a desired capacity of [3]",
		},
		"letting go after a failed launch": {
			settings: []string{"USHER_LAUNCH_WAIT=1s"},
			breach:   func(h *byHand) { leaver := h.terminate(); h.abandonTheReplacement(); h.remove(leaver) },
			want:     "leaving 2 for a desired capacity of [3]",
		},
		"letting go at a capacity of 0": {
			breach: func(h *byHand) { must(h.t, h.Cloud.Scale(h.Group, 0)); h.remove(h.followers[0]) },
			want:   "leaving 2 for a desired capacity of [0",
		},
		"no handover": {
			breach: func(h *byHand) { must(h.t, h.Cloud.TerminateAndShrink(h.leader)); h.remove(h.leader) },
			want:   "rule 5",
		},
		"only the word of AWS": {
			breach: func(h *byHand) {
				must(h.t, h.Cloud.UpdateGroup(h.Group, func(g *cloud.Group) { g.Suspended = []string{"ReplaceUnhealthy"} }))
				must(h.t, h.Cloud.SetHealth(h.followers[0], false))
				h.remove(h.followers[0])
			},
			want: "with no hook while it served",
		},
		"only silence": {
			breach: func(h *byHand) { h.Machine(h.followers[0]).PowerOff(); h.remove(h.followers[0]) },
			want:   "nothing said why it was silent",
		},
		"a member that is not ours": {
			breach: func(h *byHand) {
				_, err := h.client(h.leader).MemberAdd(h.t.Context(), []string{fmt.Sprintf("http://%s:2380", h.Rack.Subnet().Addr().Next())})
				must(h.t, err)
				h.wait(testenv.Voters(4))
				h.remove("")
			},
			want: "matches no instance",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startByHand(t, tc.settings)
			tc.breach(h)
			h.wait(func(_ context.Context, e *testenv.Env) error {
				if err := e.Watcher.Err(); err == nil || !strings.Contains(err.Error(), tc.want) {
					return errors.Join(fmt.Errorf("no conviction with %q", tc.want), err)
				}
				return nil
			})
		})
	}
}
