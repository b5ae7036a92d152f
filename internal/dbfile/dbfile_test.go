package dbfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
)

var pageSize = os.Getpagesize()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withStore runs etcd's own storage layer on a file, and returns the revision that it ends at.
func withStore(path string, use func(mvcc.KV)) int64 {
	be := backend.NewDefaultBackend(zap.NewNop(), path)
	defer be.Close()
	store := mvcc.NewStore(zap.NewNop(), be, &lease.FakeLessor{}, mvcc.StoreConfig{})
	defer store.Close()
	use(store)
	return store.Rev()
}

// database returns a member's file after that many puts of that size.
func database(t *testing.T, puts, size int) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db")
	withStore(path, func(kv mvcc.KV) {
		for i := range puts {
			kv.Put(fmt.Appendf(nil, "key-%d", i%500), bytes.Repeat([]byte{'v'}, size), lease.NoLease)
		}
	})
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
	must(t, err)
	defer db.Close()
	var copied bytes.Buffer
	must(t, db.View(func(tx *bolt.Tx) error { _, err := tx.WriteTo(&copied); return err }))
	return copied.Bytes()
}

func stored(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func withChecksum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return slices.Concat(data, sum[:])
}

// pagesInUse asks bbolt for the pages that are not free, by kind.
func pagesInUse(t *testing.T, data []byte) map[string][]int {
	t.Helper()
	db, err := bolt.Open(stored(t, data), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(t, err)
	defer db.Close()
	kinds := map[string][]int{}
	must(t, db.View(func(tx *bolt.Tx) error {
		for id := 0; id < len(data)/pageSize; id++ {
			page, err := tx.Page(id)
			if err != nil {
				return err
			}
			if page.Type != "free" {
				kinds[page.Type] = append(kinds[page.Type], id)
				id += page.OverflowCount
			}
		}
		return nil
	}))
	return kinds
}

func TestAWholeDatabaseIsDescribed(t *testing.T) {
	for _, c := range []struct{ puts, size int }{{0, 0}, {3, 10}, {3000, 100}, {9, 1 << 20}} {
		data := database(t, c.puts, c.size)
		want := Info{Revision: int64(c.puts) + 1, Size: int64(len(data))}
		if c.puts > 0 {
			want.LastKeyRevision = want.Revision
		}
		for _, file := range [][]byte{data, withChecksum(data)} {
			want.HasChecksum = len(file) > len(data)
			if got, err := Inspect(t.Context(), stored(t, file)); err != nil || got != want {
				t.Errorf("%+v: got %+v, %v; want %+v", c, got, err, want)
			}
		}
	}
}

func TestTheRevisionIsEtcdsAfterACompactionAndABump(t *testing.T) {
	path := stored(t, database(t, 10, 10))
	withStore(path, func(kv mvcc.KV) {
		kv.DeleteRange([]byte("key-9"), nil)
		done, err := kv.Compact(traceutil.TODO(), kv.Rev())
		must(t, err)
		<-done
	})
	// Older releases drop the delete that a compaction ends on.
	update(t, path, func(tx *bolt.Tx) error {
		keys := tx.Bucket([]byte("key"))
		last, _ := keys.Cursor().Last()
		return keys.Delete(last)
	})
	before, err := Inspect(t.Context(), path)
	must(t, err)
	if etcds := withStore(path, func(mvcc.KV) {}); before.Revision != etcds || etcds != 12 || before.LastKeyRevision != 10 {
		t.Fatalf("got %+v; etcd starts at %d", before, etcds)
	}

	dir := filepath.Join(t.TempDir(), "data")
	must(t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: path, SkipHashCheck: true, OutputDataDir: dir, RevisionBump: 1000, MarkCompacted: true,
		Name: "a", PeerURLs: []string{"http://127.0.0.1:2380"}, InitialCluster: "a=http://127.0.0.1:2380",
	}))
	path = filepath.Join(dir, "member", "snap", "db")
	after, err := Inspect(t.Context(), path)
	must(t, err)
	if etcds := withStore(path, func(mvcc.KV) {}); after.Revision != etcds || etcds != before.LastKeyRevision+1000 {
		t.Errorf("got %+v; etcd starts at %d", after, etcds)
	}
}

func update(t *testing.T, path string, change func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(change), db.Close()))
}

// A false alarm would have a sound member taken for a damaged one.
func TestNoHistoryIsTakenForDamage(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "db"), rand.New(rand.NewPCG(1, 1))
	key := func() []byte { return fmt.Appendf(nil, "key-%03d", random.IntN(1000)) }
	for round := range 30 {
		want := withStore(path, func(kv mvcc.KV) {
			for range 1 + random.IntN(500) {
				txn := kv.Write(traceutil.TODO())
				if random.IntN(50) == 0 {
					txn.DeleteRange(key(), key())
				}
				txn.Put(key(), make([]byte, random.IntN(1<<random.IntN(16))), lease.NoLease)
				txn.End()
			}
			if random.IntN(3) == 0 {
				done, err := kv.Compact(traceutil.TODO(), kv.Rev())
				must(t, err)
				<-done
			}
		})
		if round%10 == 9 {
			be := backend.NewDefaultBackend(zap.NewNop(), path)
			must(t, errors.Join(be.Defrag(), be.Close()))
		}
		if got, err := Inspect(t.Context(), path); err != nil || got.Revision != want {
			t.Fatalf("round %d: got %+v, %v; want revision %d", round, got, err, want)
		}
	}
}

