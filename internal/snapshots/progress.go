package snapshots

import (
	"context"
	"io"
)

// Progress is told how many of a file's bytes have been read.
type Progress func(done, total int64)

// watch reports on a reader, and ends it with the context, which a file on disk would ignore.
func (p Progress) watch(ctx context.Context, from io.Reader, total int64) io.Reader {
	return &watched{ctx: ctx, from: from, report: p, total: total}
}

type watched struct {
	ctx         context.Context
	from        io.Reader
	report      Progress
	done, total int64
}

func (w *watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.from.Read(p)
	w.done += int64(n)
	w.report(w.done, w.total)
	return n, err
}
