package snapshots

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/dbfile"
	"etcd-usher/testenv/cloud"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func ignoreProgress(_, _ int64) {}

type fixture struct {
	*Bucket
	t     *testing.T
	cloud *cloud.Cloud
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) fixture {
	c, err := cloud.Start(cloud.Options{})
	must(t, err)
	t.Cleanup(c.Close)
	must(t, c.CreateBucket(t.Context(), "store"))
	client := s3.NewFromConfig(c.Config(cloud.ByAdmin), func(o *s3.Options) {
		o.RetryMaxAttempts, o.DisableLogOutputChecksumValidationSkipped = 1, true
	})
	return fixture{NewBucket(client, "store", "main"), t, c}
}

func (f fixture) put(name string, data []byte, metadata map[string]string) {
	f.t.Helper()
	_, err := f.s3.PutObject(f.t.Context(), &s3.PutObjectInput{Bucket: &f.bucket, Key: new(f.prefix + name), Body: bytes.NewReader(data), Metadata: metadata})
	must(f.t, err)
}

func (f fixture) save(snap plan.Snapshot, data []byte) plan.Snapshot {
	f.t.Helper()
	snap, err := f.Save(f.t.Context(), snap, bytes.NewReader(data))
	must(f.t, err)
	return snap
}

func (f fixture) list() plan.Bucket {
	f.t.Helper()
	all, err := f.List(f.t.Context())
	must(f.t, err)
	return all
}

// database returns a snapshot at revision 10, and the member's file that it was taken from.
func database(t *testing.T, valueSize int) (snapshot []byte, path string) {
	path = filepath.Join(t.TempDir(), "db")
	be := backend.NewDefaultBackend(zap.NewNop(), path)
	defer be.Close()
	store := mvcc.NewStore(zap.NewNop(), be, &lease.FakeLessor{}, mvcc.StoreConfig{})
	defer store.Close()
	for i := range 9 {
		store.Put(fmt.Append(nil, i), bytes.Repeat([]byte{'v'}, valueSize), lease.NoLease)
	}
	var data bytes.Buffer
	snap := be.Snapshot()
	_, err := snap.WriteTo(&data)
	must(t, errors.Join(err, snap.Close()))
	return withChecksum(data.Bytes()), path
}

func withChecksum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return slices.Concat(data, sum[:])
}

// zeroed keeps only the meta pages, under a checksum that matches.
func zeroed(snapshot []byte) []byte {
	data := slices.Clone(snapshot[:len(snapshot)-sha256.Size])
	clear(data[2*os.Getpagesize():])
	return withChecksum(data)
}

func flipped(snapshot []byte) []byte {
	return bytes.Replace(snapshot, []byte("vvvv"), []byte("vVvv"), 1)
}

func TestWhatIsSavedIsListedAndDownloaded(t *testing.T) {
	for name, valueSize := range map[string]int{"one part": 100, "several parts": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			data, _ := database(t, valueSize)
			want := plan.Snapshot{Time: noon, Revision: 7, Kept: true, Generation: 2, Cluster: 0xc1, Version: "3.6.18", Source: "i-1", Member: 0xa}
			saved := f.save(want, data)
			want.Name, want.Revision, want.Size, want.Checked, want.Tag = "20270102T120000.000Z-r10-kept.db", 10, int64(len(data)), true, saved.Tag
			if diff := cmp.Diff(want, saved) + cmp.Diff(plan.Bucket{Listed: true, Snapshots: []plan.Snapshot{want}}, f.list()); diff != "" || saved.Tag == "" {
				t.Errorf("tag %q\n%s", saved.Tag, diff)
			}
			var got bytes.Buffer
			if _, verified, err := f.Download(t.Context(), saved.Name, &got, ignoreProgress); err != nil || !verified || !bytes.Equal(got.Bytes(), data) {
				t.Errorf("downloaded %d bytes, verified %t: %v", got.Len(), verified, err)
			}
			must(t, errors.Join(f.Delete(t.Context(), saved.Name), f.Delete(t.Context(), saved.Name)))
			if err := f.Find(t.Context(), saved.Name); !errors.Is(err, ErrNotFound) || len(f.list().Snapshots) > 0 {
				t.Errorf("after deleting: %v", err)
			}
		})
	}
}

