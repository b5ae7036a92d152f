package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"etcd-usher/internal/ticket"
)

// stagedFor is how long proved data waits for a Restore ticket. It is only a copy of a snapshot, so it may be deleted.
const stagedFor = 30 * time.Minute

// stagedReport lies beside the staged data, and says what it is and whose. It is a stored format.
type stagedReport struct {
	Owner     owner            `json:"owner"`
	Proved    time.Time        `json:"proved"`
	Rehearsal ticket.Rehearsal `json:"rehearsal"`
}

const reportFile = "report.json"

// scratch holds a rehearsal's work, none of which outlives it.
func (d dataDir) scratch() string { return d.ours("restore") }

// staged holds a member/ that was proved, and its report.
func (d dataDir) staged() string { return d.ours("staged") }

// stage keeps a proved data directory. One rename brings data and report, so a power cut leaves both or neither.
func (d dataDir) stage(from string, outcome ticket.Rehearsal, proved time.Time) error {
	d.owner.Format = ownerFormat
	text, err := json.Marshal(stagedReport{Owner: d.owner, Proved: proved, Rehearsal: outcome})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(from, reportFile), text, 0o600); err != nil {
		return err
	}
	if err := filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, fsync(path)) }); err != nil {
		return err
	}
	if err := os.Rename(from, d.staged()); err != nil {
		return err
	}
	return fsync(d.ours(""))
}

// readStaged reports whether the disk holds staged data that is this instance's, unused and still fresh.
func (d dataDir) readStaged() (report stagedReport, usable bool) {
	text, err := os.ReadFile(filepath.Join(d.staged(), reportFile))
	if err != nil || json.Unmarshal(text, &report) != nil {
		return report, false
	}
	d.owner.Format = ownerFormat
	_, err = os.Stat(database(d.staged()))
	return report, err == nil && report.Owner == d.owner && time.Since(report.Proved) < stagedFor
}

// expireStaged deletes the staged data when its time is up. It leaves it for the next job or process if ctx ends first.
func (n *node) expireStaged(ctx context.Context, proved time.Time) {
	if !sleep(ctx, min(stagedFor, time.Until(proved.Add(stagedFor)))) {
		return
	}
	var expired bool
	n.update(func() {
		if expired = ctx.Err() == nil; expired {
			n.hello.Rehearsal.Staged = false
		}
	})
	if expired {
		n.log.Info("deleting the staged data, since no restore has used it", "after", stagedFor.String())
		n.discard(n.data.staged())
	}
}

// useStaged makes the staged data the member's. It needs the lock, which keeps a new rehearsal from deleting the data meanwhile.
func (n *node) useStaged(token string) error {
	if r := n.hello.Rehearsal; !r.Staged || r.Token != token {
		return fmt.Errorf("no data is staged under the token %.60q", token)
	}
	if err := n.makeRoom(); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(n.data.staged(), "member"), n.data.member()); err != nil {
		return err
	}
	n.hello.Rehearsal.Staged = false
	n.restored = n.hello.Rehearsal
	n.rehearsals.replace(func(context.Context) { n.discard(n.data.staged()) })
	// etcd is about to acknowledge writes, and a power cut must not move them back.
	return fsync(n.data.path)
}

// discard deletes a rehearsal's folders. What stays costs only space, and the next rehearsal tries again.
func (n *node) discard(folders ...string) {
	for _, folder := range folders {
		if err := os.RemoveAll(folder); err != nil {
			n.log.Warn("cannot delete a rehearsal's data", "error", err)
		}
	}
}
