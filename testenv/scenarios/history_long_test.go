//go:build long

package scenarios

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/testenv"
)

const (
	historyPrefix = "/history/"
	// A write with no known outcome stays open for ever, and each doubles the checker's work.
	// Fresh keys, and a rest after a failure, leave only a few of them on any one key.
	keyLifetime      = 2 * time.Second
	restAfterFailure = 250 * time.Millisecond
	keysAtOnce       = 2
)

type verb int

const (
	get verb = iota
	put
	swap
)

// request and response are one operation on a key. A missing key has the value "".
type request struct {
	verb               verb
	key, value, expect string
}

type response struct {
	unknown, swapped bool
	value            string // what a get or a failed swap found
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		now, in, out := state.(string), input.(request), output.(response)
		switch {
		case in.verb == put:
			return true, in.value
		case in.verb == swap && now == in.expect:
			return out.unknown || out.swapped, in.value
		}
		return out.unknown || !out.swapped && out.value == now, now
	},
}

// checkHistory fails unless every key's history is shown to be linearizable.
func checkHistory(history []porcupine.Operation) error {
	byKey := map[string][]porcupine.Operation{}
	for _, op := range history {
		key := op.Input.(request).key
		byKey[key] = append(byKey[key], op)
	}
	for key, ops := range byKey {
		if verdict := porcupine.CheckOperationsTimeout(register, ops, time.Minute); verdict != porcupine.Ok {
			return fmt.Errorf("the verdict on the history of %s is %s: %+v", key, verdict, ops)
		}
	}
	return nil
}

func TestLongHistoryCheckFindsALostWrite(t *testing.T) {
	t.Parallel()
	write := porcupine.Operation{Input: request{verb: put, value: "1"}, Output: response{}, Call: 1, Return: 2}
	for name, later := range map[string]porcupine.Operation{
		"a get that misses it":  {Input: request{verb: get}, Output: response{}, Call: 3, Return: 4},
		"a swap that misses it": {Input: request{verb: swap, value: "2"}, Output: response{swapped: true}, Call: 3, Return: 4},
	} {
		if checkHistory([]porcupine.Operation{write, later}) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

// clients follow the published endpoints and record all that they do.
type clients struct {
	c       *cluster
	began   time.Time
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	history []porcupine.Operation
	unknown int
}

func startClients(c *cluster, n int) *clients {
	ctx, cancel := context.WithCancel(c.t.Context())
	cs := &clients{c: c, began: time.Now(), cancel: cancel}
	for id := range n {
		client := c.Client()
		cs.running.Go(func() { cs.work(ctx, id, client) })
	}
	return cs
}

func (cs *clients) now() int64 { return int64(time.Since(cs.began)) }

func (cs *clients) work(ctx context.Context, id int, client *clientv3.Client) {
	var seen [keysAtOnce]string
	for n := 0; ctx.Err() == nil; n++ {
		// All clients wake on the same beat, so that their operations overlap.
		const beat = 80 * time.Millisecond
		time.Sleep(beat - time.Since(cs.began)%beat)
		if published := cs.c.Endpoints(); !slices.Equal(published, client.Endpoints()) {
			client.SetEndpoints(published...)
		}
		k := rand.N(keysAtOnce)
		in := request{
			verb: anyOf([]verb{get, put, swap}), value: fmt.Sprintf("%d-%d", id, n), expect: seen[k],
			key: fmt.Sprintf("%s%d/%d", historyPrefix, time.Since(cs.began)/keyLifetime, k),
		}
		called := cs.now()
		out, err := perform(ctx, client, in)
		op := porcupine.Operation{ClientId: id, Input: in, Output: out, Call: called, Return: cs.now()}
		if seen[k] = out.value; in.verb == put || out.swapped {
			seen[k] = in.value
		}
		if err != nil {
			op.Output, op.Return = response{unknown: true}, math.MaxInt64
			time.Sleep(restAfterFailure)
		}
		if err == nil || in.verb != get {
			cs.add(op)
		}
	}
}

func (cs *clients) add(op porcupine.Operation) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.history = append(cs.history, op)
	if op.Output.(response).unknown {
		cs.unknown++
	}
}

func perform(ctx context.Context, client *clientv3.Client, in request) (out response, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var found *clientv3.GetResponse
	switch in.verb {
	case get:
		found, err = client.Get(ctx, in.key)
	case put:
		_, err = client.Put(ctx, in.key, in.value)
	case swap:
		matches := clientv3.Compare(clientv3.Value(in.key), "=", in.expect)
		if in.expect == "" {
			matches = clientv3.Compare(clientv3.CreateRevision(in.key), "=", 0)
		}
		txn, err := client.Txn(ctx).If(matches).Then(clientv3.OpPut(in.key, in.value)).Else(clientv3.OpGet(in.key)).Commit()
		if err != nil {
			return out, err
		}
		out.swapped, found = txn.Succeeded, (*clientv3.GetResponse)(txn.Responses[0].GetResponseRange())
	}
	if found != nil && len(found.Kvs) > 0 {
		out.value = string(found.Kvs[0].Value)
	}
	return out, err
}

// stop ends the history with a read of every key, so that a write lost long after it was made still shows.
func (cs *clients) stop() (history []porcupine.Operation, unknown int) {
	cs.cancel()
	cs.running.Wait()
	client, called := cs.c.Client(), cs.now()
	last := map[string]string{}
	for _, op := range cs.history {
		last[op.Input.(request).key] = ""
	}
	cs.c.Wait(func(ctx context.Context, _ *testenv.Env) error {
		all, err := client.Get(ctx, historyPrefix, clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, kv := range all.Kvs {
			last[string(kv.Key)] = string(kv.Value)
		}
		return nil
	})
	for key, value := range last {
		cs.add(porcupine.Operation{Input: request{verb: get, key: key}, Output: response{value: value}, Call: called, Return: cs.now()})
	}
	return cs.history, cs.unknown
}
