package model

import (
	"flag"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"etcd-usher/hooks/plan/decide"
)

var (
	seeds = flag.Uint64("seeds", 5000, "how many seeds to play")
	first = flag.Uint64("seed", 1, "the first seed")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(2000) // little stays alive, and collecting it would take half of the time
	m.Run()
}

func TestNoStoryBreaksARule(t *testing.T) {
	playSeeds(t, *seeds, func(seed uint64) error { return Check(decide.New(), seed) })
}

// playSeeds uses every core, and stops after three failures.
func playSeeds(t *testing.T, count uint64, check func(seed uint64) error) {
	if testing.Short() {
		count = min(count, 100)
	}
	var played, failed atomic.Uint64
	var wg sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for n := played.Add(1); n <= count && failed.Load() < 3; n = played.Add(1) {
				if err := check(*first + n - 1); err != nil {
					failed.Add(1)
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestASeedAlwaysTellsTheSameStory(t *testing.T) {
	tell := func(seed uint64) (lines []string) {
		_ = play(decide.New(), seed, newStory(seed), func(line string) { lines = append(lines, line) })
		return lines
	}
	for seed := range uint64(50) {
		if a, b := tell(seed), tell(seed); !slices.Equal(a, b) || len(a) < 3 {
			t.Fatalf("seed %d told %d lines, then %d others", seed, len(a), len(b))
		}
	}
}
