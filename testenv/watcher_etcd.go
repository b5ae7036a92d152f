package testenv

import (
	"slices"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// etcdHistory is what the Watcher remembers of etcd's answers.
type etcdHistory struct {
	voters  map[memberKey]*voterHistory
	readers map[string]readHistory // by instance
	// written is set once any member has shown a revision that a write has made.
	written bool
}

// memberKey tells apart the members of a cluster and of one restored from it.
type memberKey struct{ cluster, member uint64 }

type voterHistory struct {
	Member
	firstSeen time.Time
	// lastListed is the latest list that had it.
	lastListed sighting
	removed    bool
	// damaged is set once etcd's CORRUPT alarm has named it.
	damaged bool
	// term is the latest in which it led, and it has led since leadsFrom at least.
	term      uint64
	leadsFrom time.Time
}

// readHistory is how one instance has answered.
type readHistory struct {
	answersAsVoter bool
	// confirmed is the last linearizable read that it served.
	confirmed sighting
	// steadyFrom began the run of reads, with no miss between them, that ends with confirmed.
	steadyFrom time.Time
	missed     bool // since confirmed
}

// A removal took effect at some moment between from and to.
type removal struct {
	*voterHistory
	from, to time.Time
	after    Membership
}

func newEtcdHistory() etcdHistory {
	return etcdHistory{voters: map[memberKey]*voterHistory{}, readers: map[string]readHistory{}}
}

func (h *etcdHistory) noteStatus(instance string, s *pb.StatusResponse) {
	r := h.readers[instance]
	r.answersAsVoter = !s.IsLearner
	h.readers[instance] = r
	h.written = h.written || s.Header.Revision > 1
	if v := h.voters[memberKey{s.Header.ClusterId, s.Header.MemberId}]; v != nil {
		if v.Instance == "" { // its name and peer URL did not tell
			v.Instance = instance
		}
		if s.Leader == v.ID && s.RaftTerm > v.term {
			v.term, v.leadsFrom = s.RaftTerm, time.Now()
		}
	}
	for _, alarm := range s.Errors {
		for _, v := range h.voters {
			if strings.Contains(alarm, pb.AlarmType_CORRUPT.String()) && strings.Contains(alarm, strconv.FormatUint(v.ID, 10)) {
				v.damaged = true
			}
		}
	}
}

func (h *etcdHistory) noteSilence(instance string) {
	r := h.readers[instance]
	r.answersAsVoter, r.missed = false, true
	h.readers[instance] = r
}

func (h *etcdHistory) noteMiss(instance string) {
	r := h.readers[instance]
	r.missed = true
	h.readers[instance] = r
}

func (h *etcdHistory) noteRead(instance string, now sighting) {
	r := h.readers[instance]
	if r.missed || now.asked.Sub(r.confirmed.asked) > askTimeout {
		r.steadyFrom = now.answered
	}
	r.confirmed, r.missed = now, false
	h.readers[instance] = r
}

// noteVoters returns the removals that this list is the first to show.
func (h *etcdHistory) noteVoters(now sighting) (removals []removal) {
	for _, m := range now.Voters() {
		key := memberKey{now.ClusterID, m.ID}
		if h.voters[key] == nil {
			h.voters[key] = &voterHistory{Member: m, firstSeen: now.answered}
		}
		if v := h.voters[key]; now.asked.After(v.lastListed.asked) {
			v.lastListed = now
		}
	}
	for key, v := range h.voters {
		// A list that was asked for earlier may be from before the member was added.
		if key.cluster == now.ClusterID && !v.removed && !now.has(v.ID) && now.asked.After(v.firstSeen) {
			v.removed = true
			removals = append(removals, removal{v, v.lastListed.asked, now.answered, now.Membership})
		}
	}
	return removals
}

// others are all the voters that the removal can have left, since other changes may lie between the same two lists.
func (r removal) others() []Member {
	earlier := slices.DeleteFunc(r.lastListed.Voters(), func(m Member) bool { return m.ID == r.ID || r.after.has(m.ID) })
	return append(earlier, r.after.Voters()...)
}