func TestABadCopyIsNeverUploaded(t *testing.T) {
	f := newFixture(t)
	data, _ := database(t, 100)
	tmp, broken := t.TempDir(), errors.New("connection reset")
	t.Setenv("TMPDIR", tmp)
	for name, c := range map[string]struct {
		stream io.Reader
		least  int64
		want   error
	}{
		"behind":     {bytes.NewReader(data), 11, ErrBehind},
		"zeroed":     {bytes.NewReader(zeroed(data)), 1, dbfile.ErrDamaged},
		"flipped":    {bytes.NewReader(flipped(data)), 1, errChecksum},
		"short":      {bytes.NewReader(data[:8192]), 1, errChecksum},
		"broken off": {io.MultiReader(bytes.NewReader(data[:8192]), iotest.ErrReader(broken)), 1, broken},
	} {
		_, err := f.Save(t.Context(), plan.Snapshot{Time: noon, Revision: c.least}, c.stream)
		if !errors.Is(err, c.want) || errors.Is(err, dbfile.ErrDamaged) != (name == "zeroed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if calls := f.cloud.Calls(cloud.Op("PutObject", "CreateMultipartUpload")); len(calls) > 0 {
		t.Errorf("uploaded: %v", calls)
	}

	var left []os.DirEntry
	midway := readerFunc(func([]byte) (int, error) { left, _ = os.ReadDir(tmp); return 0, broken })
	if _, err := f.Save(t.Context(), plan.Snapshot{}, io.MultiReader(bytes.NewReader(data), midway)); !errors.Is(err, broken) || len(left) > 0 {
		t.Errorf("a crash would leave %v (%v)", left, err)
	}
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) {
	return 0, &os.PathError{Op: "write", Path: "spool", Err: syscall.ENOSPC}
}

func TestAFullDiskNamesTheLimit(t *testing.T) {
	if _, err := spool(fullDisk{}, strings.NewReader("data")); err == nil || !strings.Contains(err.Error(), "at most 10 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestJunkIsToldFromSnapshots(t *testing.T) {
	f := newFixture(t)
	data, _ := database(t, 100)
	stored := map[string]string{ // as this release writes it, which later ones must read
		"usher-time": "2027-01-01T00:00:00.25Z", "usher-revision": "10", "usher-size": fmt.Sprint(len(data)), "usher-kept": "false",
		"usher-generation": "3", "usher-cluster-id": "c1", "usher-member": "a", "usher-etcd-version": "3.6.18", "usher-source": "i-1",
	}
	with := func(key, value string) map[string]string {
		changed := maps.Clone(stored)
		changed[key] = value
		return changed
	}
	f.put("", nil, nil)
	f.put("20270102T100000.000Z-r5.db", data, map[string]string{"mtime": "1"})
	f.put("20290101T000000.000Z-r999-kept.db", data, stored) // renamed by hand
	strays := []string{
		"20270102T100000.000Z-r1.db", "20270102T100000.000Z-r1000000000000000.db", "20270102T100000.000Z-r2.db",
		"20270102T100000.000Z-r3.db", "20270102T100000.000Z-r4.db", "backup.db", "old/20270102T100000.000Z-r1.db",
	}
	f.put(strays[0], nil, nil)
	f.put(strays[1], data, nil)
	f.put(strays[2], data[1:], nil)
	f.put(strays[3], data[512:], stored)
	f.put(strays[4], data, with("usher-generation", "many"))
	f.put(strays[5], data, stored)
	f.put(strays[6], data, nil)

	got := f.list()
	size, tag := int64(len(data)), got.Snapshots[0].Tag
	want := plan.Bucket{Listed: true, Strays: strays, Snapshots: []plan.Snapshot{
		{
			Name: "20290101T000000.000Z-r999-kept.db", Time: time.Date(2027, 1, 1, 0, 0, 0, 250e6, time.UTC), Revision: 10, Size: size, Tag: tag,
			Kept: true, Checked: true, Generation: 3, Cluster: 0xc1, Member: 0xa, Version: "3.6.18", Source: "i-1",
		},
		{Name: "20270102T100000.000Z-r5.db", Time: noon.Add(-2 * time.Hour), Revision: 5, Size: size, Tag: tag},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMetadataIsAskedForOncePerVersion(t *testing.T) {
	f := newFixture(t)
	data, _ := database(t, 100)
	for i := range 50 {
		f.save(plan.Snapshot{Time: noon.Add(time.Duration(i) * time.Minute)}, data)
	}
	first := f.list().Snapshots[0]
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if all, err := f.List(t.Context()); err != nil || len(all.Snapshots) != 50 {
				t.Errorf("%d listed: %v", len(all.Snapshots), err)
			}
		})
	}
	wg.Wait()
	f.put(first.Name, flipped(data), nil)
	if now := f.list().Snapshots[0]; now.Checked || now.Tag == first.Tag {
		t.Errorf("a replaced file is listed as %+v", now)
	}
	if heads := len(f.cloud.Calls(cloud.Op("HeadObject"))); heads != 51 {
		t.Errorf("%d calls", heads)
	}
}

func TestAFileThatCannotBeDescribed(t *testing.T) {
	f := newFixture(t)
	data, _ := database(t, 100)
	saved, heads := f.save(plan.Snapshot{Time: noon}, data), cloud.Op("HeadObject")

	stop := f.cloud.Intercept(cloud.Fail(cloud.ErrUnavailable), heads)
	if all, err := f.List(t.Context()); err == nil || all.Listed {
		t.Errorf("with S3 down: %+v, %v", all, err)
	}
	stop()

	stop = f.cloud.Intercept(cloud.Fail(cloud.ErrDenied), heads)
	if all := f.list().Snapshots; len(all) != 1 || all[0].Checked || !strings.Contains(all[0].Problem, "403") {
		t.Errorf("denied: %+v", all)
	}
	stop()

	f.cloud.Intercept(cloud.Before(func(cloud.Call) { _ = f.Delete(t.Context(), saved.Name) }), heads)
	if all := f.list(); len(all.Snapshots)+len(all.Strays) > 0 {
		t.Errorf("deleted meanwhile: %+v", all)
	}
}

func checkLocal(t *testing.T, path string) (Local, error) {
	file, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return CheckLocal(t.Context(), file, ignoreProgress)
}

func written(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "backup.db")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestImportTakesASnapshotOrAMembersFile(t *testing.T) {
	data, members := database(t, 1<<20)
	for _, path := range []string{written(t, data), members} {
		f := newFixture(t)
		local, err := checkLocal(t, path)
		must(t, err)
		snap, err := f.Import(t.Context(), local, noon, ignoreProgress)
		must(t, err)
		want := plan.Snapshot{
			Name: "20270102T120000.000Z-r10-kept.db", Time: noon, Revision: 10, Size: snap.Size, Tag: snap.Tag,
			Kept: true, Checked: true, Source: plan.Imported,
		}
		if diff := cmp.Diff([]plan.Snapshot{want}, f.list().Snapshots); diff != "" {
			t.Error(diff)
		}
		var got bytes.Buffer
		_, verified, err := f.Download(t.Context(), snap.Name, &got, ignoreProgress)
		must(t, err)
		if info, err := dbfile.Inspect(t.Context(), written(t, got.Bytes())); err != nil || !verified || info.Revision != 10 {
			t.Errorf("%s is stored as %+v, verified %t: %v", path, info, verified, err)
		}
	}
}

func TestImportRefusesABadFile(t *testing.T) {
	f := newFixture(t)
	data, _ := database(t, 1<<20)
	if _, err := checkLocal(t, written(t, zeroed(data))); !errors.Is(err, dbfile.ErrDamaged) {
		t.Errorf("zeroed: %v", err)
	}
	if _, err := checkLocal(t, written(t, flipped(data))); !errors.Is(err, errChecksum) {
		t.Errorf("flipped: %v", err)
	}
	if _, err := checkLocal(t, written(t, []byte("\x1f\x8b\x08 and so on"))); err == nil || !strings.Contains(err.Error(), "unpack") {
		t.Errorf("compressed: %v", err)
	}
	path := written(t, data)
	local, err := checkLocal(t, path)
	must(t, errors.Join(err, os.WriteFile(path, flipped(data), 0o600)))
	if _, err := f.Import(t.Context(), local, noon, ignoreProgress); err == nil || !strings.Contains(err.Error(), "changed") || len(f.list().Snapshots) > 0 {
		t.Errorf("changed after its check: %v", err)
	}
}
