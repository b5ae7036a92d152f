package plan

import (
	"cmp"
	"fmt"
	"slices"

	"etcd-usher/internal/ticket"
)

// found starts the first generation, if there has never been one.
func (p *planner) found() {
	if sign := p.earlierCluster(); sign != "" {
		p.block(Blocked, "the record names no cluster, yet "+sign+
			"; run `usher adopt` for a running cluster or `usher restore` for a lost one. "+
			"If there never was one, terminate that instance and complete its hook by hand")
		return
	}
	if i := slices.IndexFunc(p.Cloud.Groups, func(g Group) bool { return g.Missing }); i >= 0 {
		p.block(Blocked, fmt.Sprintf("group %s does not exist; create it or correct USHER_GROUPS", p.Cloud.Groups[i].Name))
		return
	}
	if p.Policy.SelfJoining {
		// If two nodes each founded a cluster, the second shows as a foreigner and blocks.
		if s := p.first(func(s *Seat) bool { return s.Answer.Etcd != nil }); s != nil {
			p.pin(s.Answer.Etcd.Cluster)
			return
		}
		p.runClocks()
		p.completeHooks()
		return
	}
	if s := p.first(mayHaveJoined); s != nil && p.rec.Founder.Instance == "" {
		p.runClocks()
		p.completeHooks()
		p.explainHooks("an earlier cluster's endpoints are published, so founding waits until " + s.ID + " says that it has no data")
		return
	}
	if s := p.chooseFounder(); s != nil {
		p.offer(s, s.ticket(Found, "it is the first instance of a new cluster",
			ticket.Ticket{Kind: ticket.Found, Members: s.ID + "=" + p.peerURL(s), Token: p.rec.Founder.Token}))
	}
}

// chooseFounder returns the instance that needs the founding ticket now, if one does.
func (p *planner) chooseFounder() *Seat {
	founder := p.first(func(s *Seat) bool { return s.ID == p.rec.Founder.Instance })
	if founder != nil && founder.wantsIn() {
		if st := founder.Answer.Etcd; st != nil && st.Linearizable && !p.retired(st) {
			p.pin(st.Cluster)
			return nil
		}
	}
	p.runClocks()
	p.completeHooks()
	if founder != nil && founder.Clock.GaveUp != "" && founder.Phase() == Serving {
		if founder.Unhealthy { // the group may keep it until its replacement is in service, which needs a founder
			p.rec.Founder = Founder{}
			p.explainHooks("waiting for another founder to be chosen")
			return nil
		}
		p.offer(founder, founder.step(MarkUnhealthy, founder.Clock.GaveUp))
	}
	// No client was told of an unpinned founder, so once it is dead another may try.
	if i := slices.IndexFunc(p.Cloud.Instances, func(i Instance) bool { return i.ID == p.rec.Founder.Instance }); i >= 0 {
		if in := p.Cloud.Instances[i]; in.Power == Gone || founder != nil && !founder.wantsIn() && founder.nodeIs(ticket.Waiting) {
			p.rec.Founder, founder = Founder{}, nil
		}
	}
	ready := func(s *Seat) bool { return s.wantsIn() && p.unfit(s) == "" }
	if p.rec.Founder.Instance == "" {
		if founder = p.first(ready); founder != nil {
			p.rec.Founder = p.newFounder(founder)
		}
	}
	for _, s := range p.Seats {
		if s.wantsIn() && s.Waiting == "" {
			s.Waiting = cmp.Or(s.Unknown, "waiting for the cluster to be founded")
		}
	}
	if founder == nil || !ready(founder) {
		return nil
	}
	return founder
}

// pin fixes the cluster's id and goes on as for any cluster.
func (p *planner) pin(cluster ID) {
	p.rec.Cluster, p.rec.Founder, p.rec.Generation = cluster, Founder{}, p.nextGeneration()
	p.storeClocks()
	p.seat()
	p.maintain()
}

// distrustFounding forgets a founding that the published endpoints show to be over. The record is then
// an old one, and its founder and its newborn instances may have data by now.
func (p *planner) distrustFounding() {
	if p.rec.Cluster != 0 || p.Fault != "" || p.rec.Endpoints == p.Cloud.Endpoints {
		return
	}
	p.rec.Endpoints, p.rec.Founder = p.Cloud.Endpoints, Founder{}
	p.rec.endDismantle()
	for id, c := range p.rec.Clocks {
		c.Newborn = false
		p.rec.Clocks[id] = c
	}
}
