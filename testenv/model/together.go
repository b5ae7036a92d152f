package model

import (
	"iter"
	"slices"
	"time"
)

// strand is one of several calls that a run makes at the same time.
type strand struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	wakeAt time.Time
}

// Together interleaves the calls, so that each has its own delays and mishaps. A crash in one ends them all.
func (p *ports) Together(calls ...func()) {
	if len(calls) == 1 { // as nearly always, and a strand takes time to make
		calls[0]()
		return
	}
	var strands []*strand
	var crashed bool
	for _, call := range calls {
		s := &strand{wakeAt: p.now}
		resume, stop := iter.Pull(func(yield func(struct{}) bool) {
			defer func() {
				if cause := recover(); cause == (killed{}) {
					crashed = true
				} else if cause != nil {
					panic(cause)
				}
			}()
			s.yield, p.run.yield = yield, yield
			call()
		})
		defer stop()
		s.resume, strands = resume, append(strands, s)
	}

	runYield := p.run.yield
	for len(strands) > 0 {
		next := slices.MinFunc(strands, func(a, b *strand) int { return a.wakeAt.Compare(b.wakeAt) })
		if next.wakeAt.After(p.now) {
			p.pause(next.wakeAt.Sub(p.now))
		}
		p.run.yield = next.yield
		_, goesOn := next.resume()
		next.wakeAt, p.run.yield = p.run.wakeAt, runYield
		if crashed {
			panic(killed{})
		}
		if !goesOn {
			strands = slices.DeleteFunc(strands, func(s *strand) bool { return s == next })
		}
	}
}
