package snapshots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/dustin/go-humanize"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/dbfile"
)

// Parts are S3's smallest, and few are in flight, so memory is the same for any
// database. Ten thousand of them hold 48 GiB.
const (
	partSize      = 5 << 20
	parallelParts = 4
	abortTimeout  = 4 * time.Second
)

// ErrBehind says that a copy is whole, but lacks writes that it had to hold.
var ErrBehind = errors.New("the copy is behind")

// Save stores a stream as a snapshot, once its checksum has matched and its database has been walked.
// The caller gives Time, Kept, Generation, Cluster, Version, Source and Member, and in Revision the least that it must hold.
// Only a failed walk wraps dbfile.ErrDamaged: a bad transfer says nothing against the member.
func (b *Bucket) Save(ctx context.Context, snap plan.Snapshot, stream io.Reader) (plan.Snapshot, error) {
	file, err := namelessFile()
	if err != nil {
		return plan.Snapshot{}, fmt.Errorf("cannot make a file for the snapshot: %w", err)
	}
	defer file.Close()
	if snap.Size, err = spool(file, stream); err != nil {
		return plan.Snapshot{}, err
	}
	info, err := dbfile.InspectFile(ctx, file)
	if err != nil {
		return plan.Snapshot{}, fmt.Errorf("cannot use the copy: %w", err)
	}
	if info.Revision < snap.Revision {
		return plan.Snapshot{}, fmt.Errorf("%w: it ends at revision %d, and must hold %d", ErrBehind, info.Revision, snap.Revision)
	}
	snap.Revision, snap.Version = info.Revision, cmp.Or(snap.Version, info.Version)
	return b.upload(ctx, snap, io.NewSectionReader(file, 0, snap.Size))
}

// namelessFile is unlinked before it holds a byte. Lambda keeps /tmp across a
// timeout or a crash, and one copy left there would leave no room for the next.
func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "usher-snapshot-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func spool(file io.Writer, stream io.Reader) (int64, error) {
	size, err := io.Copy(file, newChecker(stream))
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return size, fmt.Errorf("the snapshot does not fit in %s, which was full after %s; the function checks it there, "+
			"in ephemeral storage of at most 10 GiB, so compact and defragment the database", os.TempDir(), humanize.IBytes(uint64(size)))
	case err != nil:
		return size, fmt.Errorf("cannot copy the database: %w", err)
	}
	return size, nil
}

// upload stores a body that has been checked. It appears, with its metadata, only if it is read to its end.
func (b *Bucket) upload(ctx context.Context, snap plan.Snapshot, body io.Reader) (plan.Snapshot, error) {
	snap.Time = snap.Time.UTC().Truncate(time.Millisecond)
	snap.Name, snap.Checked = formatName(snap), true
	out, err := transfermanager.New(b.s3, func(o *transfermanager.Options) {
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency, o.FailTimeout = partSize, partSize, parallelParts, abortTimeout
	}).UploadObject(ctx, &transfermanager.UploadObjectInput{
		Bucket: &b.bucket, Key: new(b.prefix + snap.Name), Body: body, Metadata: formatMetadata(snap),
	})
	if err != nil {
		return plan.Snapshot{}, fmt.Errorf("cannot store %s%s: %w", b.Location(), snap.Name, err)
	}
	snap.Tag = aws.ToString(out.ETag)
	return snap, nil
}
