package recovery

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// marker is a value that a test can find in a database file.
const marker = "WHOLE-WHOLE-WHOLE"

// putMarker buries the marker among other keys, on a page that no later write touches.
func (c cluster) putMarker() (revision int64) {
	c.t.Helper()
	filler := strings.Repeat("x", os.Getpagesize()/8)
	c.putValue("/before/", 20, filler)
	c.putValue("/marker/", 1, marker)
	return c.putValue("/after/", 20, filler)
}

// markersIn returns each offset of the marker. Pages that are free again may hold it too.
func (c cluster) markersIn(db []byte) (offsets []int) {
	c.t.Helper()
	for from := 0; ; {
		n := bytes.Index(db[from:], []byte(marker))
		if n < 0 {
			break
		}
		offsets, from = append(offsets, from+n), from+n+len(marker)
	}
	if len(offsets) == 0 {
		c.t.Fatal("the database does not hold the marker")
	}
	return offsets
}

// A damage changes a database at an offset of the marker.
type damage func(db []byte, at int)

func zeroPage(db []byte, at int) {
	size := os.Getpagesize()
	clear(db[at-at%size:][:size])
}

func changeValue(db []byte, at int) { copy(db[at:], strings.ToLower(marker)) }

// damaged returns a snapshot with a right checksum, as a member with a bad disk would have sent it.
func (c cluster) damaged(snapshot []byte, harm damage) []byte {
	c.t.Helper()
	db := slices.Clone(snapshot[:len(snapshot)-sha256.Size])
	for _, at := range c.markersIn(db) {
		harm(db, at)
	}
	sum := sha256.Sum256(db)
	return append(db, sum[:]...)
}

// rot damages the file of a running member, as a bad disk would.
func (c cluster) rot(id string, harm damage) {
	c.t.Helper()
	c.read("/marker/", c.endpoint(id))
	// etcd writes its last batch to the file before it hashes it.
	_, err := pb.NewMaintenanceClient(c.Client(c.endpoint(id)).ActiveConnection()).Hash(c.t.Context(), &pb.HashRequest{})
	c.Must(err)
	file, err := os.OpenFile(filepath.Join(c.Machine(id).DataDir, "member", "snap", "db"), os.O_RDWR, 0)
	c.Must(err)
	defer file.Close()
	db, err := io.ReadAll(file)
	c.Must(err)
	size := os.Getpagesize()
	for _, at := range c.markersIn(db) {
		harm(db, at)
		page := at - at%size
		_, err := file.WriteAt(db[page:][:size], int64(page))
		c.Must(err)
	}
}

// backup takes a snapshot as `etcdctl snapshot save` does.
func (c cluster) backup() []byte {
	c.t.Helper()
	endpoint := c.Endpoints()[0]
	c.read("/", endpoint)
	stream, err := c.Client(endpoint).Snapshot(c.t.Context())
	c.Must(err)
	defer stream.Close()
	data, err := io.ReadAll(stream)
	c.Must(err)
	return data
}
