package snapshots

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/dbfile"
)

// Local is a person's file that has been found whole: a snapshot, or a member's own database.
type Local struct {
	file     *os.File
	info     dbfile.Info
	length   int64 // of the database, without a checksum
	checksum []byte
}

// CheckLocal walks a file, and verifies its checksum or works one out. The file must stay open until it is imported.
func CheckLocal(ctx context.Context, file *os.File, progress Progress) (Local, error) {
	info, err := dbfile.InspectFile(ctx, file)
	if errors.Is(err, dbfile.ErrDamaged) && isArchive(file) {
		return Local{}, errors.New("it is compressed, or an archive; unpack it first")
	} else if err != nil {
		return Local{}, err
	}
	local := Local{file: file, info: info, length: info.Size} // a member's file has spare room beyond that
	stored := make([]byte, sha256.Size)
	if info.HasChecksum {
		if local.length, err = file.Seek(-sha256.Size, io.SeekEnd); err != nil {
			return Local{}, err
		}
		if _, err := io.ReadFull(file, stored); err != nil {
			return Local{}, err
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, progress.watch(ctx, local.database(), local.length)); err != nil {
		return Local{}, err
	}
	if local.checksum = hash.Sum(nil); info.HasChecksum && !bytes.Equal(local.checksum, stored) {
		return Local{}, errChecksum
	}
	return local, nil
}

// isArchive knows gzip, zip, zstd, xz and bzip2 by their first bytes.
func isArchive(file *os.File) bool {
	head := make([]byte, 4)
	_, _ = file.ReadAt(head, 0) // a shorter file is none of them
	return slices.ContainsFunc([]string{"\x1f\x8b", "PK\x03\x04", "\x28\xb5\x2f\xfd", "\xfd7zX", "BZh"}, func(magic string) bool {
		return bytes.HasPrefix(head, []byte(magic))
	})
}

func (l Local) database() io.Reader { return io.NewSectionReader(l.file, 0, l.length) }

// Import stores a person's file as a kept snapshot that belongs to no generation.
func (b *Bucket) Import(ctx context.Context, local Local, at time.Time, progress Progress) (plan.Snapshot, error) {
	snap := plan.Snapshot{
		Time: at, Revision: local.info.Revision, Size: local.length + sha256.Size,
		Kept: true, Version: local.info.Version, Source: plan.Imported,
	}
	// Unlike Save's, this file has a name, and somebody could write to it meanwhile.
	body := newChecker(io.MultiReader(local.database(), bytes.NewReader(local.checksum)))
	snap, err := b.upload(ctx, snap, progress.watch(ctx, body, snap.Size))
	if errors.Is(err, errChecksum) {
		err = errors.New("the file changed while it was read; nothing was stored")
	}
	return snap, err
}
