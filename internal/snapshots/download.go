package snapshots

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"etcd-usher/internal/dbfile"
)

// Download copies any file of the folder, and verifies its checksum if it has one.
// After an error, what was written must be thrown away.
func (b *Bucket) Download(ctx context.Context, name string, to io.Writer, progress Progress) (size int64, verified bool, err error) {
	out, err := b.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.bucket, Key: new(b.prefix + name)})
	if err != nil {
		return 0, false, b.failed("get", name, err)
	}
	defer out.Body.Close()
	length := aws.ToInt64(out.ContentLength)
	body, hasChecksum := progress.watch(ctx, out.Body, length), dbfile.HasChecksum(length)
	if hasChecksum {
		body = newChecker(body)
	}
	size, err = io.Copy(to, body)
	return size, hasChecksum && err == nil, b.failed("get", name, err)
}
