package plan

import (
	"errors"
	"fmt"
	"strings"
)

// Adopt returns what the next decision would be if the running cluster were ours.
// Its Record, once stored, makes it so. The survey must not have been tied to a cluster id.
func Adopt(o *Observation) (Decision, error) {
	p := newPlanner(o)
	if o.Fault != "" {
		return Decision{}, errors.New(o.Fault)
	}
	if !o.Etcd.Confirmed {
		return Decision{}, fmt.Errorf("found no etcd cluster with a quorum on the groups' instances%s; run `usher doctor`", p.firstProblem())
	}
	if s := p.first(func(s *Seat) bool { return s.Answer.Etcd != nil && s.Answer.Etcd.Cluster != o.Etcd.Cluster }); s != nil {
		return Decision{}, fmt.Errorf("two clusters answer, %s and, on %s, %s; stop the wrong one first", o.Etcd.Cluster, s.ID, s.Answer.Etcd.Cluster)
	}
	if s := p.first(func(s *Seat) bool { return s.Power == PowerUnknown && !s.stranger() }); s != nil {
		return Decision{}, fmt.Errorf("EC2 does not give the address of %s, so members cannot be matched; try again", s.ID)
	}
	next := *o
	rec := o.Record.Clone()
	if rec.Cluster != o.Etcd.Cluster {
		rec.Generation, rec.Origin, rec.RevisionFloor = p.nextGeneration(), "", 0
	}
	if rec.Rehearsal.Failure == "" && (rec.Rehearsal.Open() || rec.Restore.Open()) {
		rec.Rehearsal.Failure = "a person adopted the running cluster instead"
	}
	rec.Cluster, rec.Founder, rec.Restore, rec.Unstopped = o.Etcd.Cluster, Founder{}, Restore{}, nil
	rec.Retired = without(rec.Retired, func(id ID) bool { return id == rec.Cluster })
	rec.endDismantle()
	var urls []string
	for _, m := range o.Etcd.Members {
		urls = append(urls, m.Endpoint)
	}
	// Members outside the groups are found again through this list.
	rec.Endpoints, rec.Publishing = strings.Join(urls, ","), true
	rec.note(Key{Kind: adopted}, "a person adopted cluster "+rec.Cluster.String(), o.Now)
	next.Record = rec
	return Next(&next), nil
}
