// Package snapshots keeps checked copies of the database in the bucket.
package snapshots

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"etcd-usher/hooks/plan"
)

// ErrNotFound says that the folder has no file of that name.
var ErrNotFound = errors.New("there is no such file")

// Bucket is one cluster's folder of snapshots. It is safe for concurrent use.
type Bucket struct {
	s3             *s3.Client
	bucket, prefix string

	mu sync.Mutex
	// described saves asking again for metadata, which S3 never changes in place. A stray has the zero value.
	described map[object]plan.Snapshot
}

// NewBucket returns the snapshots of a cluster.
func NewBucket(client *s3.Client, bucket, cluster string) *Bucket {
	return newBucket(client, bucket, cluster+"/snapshots/")
}

// At returns the Bucket that has this Location.
func At(client *s3.Client, location string) (*Bucket, error) {
	path, isS3 := strings.CutPrefix(location, "s3://")
	bucket, prefix, _ := strings.Cut(path, "/")
	if !isS3 || bucket == "" || !strings.HasSuffix(prefix, "/") {
		return nil, fmt.Errorf("%q is not a folder in S3", location)
	}
	return newBucket(client, bucket, prefix), nil
}

func newBucket(client *s3.Client, bucket, prefix string) *Bucket {
	return &Bucket{s3: client, bucket: bucket, prefix: prefix, described: map[object]plan.Snapshot{}}
}

// Location is the folder's URL: s3://BUCKET/CLUSTER/snapshots/.
func (b *Bucket) Location() string { return "s3://" + b.bucket + "/" + b.prefix }

// URL lets one node download a snapshot, so that no node needs a right to the bucket.
func (b *Bucket) URL(ctx context.Context, name string) (string, error) {
	req, err := s3.NewPresignClient(b.s3).PresignGetObject(ctx, &s3.GetObjectInput{Bucket: &b.bucket, Key: new(b.prefix + name)})
	if err != nil {
		return "", err
	}
	return req.URL, nil
}

// Find returns nil if the folder has a file of that name, and ErrNotFound if it has not.
func (b *Bucket) Find(ctx context.Context, name string) error {
	_, err := b.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.bucket, Key: new(b.prefix + name)})
	return b.failed("find", name, err)
}

// Delete removes a file. One that is gone already is no error, so a step can be repeated.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	_, err := b.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.bucket, Key: new(b.prefix + name)})
	return b.failed("delete", name, err)
}

// failed says which file an error is about. Nil stays nil.
func (b *Bucket) failed(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if httpStatus(err) == http.StatusNotFound {
		err = ErrNotFound
	}
	return fmt.Errorf("cannot %s %s%s: %w", verb, b.Location(), name, err)
}

// httpStatus is all that S3 says of a failed HeadObject. It is 0 for an error that is no reply.
func httpStatus(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}
