package testenv

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// WriteReport is what a Writer has seen.
type WriteReport struct {
	// A Failed write was never acknowledged, so it may or may not be there.
	Acknowledged, Failed int
	// Lost counts acknowledged writes that Stop could not read back.
	Lost int
	// LongestStall is the longest time without an acknowledgement.
	LongestStall time.Duration
}

// Writer is a steady client that follows the published endpoints. It does not
// wait for one write before the next, so a single hung request is no stall.
type Writer struct {
	env    *Env
	client *clientv3.Client
	prefix string
	// padding follows the key in each value.
	padding string
	cancel  context.CancelFunc
	writes  sync.WaitGroup

	mu           sync.Mutex
	acknowledged []string
	failed       int
	last         time.Time
	stall        time.Duration
}

// StartWriter writes a new key each period (10 ms if zero) until Stop, Close or
// the end of ctx. Endpoints must have been published.
func (e *Env) StartWriter(ctx context.Context, period time.Duration) (*Writer, error) {
	return e.StartSizedWriter(ctx, period, 0)
}

// StartSizedWriter is StartWriter with that many more bytes in each value.
func (e *Env) StartSizedWriter(ctx context.Context, period time.Duration, size int) (*Writer, error) {
	client, err := e.Client(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &Writer{env: e, client: client, cancel: cancel, prefix: fmt.Sprintf("/writer/%08x/", rand.Uint32()), last: time.Now()}
	w.padding = strings.Repeat("x", size)
	w.writes.Go(func() {
		ticks := time.Tick(cmp.Or(period, 10*time.Millisecond))
		for n := 0; ctx.Err() == nil; n++ {
			w.follow()
			w.writes.Go(func() { w.write(ctx, fmt.Sprintf("%s%09d", w.prefix, n)) })
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return w, nil
}

func (w *Writer) follow() {
	if published := w.env.Endpoints(); len(published) > 0 && !slices.Equal(published, w.client.Endpoints()) {
		w.client.SetEndpoints(published...)
	}
}

func (w *Writer) write(ctx context.Context, key string) {
	limited, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := w.client.Put(limited, key, key+w.padding)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.acknowledged = append(w.acknowledged, key)
		w.stall, w.last = max(w.stall, time.Since(w.last)), time.Now()
	} else if ctx.Err() == nil {
		w.failed++
	}
}

// Report returns the figures so far, a stall that still lasts included.
func (w *Writer) Report() WriteReport {
	w.mu.Lock()
	defer w.mu.Unlock()
	return WriteReport{Acknowledged: len(w.acknowledged), Failed: w.failed, LongestStall: max(w.stall, time.Since(w.last))}
}

// Close stops writing without reading anything back.
func (w *Writer) Close() {
	w.cancel()
	w.writes.Wait()
	_ = w.client.Close() // it reports only its own cancellation
}

// Stop stops writing and reads every acknowledged write back, trying until ctx ends.
func (w *Writer) Stop(ctx context.Context) (WriteReport, error) {
	defer w.Close()
	w.cancel()
	w.writes.Wait()
	report := w.Report()
	stored := map[string]string{}
	for from, more := w.prefix, true; more; {
		err := w.env.Wait(ctx, func(ctx context.Context, _ *Env) error {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			w.follow()
			page, err := w.client.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(w.prefix)), clientv3.WithLimit(10000))
			if err != nil {
				return err
			}
			for _, kv := range page.Kvs {
				stored[string(kv.Key)], from = string(kv.Value), string(kv.Key)+"\x00"
			}
			more = page.More
			return nil
		})
		if err != nil {
			return report, fmt.Errorf("read the writes back: %w", err)
		}
	}
	for _, key := range w.acknowledged {
		if stored[key] != key+w.padding {
			report.Lost++
		}
	}
	return report, nil
}
