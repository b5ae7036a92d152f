package testenv

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"etcd-usher/testenv/cloud"
)

const (
	// readPatience is how long an instance has to serve a read before its silence counts.
	readPatience = 20 * time.Second
	// alibi is how long before a step the function may have looked at etcd. What
	// changed within that time is not held against it.
	alibi = 5 * time.Second
	// awsAlibi is the same for what AWS says, which lags and is cached.
	awsAlibi = 20 * time.Second
)

func (w *Watcher) judgeClusterID(id uint64, instance string) {
	if w.clusterID == 0 {
		w.clusterID = id
	}
	if id != w.clusterID && !w.restoring {
		w.convict("%s answers for cluster %x, but the cluster is %x", instance, id, w.clusterID)
	}
}

func (w *Watcher) judgeMembers(now sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if learners := now.Learners(); len(learners) > 1 {
		w.convict("two learners at once: %x and %x", learners[0].ID, learners[1].ID)
	}
	if voters := len(now.Voters()); now.asked.After(w.countsSince) && (w.counts.FewestVoters == 0 || voters < w.counts.FewestVoters) {
		w.counts.FewestVoters = voters
	}
	for _, r := range w.etcd.noteVoters(now) {
		w.judgeRemoval(r)
	}
	before := w.last
	if now.asked.Before(before.answered) {
		return // the two overlap, so either may be the later
	}
	w.last = now
	if before.asked.After(w.countsSince) && !now.Same(before.Membership) {
		w.counts.MemberChanges++
	}
	if now.ClusterID != before.ClusterID {
		w.term = 0
		return
	}
	for _, m := range before.Voters() {
		if since, listed := w.listed[m.Address]; !now.has(m.ID) && listed && since.Before(before.asked) && !w.ignored[m.Instance] {
			w.convict("voter %x (%s) was removed while it was still published", m.ID, m.Instance)
		}
	}
}

// judgePublication looks before the write, so it also catches a removal that
// this write would have hidden from the next poll.
func (w *Watcher) judgePublication(call cloud.Call, proceed func() error) error {
	var addresses []netip.Addr
	for _, u := range splitURLs(call.Value) {
		if a := addressOf(u); a.IsValid() {
			addresses = append(addresses, a)
		}
	}
	list, _ := w.look() // without quorum there is nothing to judge by
	w.locked(func() {
		for _, m := range list.Learners() {
			if slices.Contains(addresses, m.Address) && !w.ignored[m.Instance] {
				w.convict("learner %x (%s) was published", m.ID, m.Instance)
			}
		}
		maps.DeleteFunc(w.listed, func(a netip.Addr, _ time.Time) bool { return !slices.Contains(addresses, a) })
	})
	err := proceed()
	w.locked(func() {
		for _, u := range w.env.Endpoints() { // what took effect, whatever the reply says
			if a := addressOf(u); slices.Contains(addresses, a) && w.listed[a].IsZero() {
				w.listed[a] = time.Now()
			}
		}
	})
	return err
}

func (w *Watcher) judgeCompletion(call cloud.Call) {
	i, _ := w.env.Cloud.Instance(call.InstanceID)
	n := slices.IndexFunc(i.OpenHooks, func(h cloud.OpenHook) bool { return h.Name == call.Hook })
	switch {
	case call.Result != cloud.Continue || n < 0 || w.ignores(i.ID):
	case i.OpenHooks[n].Transition == cloud.Terminating:
		w.judgeRelease(i)
	case !i.State.Warm():
		w.judgeLaunch(i, call.Time)
	}
}

func (w *Watcher) judgeLaunch(i cloud.Instance, called time.Time) {
	excused := func() bool { return w.env.Rack.Disturbed().After(called.Add(-alibi)) }
	if list, err := w.look(); err == nil {
		if m, ok := list.On(i.ID); !ok || m.Learner {
			w.locked(func() { w.convict("the launch of %s was continued, but it is no voter", i.ID) })
			return
		}
	}
	ctx, cancel := context.WithTimeout(w.ctx, readPatience)
	defer cancel()
	err := w.env.Wait(ctx, func(ctx context.Context, e *Env) error {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if excused() {
			return nil
		}
		return e.ask(ctx, i.Address, func(conn *grpc.ClientConn) error {
			_, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("watcher")})
			if code := status.Code(err); code == codes.PermissionDenied || code == codes.InvalidArgument {
				return nil // etcd checks the user only after the quorum has answered
			}
			return err
		})
	})
	if err != nil {
		w.locked(func() { w.convict("the launch of %s was continued, but it serves no linearizable read: %v", i.ID, err) })
	}
}

func (w *Watcher) judgeRelease(i cloud.Instance) {
	var exempt bool
	w.locked(func() { exempt = w.dismantling || w.restoring })
	if exempt {
		return
	}
	list, _ := w.look() // without quorum there is nothing to judge by
	if m, member := list.On(i.ID); member {
		w.locked(func() { w.convict("the termination of %s was continued, but it is still member %x", i.ID, m.ID) })
	}
}