func TestTheHigherVersionCounts(t *testing.T) {
	path := stored(t, database(t, 1, 1))
	for _, c := range []struct {
		bucket, key   []byte
		version, want string
	}{
		{schema.Cluster.Name(), schema.ClusterClusterVersionKeyName, "3.5.0", "3.5"},
		{schema.Meta.Name(), schema.MetaStorageVersionName, "3.6.0", "3.6"},
		{schema.Cluster.Name(), schema.ClusterClusterVersionKeyName, "3.7.0", "3.7"},
	} {
		update(t, path, func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(c.bucket)
			must(t, err)
			return bucket.Put(c.key, []byte(c.version))
		})
		if got, err := Inspect(t.Context(), path); err != nil || got.Version != c.want {
			t.Errorf("%s %s: got %+v, %v", c.key, c.version, got, err)
		}
	}
}

func TestWhatIsNoWholeDatabaseIsDamaged(t *testing.T) {
	data := database(t, 1000, 100)
	branch := pagesInUse(t, data)["branch"][0]
	changed := func(change func(page []byte)) []byte {
		file := slices.Clone(data)
		change(file[branch*pageSize:])
		return file
	}
	random := make([]byte, 64*pageSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	other := filepath.Join(t.TempDir(), "other")
	update(t, other, func(tx *bolt.Tx) error { _, err := tx.CreateBucket([]byte("mine")); return err })
	otherData, err := os.ReadFile(other)
	must(t, err)
	const firstChild, secondChild = headerSize + 8, headerSize + elementSize + 8
	for name, file := range map[string][]byte{
		"empty": nil, "text": []byte("hello"), "only a checksum": withChecksum(nil), "random": random,
		"one sector": data[:sector], "one page": data[:pageSize], "a page short": data[:len(data)-pageSize],
		"a byte short": withChecksum(data)[:len(data)+31], "another program's": otherData,
		"a cycle":        changed(func(page []byte) { order.PutUint64(page[firstChild:], uint64(branch)) }),
		"a shared child": changed(func(page []byte) { copy(page[secondChild:secondChild+8], page[firstChild:]) }),
		"a child beyond": changed(func(page []byte) { order.PutUint64(page[firstChild:], 1<<40) }),
		"an endless key": changed(func(page []byte) { order.PutUint32(page[headerSize+4:], 1<<31) }),
		"no entries":     changed(func(page []byte) { order.PutUint16(page[10:], 0) }),
		"swapped children": changed(func(page []byte) {
			first, second := order.Uint64(page[firstChild:]), order.Uint64(page[secondChild:])
			order.PutUint64(page[firstChild:], second)
			order.PutUint64(page[secondChild:], first)
		}),
		"a value that is no key": bytes.ReplaceAll(data, []byte("\x0a\x07key-499"), []byte("\xff\xffkey-499")),
	} {
		if _, err := Inspect(t.Context(), stored(t, file)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEveryZeroedPageIsFound(t *testing.T) {
	path := stored(t, database(t, 1000, 100))
	update(t, path, func(*bolt.Tx) error { return nil }) // stores a list of free pages, as etcd does outside Linux
	info, err := Inspect(t.Context(), path)
	must(t, err)
	data, err := os.ReadFile(path)
	must(t, err)
	kinds := pagesInUse(t, data[:info.Size])
	if len(kinds) != 4 {
		t.Fatalf("the sample has only %v", kinds)
	}
	for kind, ids := range kinds {
		for _, id := range ids {
			file := slices.Clone(data[:info.Size])
			clear(file[id*pageSize:][:pageSize])
			if _, err := Inspect(t.Context(), stored(t, file)); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s page %d: got %v", kind, id, err)
			}
		}
	}
}

// Some damage cannot be seen, such as inside a value. What passes must at least not crash etcd's own check.
func TestRandomDamageIsFoundOrLeavesAFileThatEtcdReads(t *testing.T) {
	data := database(t, 1000, 100)
	kinds := pagesInUse(t, data)
	path, found := stored(t, nil), 0
	const seeds = 2000
	for seed := range uint64(seeds) {
		random, file := rand.New(rand.NewPCG(seed, 0)), slices.Clone(data)
		ids := kinds[[]string{"meta", "branch", "leaf", "leaf"}[random.IntN(4)]]
		page := file[ids[random.IntN(len(ids))]*pageSize:][:pageSize]
		for range 1 + random.IntN(4) {
			page[random.IntN(16<<random.IntN(9))] ^= 1 << random.IntN(8) // mostly near the start, where the structure is
		}
		must(t, os.WriteFile(path, file, 0o600))
		switch _, err := Inspect(t.Context(), path); {
		case errors.Is(err, ErrDamaged):
			found++
		case err != nil:
			t.Fatalf("seed %d: %v", seed, err)
		default:
			if _, err := snapshot.NewV3(zap.NewNop()).Status(path); err != nil {
				t.Fatalf("seed %d passes, but etcdutl says: %v", seed, err)
			}
		}
	}
	if found < seeds/2 {
		t.Errorf("only %d of %d were found", found, seeds)
	}
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	path := stored(t, database(t, 4000, 8000))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	info, err := Inspect(t.Context(), path)
	runtime.ReadMemStats(&after)
	must(t, err)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("%d bytes were allocated for a database of %d", used, info.Size)
	}
}

func TestOtherFailuresAreNotDamage(t *testing.T) {
	path := stored(t, database(t, 1, 1))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Inspect(cancelled, path); !errors.Is(err, context.Canceled) || errors.Is(err, ErrDamaged) {
		t.Errorf("cancelled: %v", err)
	}
	if _, err := Inspect(t.Context(), path+"-missing"); !errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) {
		t.Errorf("missing: %v", err)
	}
	withStore(path, func(mvcc.KV) {
		if _, err := Inspect(t.Context(), path); err == nil || errors.Is(err, ErrDamaged) {
			t.Errorf("in use: %v", err)
		}
	})
}
