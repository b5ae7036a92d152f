package testenv

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"etcd-usher/testenv/cloud"
)

// Watcher judges the function from outside, sharing no code with it. It holds
// the function's decisive AWS calls while it asks etcd, and polls in between.
// It convicts on etcd's own answers, so a slow machine makes it miss things
// rather than invent them.
type Watcher struct {
	env    *Env
	ctx    context.Context
	cancel context.CancelFunc
	polls  sync.WaitGroup

	mu          sync.Mutex
	violations  []string
	ignored     map[string]bool
	dismantling bool
	restoring   bool
	clusterID   uint64
	last        sighting
	listed      map[netip.Addr]time.Time // published without a break since then
	leader      uint64
	term        uint64
	counts      Counts
	countsSince time.Time
	etcd        etcdHistory
	aws         awsHistory
}

// Counts are what the Watcher has seen since ResetCounts.
type Counts struct {
	// FewestVoters is zero until a member list has been seen.
	FewestVoters, LeaderChanges int
	// MemberChanges is how often a member list differed from the one before it.
	MemberChanges int
}

// sighting is a member list that was true at some moment between two times.
type sighting struct {
	Membership
	asked, answered time.Time
}

func watch(e *Env) *Watcher {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watcher{env: e, ctx: ctx, cancel: cancel, ignored: map[string]bool{}, listed: map[netip.Addr]time.Time{}}
	w.etcd, w.aws = newEtcdHistory(), newAWSHistory()
	function := cloud.By(cloud.ByFunction)
	e.Cloud.Intercept(cloud.Before(w.judgeCompletion), function, cloud.Op("CompleteLifecycleAction"))
	e.Cloud.Intercept(w.judgePublication, function, cloud.Op("PutParameter"), func(c cloud.Call) bool { return c.Name == e.Parameter("endpoints") })
	w.polls.Go(w.followAWS)
	w.polls.Go(func() { w.poll(w.askStatus) })
	w.polls.Go(func() { w.poll(w.askForRead) })
	return w
}

func (w *Watcher) stop() {
	w.cancel()
	w.polls.Wait()
}

func (w *Watcher) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// Err lists the rules that were broken, or is nil.
func (w *Watcher) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	for _, v := range w.violations {
		err = errors.Join(err, errors.New(v))
	}
	return err
}

// Counts returns the figures so far.
func (w *Watcher) Counts() Counts {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts
}

// ResetCounts starts the figures afresh, as a test does once its cluster is founded.
func (w *Watcher) ResetCounts() {
	w.locked(func() { w.counts, w.countsSince = Counts{}, time.Now() })
}

// ExpectDismantle lets a terminate hook continue for a member, and voters go at a capacity of 0, from now on.
func (w *Watcher) ExpectDismantle() { w.locked(func() { w.dismantling = true }) }

// ExpectRestore allows other cluster ids from now on, and stops judging terminate
// hooks: an earlier generation's members go without being removed.
func (w *Watcher) ExpectRestore() { w.locked(func() { w.restoring = true }) }

// Ignore leaves out an instance on which the test itself breaks the rules, with a
// foreign cluster or a removal by hand. Env.Members no longer asks it either.
func (w *Watcher) Ignore(instance string) { w.locked(func() { w.ignored[instance] = true }) }

func (w *Watcher) ignores(instance string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ignored[instance]
}

// convict needs the lock.
func (w *Watcher) convict(format string, args ...any) {
	if v := fmt.Sprintf(format, args...); !slices.Contains(w.violations, v) && w.ctx.Err() == nil {
		w.violations = append(w.violations, v)
	}
}

func (w *Watcher) noteLeader(leader, term uint64) {
	if term <= w.term {
		return
	}
	if w.leader != 0 && w.leader != leader {
		w.counts.LeaderChanges++
	}
	w.leader, w.term = leader, term
}

// look fetches the member list and judges it.
func (w *Watcher) look() (Membership, error) {
	asked := time.Now()
	list, err := w.env.Members(w.ctx)
	if err == nil {
		w.judgeMembers(sighting{list, asked, time.Now()})
	}
	return list, err
}
