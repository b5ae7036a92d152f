package testenv

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// HasWatchedForAnAlibi holds once the leader and each machine have been seen as they are now
// for longer than an alibi. Until then the Watcher would excuse a breach.
func (w *Watcher) HasWatchedForAnAlibi(context.Context, *Env) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	from := time.Now().Add(-alibi - askTimeout)
	if len(w.last.Members) == 0 {
		return errors.New("no member list was seen")
	}
	for _, m := range w.last.Voters() {
		v, reads := w.etcd.voters[memberKey{w.last.ClusterID, m.ID}], w.etcd.readers[m.Instance]
		known := v.firstSeen.Before(from) && v.leadsFrom.Before(from)
		serves := reads.steadyFrom.Before(from) && !reads.missed && time.Since(reads.confirmed.asked) < 2*pollPeriod
		if !known || m.Instance != "" && !serves && !w.haltedSince(m.Instance, from) {
			return fmt.Errorf("voter %x has not been watched for long enough", m.ID)
		}
	}
	return nil
}
