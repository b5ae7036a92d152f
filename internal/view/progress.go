package view

import (
	"fmt"
	"io"
)

// largeFile is where a transfer starts to take long enough to watch.
const largeFile = 16 << 20

// Progress shows how far the transfer of a large file is. It rewrites one line
// of a terminal, and elsewhere prints a line for each tenth.
type Progress struct {
	w        io.Writer
	verb     string
	terminal bool
	percent  int64
	midLine  bool
}

// NewProgress returns a view that writes to w, such as "Uploading: 40% of 2.1 GB".
func NewProgress(w io.Writer, verb string) *Progress {
	return &Progress{w: w, verb: verb, terminal: StyleOf(w).Terminal, percent: -1}
}

// Show may be called for every read.
func (p *Progress) Show(done, total int64) {
	if total < largeFile {
		return
	}
	percent := 100 * done / total
	if !p.terminal {
		percent -= percent % 10
	}
	if percent == p.percent {
		return
	}
	p.percent = percent
	line := fmt.Sprintf("%s: %d%% of %s", p.verb, percent, Size(total))
	if p.terminal {
		fmt.Fprint(p.w, "\r"+line)
		p.midLine = true
	} else {
		fmt.Fprintln(p.w, line)
	}
}

// End finishes the line, so that a result or an error starts on its own.
func (p *Progress) End() {
	if p.midLine {
		fmt.Fprintln(p.w)
		p.midLine = false
	}
}
