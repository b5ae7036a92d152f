package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

func (u usher) calls(matchers ...cloud.Matcher) int {
	return len(u.Cloud.Calls(append(matchers, cloud.By(cloud.ByFunction))...))
}

func sample(n int, f func()) (samples []time.Duration) {
	for range n {
		samples = append(samples, timed(f))
	}
	return samples
}

// BenchmarkSize is an idle run and the last join, as the cluster grows.
func BenchmarkSize(b *testing.B) {
	shared := newUsher(b, 0)
	for _, size := range []int{3, 7, 15} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			u := usher{shared.T, b}
			u.grow(size - 1 - u.size())
			settle()
			before := u.calls()
			join := u.grow(1)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(join.Milliseconds()), "join-ms")
			b.ReportMetric(float64(u.calls()-before), "join-calls")

			const runs = 10
			before, writes := u.calls(), u.calls(cloud.Changing)
			b.ReportMetric(mean(sample(runs, func() { _, err := u.Tick(); u.Must(err) })), "idle-ms")
			b.ReportMetric(float64(u.calls()-before)/runs, "idle-calls")
			b.ReportMetric(float64(u.calls(cloud.Changing)-writes), "idle-writes")
			b.ReportMetric(u.peakMB(), "function-MB")
		})
	}
}

// BenchmarkFunction is a cold start, and how often AWS is polled while an instance boots.
func BenchmarkFunction(b *testing.B) {
	u := newUsher(b, 3)
	var starts []time.Duration
	cold := sample(10, func() {
		u.Function.KillAll()
		result, err := u.Tick()
		u.Must(err)
		starts = append(starts, u.Function.Process(result.Process).Startup())
	})
	u.Rack.SetImage(machine.Image{Flags: etcdFlags, BootDelay: 20 * time.Second})
	groups, instances := u.calls(cloud.To(cloud.AutoScaling)), u.calls(cloud.To(cloud.EC2))
	took := timed(func() { u.Scale(4); u.finished(4) }).Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mean(starts), "start-ms")
	b.ReportMetric(mean(cold), "cold-run-ms")
	b.ReportMetric(float64(u.calls(cloud.To(cloud.AutoScaling))-groups)/took, "autoscaling-calls/s")
	b.ReportMetric(float64(u.calls(cloud.To(cloud.EC2))-instances)/took, "ec2-calls/s")
	b.ReportMetric(u.peakMB(), "function-MB")
}

func BenchmarkCommands(b *testing.B) {
	u := newUsher(b, 3)
	b.ReportMetric(0, "ns/op")
	for _, command := range []string{
		"status", "plan", "doctor", "endpoints", "pause", "resume", "cert client --out " + b.TempDir(),
		"adopt --yes", "snapshot save", "snapshot list", "dismantle --confirm " + u.Cluster,
	} {
		args := strings.Fields(command)
		name := strings.TrimPrefix(command, "snapshot ")
		b.ReportMetric(mean(sample(10, func() { u.Usher(args...) })), strings.Fields(name)[0]+"-ms")
		u.Wait(testenv.Idle)
	}
	snapshot := strings.Fields(strings.Split(u.Usher("snapshot", "list"), "\n")[1])[0]
	b.ReportMetric(mean(sample(1, func() { u.Usher("restore", "--yes", "--snapshot", snapshot) })), "restore-ms")
	for _, i := range u.Cloud.Instances(cloud.InService) {
		u.Machine(i.ID).Freeze()
	}
	b.ReportMetric(mean(sample(3, func() { _, _ = u.Env.Usher("status") })), "status-frozen-ms")
}
