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

const (
	// downloadPatience is how long a download may bring nothing.
	downloadPatience = 30 * time.Second
	// S3 drops a connection or answers 503 now and then, and this may be the only node that can restore.
	downloadTries = 3
	downloadPause = 250 * time.Millisecond
)

// refusal is an answer that asking again would not change.
type refusal struct{ error }

// download saves a URL as a file, and tells how many bytes it has so far.
// The URL is a secret, since it is signed, so no error holds it.
func download(ctx context.Context, web *http.Client, from, to string, progress func(bytes int64)) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stall := time.AfterFunc(downloadPatience, func() { giveUp(fmt.Errorf("nothing came for %s", downloadPatience)) })
	defer stall.Stop()
	moved := func(bytes int64) {
		stall.Reset(downloadPatience)
		progress(bytes)
	}
	err := fetch(ctx, web, from, to, &meter{moved: moved})
	for try := 1; try < downloadTries && mayPass(err) && sleep(ctx, time.Duration(try)*downloadPause); try++ {
		err = fetch(ctx, web, from, to, &meter{moved: moved})
	}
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

// mayPass reports whether a failure lies in the network or the server, and not in the request or our disk.
func mayPass(err error) bool {
	_, refused := errors.AsType[refusal](err)
	_, disk := errors.AsType[*os.PathError](err)
	return err != nil && !refused && !disk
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
	// The errors leave out the body, in which S3 repeats the signature.
	switch {
	case resp.StatusCode >= http.StatusInternalServerError:
		return errors.New(resp.Status)
	case resp.StatusCode != http.StatusOK:
		return refusal{errors.New(resp.Status)}
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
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
