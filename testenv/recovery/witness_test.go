package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

const witnessPeriod = 25 * time.Millisecond

// write is one that etcd acknowledged.
type write struct {
	key            string
	cluster        uint64
	revision       int64
	sent, answered time.Time
}

// witness writes to every instance, published or not, as clients with an old list of endpoints do.
// Unlike testenv.Writer it notes which cluster acknowledged each write, and at which revision.
type witness struct {
	c       cluster
	prefix  string
	cancel  context.CancelFunc
	writers sync.WaitGroup

	mu     sync.Mutex
	writes []write // in the order of their answers
}

var witnesses atomic.Int64

// witness returns once the cluster has acknowledged a write.
func (c cluster) witness() *witness {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.t.Context())
	w := &witness{c: c, prefix: fmt.Sprintf("/witness/%d/", witnesses.Add(1)), cancel: cancel}
	c.t.Cleanup(w.writers.Wait)
	w.writers.Go(func() {
		for known := 0; ctx.Err() == nil; {
			changed := c.Cloud.Changed()
			for _, i := range c.Cloud.Instances()[known:] {
				w.writers.Go(func() { w.writeTo(ctx, i) })
				known++
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	w.awaitWrite(c.Members().ClusterID)
	return w
}

func (w *witness) writeTo(ctx context.Context, i cloud.Instance) {
	client, err := w.c.Env.Client(ctx, "https://"+i.Address.String()+":2379")
	if err != nil {
		w.c.t.Errorf("no client for %s: %v", i.ID, err)
		return
	}
	defer client.Close()
	ticks := time.Tick(witnessPeriod)
	for n := 0; ctx.Err() == nil && i.Power != cloud.Destroyed; n++ {
		key, sent := fmt.Sprintf("%s%s/%d", w.prefix, i.ID, n), time.Now()
		limited, cancel := context.WithTimeout(ctx, 2*time.Second)
		out, err := client.Put(limited, key, "value")
		if cancel(); err == nil {
			w.mu.Lock()
			w.writes = append(w.writes, write{key, out.Header.ClusterId, out.Header.Revision, sent, time.Now()})
			w.mu.Unlock()
		}
		<-ticks
		i, _ = w.c.Cloud.Instance(i.ID)
	}
}

// by returns the writes that a cluster acknowledged.
func (w *witness) by(cluster uint64) []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.writes), func(a write) bool { return a.cluster != cluster })
}

// awaitWrite waits until the cluster has acknowledged ten more writes, by when every instance has had its turn.
func (w *witness) awaitWrite(cluster uint64) {
	w.c.t.Helper()
	want := len(w.by(cluster)) + 10
	w.c.Wait(func(context.Context, *testenv.Env) error {
		if len(w.by(cluster)) < want {
			return errors.New("the cluster takes no writes")
		}
		return nil
	})
}

// stop ends the writing. It fails the test unless the generations given, and no other,
// took writes one after the other, each at revisions above all those before it.
func (w *witness) stop(generations ...uint64) {
	t := w.c.t
	t.Helper()
	w.cancel()
	w.writers.Wait()
	seen := map[int64]bool{}
	for _, a := range w.writes {
		if !slices.Contains(generations, a.cluster) {
			t.Fatalf("cluster %x took a write, and is none of %x", a.cluster, generations)
		}
		if seen[a.revision] {
			t.Fatalf("revision %d was given twice", a.revision)
		}
		seen[a.revision] = true
	}
	for n := 1; n < len(generations); n++ {
		first := w.by(generations[n])[0]
		for _, old := range w.by(generations[n-1]) {
			if old.sent.After(first.answered) {
				t.Fatalf("two clusters take writes: %x took %s after %x took %s", old.cluster, old.key, first.cluster, first.key)
			}
			if old.revision >= first.revision {
				t.Fatalf("the revision went back from %d to %d", old.revision, first.revision)
			}
		}
	}
}

// wantServed checks that the running cluster has every write that a generation acknowledged.
func (w *witness) wantServed(generation uint64) {
	w.c.t.Helper()
	var keys []string
	for _, kv := range w.c.read(w.prefix).Kvs {
		keys = append(keys, string(kv.Key))
	}
	w.wantAmong(keys, generation, "the cluster")
}

// wantSaved checks the same of a snapshot.
func (w *witness) wantSaved(generation uint64, snapshot string) {
	w.c.t.Helper()
	w.wantAmong(w.c.keysIn(snapshot), generation, "snapshot "+snapshot)
}

func (w *witness) wantAmong(keys []string, generation uint64, place string) {
	w.c.t.Helper()
	slices.Sort(keys)
	writes := w.by(generation)
	total := len(writes)
	lost := slices.DeleteFunc(writes, func(a write) bool {
		_, found := slices.BinarySearch(keys, a.key)
		return found
	})
	if len(lost) > 0 {
		w.c.t.Errorf("%s lacks %d of the %d writes that cluster %x acknowledged, first that at revision %d", place, len(lost), total, generation, lost[0].revision)
	}
}
