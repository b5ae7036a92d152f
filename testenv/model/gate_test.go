package model

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/hooks/plan/permit"
	"etcd-usher/hooks/plan/propose"
	"etcd-usher/hooks/plan/why"
)

// These tests build planners from other lists of jobs and rules. The product has no switch for them.

func TestTheOrderOfTheJobsBreaksNoRule(t *testing.T) {
	playSeeds(t, *seeds/10, func(seed uint64) error { return Check(shuffled(seed), seed) })
}

func shuffled(seed uint64) decide.Planner {
	p := decide.New()
	rand.New(rand.NewPCG(seed, 3)).Shuffle(len(p.Jobs), func(i, j int) { p.Jobs[i], p.Jobs[j] = p.Jobs[j], p.Jobs[i] })
	return p
}

func TestTheGateAloneKeepsTheRules(t *testing.T) {
	playSeeds(t, *seeds/10, func(seed uint64) error {
		if breach(reckless(permit.Rules(), seed), seed) == nil {
			return nil
		}
		return Check(reckless(permit.Rules(), seed), seed)
	})
}

// Each rule must be needed, and must be what the judge misses when it is gone.
func TestWithoutARuleTheJudgeObjects(t *testing.T) {
	const mostSeeds = 3000
	// Few seeds miss these rules. To begin at one that does only saves the search.
	firstSeed := map[string]uint64{"7": 15249, "8": 347, "9": 153}
	for i, rule := range permit.Rules() {
		t.Run(rule.Name, func(t *testing.T) {
			t.Parallel()
			number, _, _ := strings.Cut(rule.Name, ":")
			for seed := firstSeed[number]; seed < firstSeed[number]+mostSeeds; seed++ {
				objection := breach(reckless(slices.Delete(permit.Rules(), i, i+1), seed), seed)
				if objection == nil || !strings.HasPrefix(strings.TrimPrefix(objection.Error(), "rule "), number+":") {
					continue
				}
				if err := breach(reckless(permit.Rules(), seed), seed); err != nil {
					t.Fatalf("seed %d fails with every rule in place: %v", seed, err)
				}
				t.Logf("seed %d: %v", seed, objection)
				return
			}
			t.Errorf("in %d seeds the judge never missed it", mostSeeds)
		})
	}
}

// breach plays a seed for its safety alone. A reckless planner may well get nowhere.
func breach(p decide.Planner, seed uint64) error {
	if err := play(p, seed, newStory(seed), nil); !errors.Is(err, errNoConvergence) {
		return err
	}
	return nil
}

// reckless proposes steps at random, ahead of all else. The real jobs come after, so that stories reach every state.
func reckless(gate permit.Gate, seed uint64) decide.Planner {
	random := func(f *assess.Facts, _ propose.Ask) (out []propose.Proposal) {
		// A seed and a time always give the same steps, so that a story can be told again.
		rng := rand.New(rand.NewPCG(seed, uint64(f.Now().UnixNano())))
		for range 6 {
			if step := randomStep(f, rng); step != nil {
				out = append(out, propose.Proposal{Step: step})
			}
		}
		return out
	}
	return decide.Planner{Jobs: slices.Insert(propose.Jobs(), 0, random), Gate: gate}
}

// randomStep is any step of the function's own, on any machine. It is well formed, and that is all.
func randomStep(f *assess.Facts, rng *rand.Rand) *plan.Step {
	machines := slices.Collect(f.Machines)
	if len(machines) == 0 {
		return nil
	}
	const whim = why.Plain("whim")
	m, other := machines[rng.IntN(len(machines))], machines[rng.IntN(len(machines))]
	var steps []func() *plan.Step
	add := func(wellFormed bool, build func() *plan.Step) {
		if wellFormed {
			steps = append(steps, build)
		}
	}
	for _, kind := range []plan.Kind{plan.Continue, plan.Abandon, plan.MarkUnhealthy} {
		add(m.HasInstance(), func() *plan.Step { return propose.On(m, kind, whim) })
	}
	add(m.HasAddress(), func() *plan.Step { return propose.Admit(f, m) })
	add(f.Policy().SignsForNodes() && m.HasAddress() && other.HasAddress(), func() *plan.Step {
		step := propose.Sign(f, m, whim)
		step.Grant.Hosts = f.HostsOf(other)
		return step
	})
	add(m.IsMember(), func() *plan.Step { return propose.Promote(f, m) })
	add(m.IsMember(), func() *plan.Step { return propose.Remove(f, m, whim) })
	add(m.IsMember() && other.IsMember(), func() *plan.Step { return propose.HandOver(m, other) })
	add(m.IsMember(), func() *plan.Step { return propose.CheckPeers(f, m) })
	add(m.HasNode(), func() *plan.Step { return propose.Invite(f, m) })
	add(m.HasNode(), func() *plan.Step { return propose.Drain(m) })
	if m.Status().Size > 0 {
		add(m.HasNode(), func() *plan.Step { return propose.Defragment(m, whim) })
		add(m.IsMember(), func() *plan.Step { return propose.DefragmentInPlace(m, whim) })
		add(m.IsMember() && other.IsMember(), func() *plan.Step { return propose.HandOverToDefragment(m, other) })
		add(true, func() *plan.Step { return propose.DisarmNoSpace(f) })
	}
	add(m.HasNode(), func() *plan.Step { return propose.Found(f, m) })
	add(m.HasNode(), func() *plan.Step { return propose.Restore(f, m) })
	add(m.HasNode(), func() *plan.Step { return propose.Reset(f, m) })
	add(m.RunsAnyEtcd(), func() *plan.Step { return propose.Pin(f, m) })
	add(true, func() *plan.Step { return propose.PinRestored(f) })
	add(true, func() *plan.Step { return propose.BeginDismantle(f) })
	add(f.Corrupt(), func() *plan.Step { return propose.DisarmCorrupt(f) })
	add(f.Corrupt(), func() *plan.Step { return propose.CompareHashes(f, whim) })
	for a := range f.SetAside {
		add(m.HasAddress(), func() *plan.Step { return propose.ReleaseSetAside(m, a.Token) })
	}
	// These are harmless when permitted. If they came at every look, nothing else would happen.
	if rng.IntN(8) == 0 {
		add(!f.IsPublished(f.EndpointsWithout(m.MemberID())), func() *plan.Step { return propose.Publish(f, m.MemberID()) })
		add(m.Revision() > 0, func() *plan.Step { return propose.SaveSnapshot(f, m, plan.OnSchedule, whim) })
		for _, kind := range []plan.Kind{plan.FailRehearsal, plan.CancelRestore, plan.EndDismantle} {
			add(true, func() *plan.Step { return propose.ToRecord(kind, whim) })
		}
	}
	for _, kind := range []plan.Kind{plan.DropFounder, plan.Forget, plan.PassRehearsal, plan.GiveUpUndo, plan.FinishRestore} {
		add(true, func() *plan.Step { return propose.ToRecord(kind, whim) })
	}
	if snapshots := slices.Collect(f.Snapshots); len(snapshots) > 0 {
		add(true, func() *plan.Step { return propose.Prune(f, snapshots[rng.IntN(len(snapshots))]) })
	}
	return steps[rng.IntN(len(steps))]()
}
