package model

import (
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

// This half of the judge follows the data. It goes by what clients were told and by what a person
// was shown, and never by the function's record.

// promise is what `usher restore` showed a person, and how things really stood at that moment.
type promise struct {
	ends     *cluster
	named    bool  // the person chose the snapshot
	revision int64 // of the source, as shown
	// acknowledged is the ending cluster's last write, and best the freshness of the best copy of it.
	acknowledged, best int64
	at                 time.Time
}

// freshness orders the copies that a cluster could go on from. Data that it has left behind has none.
func freshness(d data, c *cluster) int64 {
	switch {
	case d.rot != sound || d.of == nil:
		return -1
	case d.of == c:
		return d.revision
	case d.of == c.origin.of && d.revision == c.origin.revision:
		return c.first
	}
	return -1
}

// bestSnapshot leaves out those of a member that went bad, since nobody can tell when it did.
func (w *world) bestSnapshot(c *cluster) int64 {
	best := int64(-1)
	for _, s := range w.snapshots {
		if s.from == nil || !s.from.rotted {
			best = max(best, freshness(s.data, c))
		}
	}
	return best
}

// look notes how things stand just before a person is shown the source of a restore.
func (w *world) look(named bool) promise {
	c := w.newest()
	p := promise{ends: c, named: named, acknowledged: c.revision, best: w.bestSnapshot(c), at: w.now}
	for _, m := range w.machines {
		// Without a quorum no hashes can clear a member that etcd has blamed, and an alarm that names nobody blames them all.
		blamed := m.member != nil && m.member.rotted || c.corrupt != nil && c.named == 0
		if m.state != "" && m.state != going && m.member != nil && !blamed && !w.within(window, m.troubledAt) && !w.within(window, m.unseenUntil) {
			p.best = max(p.best, freshness(m.data, c))
		}
	}
	return p
}

// newest is the latest generation that took a write or was pinned.
func (w *world) newest() *cluster {
	if w.writer != nil && w.writer.id > w.current().id {
		return w.writer
	}
	return w.current()
}

// revived reports whether a person has started a stopped machine of a generation while or since it was ended.
// That brings back a member which had been accounted for, and the function can only stop it once it sees it.
func (w *world) revived(c *cluster, ended time.Time) bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.host.startedAt.After(ended.Add(-window)) })
}

func (w *world) checkWrite(c *cluster) {
	last := w.writer
	switch {
	case last != nil && c.id < last.id:
		if !w.revived(c, w.endedAt[c]) {
			w.broke("rule 7: two generations take writes")
		}
		return
	case c != w.pinned:
		w.broke("rule 7: a write is acknowledged before the cluster's id is pinned")
	case last != nil && w.forgot && w.bestSnapshot(last) <= last.first: // only the record knew of that generation
	case last != nil && c != last && c.revision <= last.revision:
		w.broke("rule 10: a revision repeats")
	}
	w.writer = c
}

// checkGeneration holds a restored cluster to the promise that was made for it.
func (w *world) checkGeneration(c *cluster) {
	p, source := w.promises[uint64(c.id)], c.origin
	w.endedAt[p.ends] = p.at
	switch {
	case p.at.IsZero() || p.ends != w.newest() && w.pinned != nil:
		w.broke("rule 7: a generation is replaced, and no person asked for that")
	case source.rot == badValue && !source.of.alarmShown: // nobody could have known
	case source.rot == badPage || source.rot != sound && !p.named:
		w.broke("rule 10: a generation starts from damaged data")
	case source.revision < p.revision:
		w.broke("rule 10: the restore has less than the command said")
	case p.named:
	case w.forgot && p.best == p.ends.first: // only the record knew of a generation that left no copy of its own
	case freshness(source, p.ends) < p.best:
		w.broke("rule 10: the restore passes over a fresher copy")
	case p.ends.revision > p.acknowledged && !w.revived(p.ends, p.at) && w.survived(p.ends, p.acknowledged):
		w.broke("rule 10: writes are lost that were acknowledged after the command said what would be")
	}
}

