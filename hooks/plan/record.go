package plan

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"
)

// Record is what one run leaves for the next. Its JSON form is a stored format.
type Record struct {
	// Serial counts writes, so that no two versions have the same ETag.
	Serial uint64 `json:"serial"`
	Lease  Lease  `json:"lease,omitzero"`

	Cluster ID `json:"cluster,omitzero"` // pinned once the founder answers
	// Generation counts up with each restore or adoption. Origin is the snapshot that this one was restored from.
	Generation int    `json:"generation,omitempty"`
	Origin     string `json:"origin,omitempty"`
	// Retired holds the ids of the generations that a restore ended.
	Retired []ID    `json:"retired,omitempty"`
	Founder Founder `json:"founder,omitzero"`
	// Members is in order of arrival. It outlives the address of a terminated instance.
	Members []Binding        `json:"members,omitempty"`
	Clocks  map[string]Clock `json:"clocks,omitempty"`

	// InFlight is a step whose outcome is not known.
	InFlight Attempt `json:"inFlight,omitzero"`
	Running  Task    `json:"running,omitzero"`
	// Endpoints is the list last published, or being published while Publishing is set.
	Endpoints  string `json:"endpoints,omitempty"`
	Publishing bool   `json:"publishing,omitempty"`

	LastLaunch  time.Time `json:"lastLaunch,omitzero"`
	LastFailure time.Time `json:"lastFailure,omitzero"`
	FailedJoins int       `json:"failedJoins,omitempty"` // in a row

	DismantleUntil time.Time `json:"dismantleUntil,omitzero"`
	Dismantled     time.Time `json:"dismantled,omitzero"`
	// Blank is set while the cluster being dismantled has never taken a write.
	Blank     bool      `json:"blank,omitempty"`
	LastWrite LastWrite `json:"lastWrite,omitzero"`

	Rehearsal Rehearsal `json:"rehearsal,omitzero"`
	Restore   Restore   `json:"restore,omitzero"`
	// Unstopped holds the instances, in a group or not, that may still run a generation which a restore ends or ended.
	Unstopped []string `json:"unstopped,omitempty"`
	// RevisionFloor is where the last restore started counting.
	RevisionFloor int64 `json:"revisionFloor,omitempty"`

	// SnapshotClaimed is when a scheduled snapshot was last begun, and SnapshotDue since when one has been wanting.
	SnapshotClaimed time.Time   `json:"snapshotClaimed,omitzero"`
	SnapshotDue     time.Time   `json:"snapshotDue,omitzero"`
	Rejected        []Rejection `json:"rejected,omitempty"`
	Damaged         []Damage    `json:"damaged,omitempty"`

	History []Entry `json:"history,omitempty"`
	// Failed is the last step that failed, so that `usher status` can say why it is not done.
	Failed Entry `json:"failed,omitzero"`
}

// Lease gives one run the right to change things.
type Lease struct {
	Holder  string    `json:"holder"`
	Expires time.Time `json:"expires"`
}

// Founder is the instance chosen to start a generation.
type Founder struct {
	Instance string `json:"instance"`
	Token    string `json:"token"`
}

// Binding ties a member to its instance. A member that matched none has no Instance.
type Binding struct {
	Member   ID     `json:"member"`
	Instance string `json:"instance,omitempty"`
}

// Clock times an instance that is not yet, or no longer, a healthy voter in service.
type Clock struct {
	Lifecycle string     `json:"lifecycle"`
	Since     time.Time  `json:"since"` // first seen in that state
	Seen      time.Time  `json:"seen"`  // last listed
	Addr      netip.Addr `json:"addr,omitzero"`
	// Stuck is when it last made progress. It is zero while the delay is not its fault.
	Stuck   time.Time `json:"stuck,omitzero"`
	Applied uint64    `json:"applied,omitempty"`
	GaveUp  string    `json:"gaveUp,omitempty"`
	// Newborn is set when it was seen launching with no cluster that it could have joined, or with no data.
	Newborn bool `json:"newborn,omitempty"`
	// Keep is set when its disk may hold an old generation's only copy of some writes.
	Keep bool `json:"keep,omitempty"`
}

// Rejection is a snapshot that failed a rehearsal through its own fault.
type Rejection struct {
	Snapshot string `json:"snapshot"`
	Tag      string `json:"etag"`
	Reason   string `json:"reason"`
}

