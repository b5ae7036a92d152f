package snapshots

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/dbfile"
)

const (
	listTimeout   = 4 * time.Second
	parallelHeads = 32
)

// object is one version of one file. The tag alone would miss the same bytes stored again with other metadata.
type object struct {
	name, tag      string
	size, modified int64
}

// List returns all that lies in the folder. What it learns is kept even if it fails, so the next call asks less.
func (b *Bucket) List(ctx context.Context) (plan.Bucket, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	objects, err := b.objects(ctx)
	if err != nil {
		return plan.Bucket{}, fmt.Errorf("cannot list %s: %w", b.Location(), err)
	}
	b.forgetAllBut(objects)

	type result struct {
		snap plan.Snapshot
		gone bool
	}
	results := make([]result, len(objects))
	heads, ctx := errgroup.WithContext(ctx)
	heads.SetLimit(parallelHeads)
	for i, o := range objects {
		heads.Go(func() (err error) {
			results[i].snap, results[i].gone, err = b.identify(ctx, o)
			return err
		})
	}
	if err := heads.Wait(); err != nil {
		return plan.Bucket{}, err
	}

	all := plan.Bucket{Listed: true, Snapshots: []plan.Snapshot{}}
	for i, r := range results {
		switch {
		case r.gone:
		case r.snap.Name == "":
			all.Strays = append(all.Strays, objects[i].name)
		default:
			all.Snapshots = append(all.Snapshots, r.snap)
		}
	}
	slices.SortFunc(all.Snapshots, func(x, y plan.Snapshot) int {
		return cmp.Or(x.Time.Compare(y.Time), strings.Compare(x.Name, y.Name))
	})
	return all, nil
}

func (b *Bucket) objects(ctx context.Context) ([]object, error) {
	var all []object
	pages := s3.NewListObjectsV2Paginator(b.s3, &s3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: &b.prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, o := range page.Contents {
			// The console's "Create folder" leaves an object with the folder's own name.
			if name := strings.TrimPrefix(aws.ToString(o.Key), b.prefix); name != "" {
				all = append(all, object{name, aws.ToString(o.ETag), aws.ToInt64(o.Size), aws.ToTime(o.LastModified).UnixNano()})
			}
		}
	}
	return all, nil
}

func (b *Bucket) forgetAllBut(objects []object) {
	present := make(map[object]bool, len(objects))
	for _, o := range objects {
		present[o] = true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.described, func(o object, _ plan.Snapshot) bool { return !present[o] })
}

// identify returns the snapshot that an object is, or the zero value for a stray.
func (b *Bucket) identify(ctx context.Context, o object) (snap plan.Snapshot, gone bool, err error) {
	listed, named := parseName(o.name)
	if !named || !dbfile.HasChecksum(o.size) {
		return plan.Snapshot{}, false, nil
	}
	listed.Size, listed.Tag = o.size, o.tag
	b.mu.Lock()
	snap, known := b.described[o]
	b.mu.Unlock()
	if known {
		return snap, false, nil
	}

	head, err := b.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.bucket, Key: new(b.prefix + o.name)})
	switch status := httpStatus(err); {
	case status == http.StatusNotFound:
		return plan.Snapshot{}, true, nil
	case status == http.StatusForbidden || status == http.StatusBadRequest:
		// Another account's object, or one under a key that we lack. It must not stop the
		// listing, and it may well be a snapshot, over which no new cluster may be founded.
		listed.Problem = fmt.Sprintf("S3 refuses to read it (%d %s)", status, http.StatusText(status))
		return snapshotOrStray(listed, nil), false, nil
	case err != nil:
		return plan.Snapshot{}, false, b.failed("describe", o.name, err)
	}
	// It may have been replaced since the listing. The metadata belongs to what is there now.
	listed.Size, listed.Tag = aws.ToInt64(head.ContentLength), aws.ToString(head.ETag)
	if !dbfile.HasChecksum(listed.Size) {
		return plan.Snapshot{}, false, nil
	}
	snap = snapshotOrStray(listed, head.Metadata)
	if listed.Tag == o.tag {
		b.mu.Lock()
		b.described[o] = snap
		b.mu.Unlock()
	}
	return snap, false, nil
}

func snapshotOrStray(listed plan.Snapshot, metadata map[string]string) plan.Snapshot {
	if snap, ok := describe(listed, metadata); ok {
		return snap
	}
	return plan.Snapshot{}
}