// survived reports whether any machine had a cluster's writes beyond a revision. Otherwise a fault lost them, and not the restore.
func (w *world) survived(c *cluster, revision int64) bool {
	return c.stoppedAt > revision || slices.ContainsFunc(w.machines, func(m *machine) bool {
		return m.power != plan.Gone && m.data.of == c && m.data.revision > revision
	})
}

// checkUndo judges what a rollback prints when it ends: that this snapshot has all that was replaced.
func (w *world) checkUndo(restored uint64, name string) {
	p, undo := w.promises[restored], w.snapshot(name)
	if undo == nil || !p.named || w.forgot || w.revived(p.ends, p.at) {
		return
	}
	if undo.data.of == p.ends && undo.data.revision < p.ends.stoppedAt {
		w.broke("rule 10: the undo lacks writes that the restore set aside, and the command does not say so")
	}
}

// looksUnwritten allows for a first write that has only just come.
func (w *world) looksUnwritten(c *cluster) bool {
	return c.first == 1 && (!c.tookWrites() || w.within(window, w.idleUntil))
}

// checkVoterRelease judges the release of a member with no removal, which only the end of a cluster allows.
func (w *world) checkVoterRelease(m *machine, c *cluster) {
	blank := w.looksUnwritten(c)
	if !blank && (!w.dismantled || w.leastDesired() > 0) {
		w.broke("rule 4: voter %s is released, though the cluster is wanted", m.id)
	}
	// A voter that is alone takes writes to the end, and the command says so. The look that saw it do so may have been held up.
	best := w.bestSnapshot(c)
	for _, o := range w.machines {
		if o != m && o.cluster == c && (o.state != going || w.within(moment, o.stateAt)) && (o.power == plan.Running || w.within(window, o.noticeAt)) {
			best = max(best, o.data.revision+3)
		}
	}
	lastWords := m.member != nil && w.within(window, m.member.healthyAt) && best > 0 && c.voters() == 1
	rotIsUnknown := c.corrupt != nil && !c.alarmed(w.now) // the snapshot of a damaged member passes for good until etcd notices
	if freshness(m.data, c) > max(best, c.first) && !lastWords && !rotIsUnknown && !blank && m.power == plan.Running && !w.bucketRotted && !m.member.rotted {
		w.broke("rule 10: %s is released with writes that no other copy has", m.id)
	}
}

func (w *world) checkSource(m *machine) {
	if c := m.cluster; c != nil && c.corrupt != nil && c.corrupt == m.member && (c.named == m.member.id || c.named == 0) && !w.within(window, c.corruptAt) && !w.within(window, m.troubledAt) {
		w.broke("rule 10: a snapshot is taken from %s, which the alarm names", m.id)
	}
}

func (w *world) checkPrune(s *storedSnapshot) {
	c := w.current()
	replaced := slices.ContainsFunc(w.snapshots, func(o *storedSnapshot) bool {
		return o.Checked && o.data.of == c && (s.data.of != c || o.data.revision >= s.data.revision)
	})
	heldUp := w.now.Before(w.disturbedAt) && w.within(window, c.corruptAt) // the look may be from before the alarm
	switch {
	case c.corrupt != nil && !w.within(moment, c.corruptAt) && !heldUp:
		w.broke("rule 10: %s is pruned under CORRUPT", s.Name)
	case s.Kept || !replaced:
		w.broke("rule 10: %s is pruned, and nothing replaces it", s.Name)
	}
}

// replacementIsProved reports whether a person has ordered the end of a cluster, and a node had its successor ready a moment ago.
func (w *world) replacementIsProved(c *cluster) bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool {
		return m.staged != nil && w.promises[uint64(m.staged.id)].ends == c && w.within(window, m.stagedAt)
	})
}
