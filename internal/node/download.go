package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

// downloadPatience is how long a download may bring nothing.
const downloadPatience = 30 * time.Second

// download saves a URL as a new file, and tells how many bytes it has so far.
// The URL is a secret, since it is signed, so no error holds it.
func download(ctx context.Context, web *http.Client, from, to string, progress func(bytes int64)) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stall := time.AfterFunc(downloadPatience, func() { giveUp(fmt.Errorf("nothing came for %s", downloadPatience)) })
	defer stall.Stop()
	err := fetch(ctx, web, from, to, &meter{moved: func(bytes int64) {
		stall.Reset(downloadPatience)
		progress(bytes)
	}})
	if err == nil {
		return nil
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("cannot download the snapshot: %w", err)
}

func fetch(ctx context.Context, web *http.Client, from, to string, m *meter) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, from, nil)
	if err != nil {
		return err
	}
	resp, err := web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status) // not the body, in which S3 repeats the signature
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.MultiWriter(file, m), resp.Body)
	return errors.Join(err, file.Close())
}

// meter counts what is written to it.
type meter struct {
	total int64
	moved func(total int64)
}

func (m *meter) Write(p []byte) (int, error) {
	m.total += int64(len(p))
	m.moved(m.total)
	return len(p), nil
}
