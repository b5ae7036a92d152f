package bench

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/tools"
)

var snapshotMB = flag.Int("snapshot-mb", 2000, "the size of the database that BenchmarkSnapshot saves, in MiB")

// BenchmarkSnapshot times `usher snapshot save` against the same work by hand:
// `etcdctl snapshot save`, `etcdutl snapshot status` and an upload. The target is 1.5 times that at most.
func BenchmarkSnapshot(b *testing.B) {
	u := newUsher(b, 1)
	u.fill(*snapshotMB, 1<<20-8192)
	files, err := u.ClientFiles(b.Context())
	u.Must(err)
	file := filepath.Join(b.TempDir(), "snapshot.db")
	run := func(program string, args ...string) {
		if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
			b.Fatalf("%s: %v: %s", program, err, out)
		}
	}
	byHand := func() {
		run(tools.Path(b, "bin/etcdctl"), "--endpoints", u.Endpoints()[0],
			"--cacert", files.CA, "--cert", files.Cert, "--key", files.Key, "snapshot", "save", file)
		run(u.Program("etcdutl"), "snapshot", "status", file)
		body, err := os.Open(file)
		u.Must(err)
		defer body.Close()
		_, err = transfermanager.New(s3.NewFromConfig(u.Cloud.Config(cloud.ByAdmin))).UploadObject(b.Context(),
			&transfermanager.UploadObjectInput{Bucket: &u.Bucket, Key: new("by-hand.db"), Body: body})
		u.Must(err)
	}
	var stock, ours []time.Duration
	for range 2 {
		stock, ours = append(stock, timed(byHand)), append(ours, timed(func() { u.Usher("snapshot", "save") }))
	}
	info, err := os.Stat(file)
	u.Must(err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(info.Size())/1e9, "GB")
	b.ReportMetric(mean(stock)/1000, "by-hand-s")
	b.ReportMetric(mean(ours)/1000, "usher-s")
	b.ReportMetric(mean(ours)/mean(stock), "x-by-hand")
	b.ReportMetric(u.peakMB(), "function-MB")
}
