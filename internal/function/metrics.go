package function

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
)

type metricName struct{ Name string }

type metricSet struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []metricName
}

func measure(o *plan.Observation, d *plan.Decision) map[string]int64 {
	values := map[string]int64{"Runs": 1, "Voters": int64(d.Voters), "HealthyVoters": int64(d.Healthy), "OpenHooks": 0}
	for _, kind := range plan.AlarmKinds {
		values[string(kind)] = 0
	}
	for _, a := range d.Alarms {
		values[string(a.Kind)] = 1
	}
	for _, s := range d.Seats {
		if s.HookOpen() {
			values["OpenHooks"]++
		}
		left := int64(s.HookLimit.Sub(o.Now).Seconds())
		if least, ok := values["HookSecondsLeft"]; !s.HookLimit.IsZero() && (!ok || left < least) {
			values["HookSecondsLeft"] = left
		}
	}
	if !d.NewestSnapshot.IsZero() {
		values["SnapshotAgeSeconds"] = int64(o.Now.Sub(d.NewestSnapshot).Seconds())
	}
	return values
}

// writeMetrics writes one line in CloudWatch's Embedded Metric Format.
func writeMetrics(cluster string, values map[string]int64) {
	set := metricSet{Namespace: "EtcdUsher", Dimensions: [][]string{{"Cluster"}}}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		set.Metrics = append(set.Metrics, metricName{name})
	}
	sets, _ := json.Marshal([]metricSet{set})
	numbers, _ := json.Marshal(values)
	// The format wants the values at the top level, beside the header.
	fmt.Printf(`{"_aws":{"Timestamp":%d,"CloudWatchMetrics":%s},"Cluster":%q,%s`+"\n", time.Now().UnixMilli(), sets, cluster, numbers[1:])
}
