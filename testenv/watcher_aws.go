package testenv

import (
	"time"

	"etcd-usher/testenv/cloud"
)

// awsHistory is when the Watcher last saw each state of the simulator that could justify a removal.
type awsHistory struct {
	// capacities has each desired capacity that the groups have had in sum.
	capacities map[int]time.Time
	instances  map[string]instanceHistory
}

type instanceHistory struct {
	// leaving is when a terminate hook last held it, and faulty when it was last unhealthy or not running.
	leaving, faulty time.Time
	// firstHook and lastHook are when its first and its latest terminate hook opened.
	firstHook, lastHook time.Time
}

func newAWSHistory() awsHistory {
	return awsHistory{capacities: map[int]time.Time{}, instances: map[string]instanceHistory{}}
}

func (h awsHistory) note(c *cloud.Cloud) {
	now, capacity := time.Now(), 0
	groups := c.Groups()
	for _, g := range groups {
		capacity += g.Desired
	}
	if len(groups) > 0 { // the Watcher starts before they exist
		h.capacities[capacity] = now
	}
	for _, i := range c.Instances() {
		past := h.instances[i.ID]
		if !i.Healthy || i.Power != cloud.Running {
			past.faulty = now
		}
		for _, hook := range i.OpenHooks {
			if hook.Transition != cloud.Terminating {
				continue
			}
			past.leaving, past.lastHook = now, hook.Opened
			if past.firstHook.IsZero() {
				past.firstHook = hook.Opened
			}
		}
		h.instances[i.ID] = past
	}
}

// capacitiesSince returns each desired capacity that has held at some time since t.
func (h awsHistory) capacitiesSince(t time.Time) (capacities []int) {
	for capacity, seen := range h.capacities {
		if seen.After(t) {
			capacities = append(capacities, capacity)
		}
	}
	return capacities
}