// Damage is a member whose data is known to be bad.
type Damage struct {
	Member ID     `json:"member"`
	Reason string `json:"reason"`
}

// Attempt is a step and when it was begun.
type Attempt struct {
	Key
	At time.Time `json:"at"`
}

// Entry is one line of the history.
type Entry struct {
	Attempt
	Reason string `json:"reason"`
}

const historyLength = 20

// Clone returns a copy that can be changed freely.
// The other lists are shared, since they are replaced and never changed in place.
func (r Record) Clone() Record {
	r.Members = slices.Clone(r.Members)
	r.Clocks = maps.Clone(r.Clocks)
	return r
}

// Begin notes a step that is about to be taken.
func (r *Record) Begin(s Step, now time.Time) {
	if s.Kind.Long() {
		r.beginTask(s, now)
		return
	}
	// Other steps must not hide a membership change that may still land.
	if s.Kind.ChangesMembers() || !r.InFlight.Kind.ChangesMembers() {
		r.InFlight = Attempt{Key: s.Key, At: now}
	}
	if s.Kind == Publish {
		r.Endpoints, r.Publishing = s.Endpoints, true
	}
}

// Finish notes a step that succeeded.
func (r *Record) Finish(s Step, now time.Time) {
	if r.InFlight.Key == s.Key {
		r.InFlight = Attempt{}
	}
	r.Failed = Entry{}
	if s.Kind == Publish {
		r.Publishing = false
	}
	if !s.Routine() {
		r.note(s.Key, s.Reason, now)
	}
}

func (r *Record) note(key Key, reason string, now time.Time) {
	kept := r.History[max(0, len(r.History)+1-historyLength):]
	r.History = append(slices.Clip(kept), Entry{Attempt{key, now}, reason})
}

// differs reports whether r holds something that old lacks and that is worth a write.
func (r *Record) differs(old *Record) bool {
	// These two move at every look, and go along with whatever is written next.
	rest := *r
	if rest.Clocks, rest.LastLaunch = old.Clocks, old.LastLaunch; !reflect.DeepEqual(&rest, old) {
		return true
	}
	for id, was := range old.Clocks {
		if _, ok := r.Clocks[id]; !ok && !was.Stuck.IsZero() {
			return true
		}
	}
	for id, c := range r.Clocks {
		was := old.Clocks[id]
		if c.Stuck.IsZero() || c.Seen.Sub(was.Seen) < time.Minute/2 { // a running clock pauses from when it was last seen
			was.Seen = c.Seen
		}
		if was != c {
			return true
		}
	}
	return false
}

// Named lists the instances that the record has business with, which no group may list any more.
func (r *Record) Named() []string {
	named := slices.Clone(r.Unstopped)
	for _, b := range append(slices.Clip(r.Members), Binding{Instance: r.Founder.Instance}, r.Restore.Last) {
		if b.Instance != "" {
			named = append(named, b.Instance)
		}
	}
	return named
}

// distrustDates drops times that only an edit or a wrong clock could have written, since each would put
// something off for as long as it lies ahead. It reports whether there were any.
func (r *Record) distrustDates(now time.Time) (found bool) {
	pull := func(t *time.Time, latest, instead time.Time) {
		if t.After(latest.Add(clockSkew)) {
			*t, found = instead, true
		}
	}
	for _, t := range []*time.Time{&r.InFlight.At, &r.LastLaunch, &r.LastFailure, &r.LastWrite.Seen, &r.Rehearsal.Progress, &r.Restore.Since, &r.SnapshotDue} {
		pull(t, now, now)
	}
	pull(&r.SnapshotClaimed, now, time.Time{})
	pull(&r.Dismantled, now, time.Time{})
	pull(&r.DismantleUntil, now.Add(DismantleWindow), time.Time{})
	for id, c := range r.Clocks {
		if c.Since.After(now.Add(clockSkew)) || c.Stuck.After(now.Add(clockSkew)) {
			c.Since, c.Stuck, found = now, time.Time{}, true
			r.Clocks[id] = c
		}
	}
	return found
}

// NeedsNodes reports whether the work in hand goes by what the nodes say, even where etcd answers.
func (r *Record) NeedsNodes() bool {
	return r.Rehearsal.Open() || r.Restore.Open() && len(r.Restore.Ends) > 0 && r.Restore.Ends[0] == r.Cluster || !r.Dismantled.IsZero()
}
