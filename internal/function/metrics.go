package function

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/explain"
)

type metricName struct{ Name string }

type metricSet struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []metricName
}

func measure(f *assess.Facts, alarms []explain.Alarm) map[string]int64 {
	values := map[string]int64{
		"Runs": 1, "Voters": int64(f.Voters()), "HealthyVoters": int64(f.ServingVoters()),
		"OpenHooks": int64(f.Count((*assess.Machine).HookOpen)),
	}
	for _, kind := range plan.AlarmKinds {
		values[string(kind)] = 0
	}
	for _, a := range alarms {
		values[string(a.Kind)] = 1
	}
	for m := range f.Machines {
		left := int64(-f.Since(m.HookEnds()).Seconds())
		if least, ok := values["HookSecondsLeft"]; !m.HookEnds().IsZero() && (!ok || left < least) {
			values["HookSecondsLeft"] = left
		}
	}
	if newest := f.NewestSnapshot(); !newest.IsZero() {
		values["SnapshotAgeSeconds"] = int64(f.Since(newest).Seconds())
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
