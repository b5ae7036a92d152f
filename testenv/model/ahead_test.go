package model

import (
	"maps"
	"slices"
	"testing"
)

// After a crash the history has only what was stored, and would show the change with another step's reason or with none.
func TestAChangeThatIsStoredAheadHasItsReason(t *testing.T) {
	t.Parallel()
	stored := map[string]bool{}
	for seed := range uint64(20) {
		for _, rec := range calmWorld(t, seed, 5, func(*world) {}).records {
			if rec.InFlight.Kind.ChangesMembers() {
				stored[string(rec.InFlight.Kind)+": "+rec.InFlightReason] = true
			}
		}
	}
	want := []string{"admit: it is ready and the learner slot is free", "promote: it has applied all that was committed"}
	if got := slices.Sorted(maps.Keys(stored)); !slices.Equal(got, want) {
		t.Errorf("stored were %q", got)
	}
}
