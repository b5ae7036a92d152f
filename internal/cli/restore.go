package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/report"
	"etcd-usher/internal/view"
)

// restorePoll is short, since without a quorum each moment before the order is one more without service.
const restorePoll = 250 * time.Millisecond

// blockedPatience outlasts an election in the new cluster. After that it needs a person, and the command says so.
const blockedPatience = 30 * time.Second

func (a *app) restore() *cobra.Command {
	var req plan.RestoreRequest
	var yes bool
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Bring a cluster back from lost quorum, or roll it back",
		Long: `Bring a cluster back from lost quorum, from the freshest data there is. While a
majority of the voters answers, it refuses, unless --snapshot names a snapshot
to roll back to.

The restore is rehearsed before any member is stopped. Interrupt the rehearsal
and nothing changes. After it, the restore goes on without this command.`,
		Example: "  usher restore --dry-run\n  usher restore --rehearse\n  usher restore\n  usher restore --snapshot 20270102T100000.000Z-r4711.db --yes",
	}
	a.connected(cmd, func(ctx context.Context, c *Client) (err error) {
		if cmd.Flags().Changed("snapshot") { // an unset variable must not turn a rollback into another restore
			if req.Snapshot, err = c.snapshotName(ctx, req.Snapshot); err != nil {
				return err
			}
		}
		req.AssumeStopped = strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(req.AssumeStopped, ","), ",", " ")))
		return a.runRestore(ctx, c, req, yes)
	})
	cmd.Flags().StringVar(&req.Snapshot, "snapshot", "", "the `name` of the snapshot to use")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "only show the source and the loss")
	cmd.Flags().BoolVar(&req.RehearseOnly, "rehearse", false, "only prove the source; safe at any time")
	cmd.Flags().StringArrayVar(&req.AssumeStopped, "assume-stopped", nil, "silent `instances` that you know are down")
	return cmd
}

func (a *app) runRestore(ctx context.Context, c *Client, req plan.RestoreRequest, yes bool) error {
	src, err := ask[plan.Source](ctx, c, report.Request{Command: report.AskSource, Restore: req})
	if err != nil {
		return err
	}
	description := describeSource(src)
	if !req.RehearseOnly {
		description += describeLoss(src)
	}
	if req.DryRun {
		return show(a, src, description)
	}
	fmt.Fprint(a.aside(), description)
	if !yes && !req.RehearseOnly {
		if err := confirm(ctx, "If a rehearsal passes, every member is stopped and a new cluster is founded.", "yes"); err != nil {
			return err
		}
	}
	id := rand.Text()
	rehearsed, err := a.rehearse(ctx, c, report.Request{Command: report.Rehearse, Restore: req, Agreed: src, RestoreID: id})
	if err != nil {
		return err
	}
	src.Snapshot = rehearsed.Snapshot
	passed := fmt.Sprintf("The rehearsal passed: %s restored %s, started etcd on it and logged in.", rehearsed.Founder, src.Snapshot.Name)
	if req.RehearseOnly {
		return show(a, src, passed+" Nothing was changed.\n")
	}
	fmt.Fprintln(a.aside(), passed)
	if _, err := ask[string](ctx, c, report.Request{Command: report.OrderRestore, RestoreID: id}); err != nil {
		return err
	}
	c.wake(ctx)
	return a.followRestore(ctx, c, id, src)
}

func (a *app) rehearse(ctx context.Context, c *Client, req report.Request) (report.Progress, error) {
	if _, err := ask[string](ctx, c, req); err != nil {
		return report.Progress{}, err
	}
	c.wake(ctx)
	live := view.NewLive(a.aside())
	st, err := follow(ctx, c, restorePoll, func(st *report.Status) bool {
		live.Show("Rehearsing. No member is stopped yet.", st)
		r := st.Rehearsal
		return !st.Blind && (r.Done || r.Failure != "" || r.ID != req.RestoreID)
	})
	switch r := st.Rehearsal; {
	case err != nil:
		return r, fmt.Errorf("%w; nothing was changed", err)
	case ctx.Err() != nil:
		return r, errors.New("interrupted; nothing was changed")
	case r.ID != req.RestoreID:
		return r, errors.New("another `usher restore` has taken this one's place")
	case r.Failure != "":
		return r, fmt.Errorf("the rehearsal failed, and nothing was changed: %s", r.Failure)
	}
	return st.Rehearsal, nil
}

func (a *app) followRestore(ctx context.Context, c *Client, id string, src plan.Source) error {
	live := view.NewLive(a.aside())
	var lastUnblocked time.Time
	st, err := follow(ctx, c, 2*restorePoll, func(st *report.Status) bool {
		live.Show("Restoring "+src.Snapshot.Name, st)
		if st.Condition != report.Blocked || lastUnblocked.IsZero() {
			lastUnblocked = st.Time
		}
		ended := st.Restore.Done || st.Restore.Failure != "" || st.Restore.ID != id
		return !st.Blind && (ended || st.Time.Sub(lastUnblocked) > blockedPatience)
	})
	again := "To try again, run `usher restore --snapshot " + src.Snapshot.Name + "`"
	switch r := st.Restore; {
	case err != nil || ctx.Err() != nil && !r.Done:
		return errors.Join(errors.New("the restore goes on; follow it with `usher status --watch`"), err)
	case r.ID == id && r.Failure != "":
		return fmt.Errorf("the restore was called off after the old members had stopped: %s.\n%s. To have the old data back, run `usher restore`", r.Failure, again)
	case r.ID != id && st.Rehearsal.ID == id:
		return fmt.Errorf("the restore was called off: %s; see `usher status`. %s", st.Rehearsal.Failure, again)
	case r.ID != id:
		return errors.New("another `usher restore` has taken this one's place")
	case !r.Done:
		return fmt.Errorf("the restore is held up: %s", st.Blocked)
	}
	src.Undo = st.Restore.Undo
	return show(a, src, fmt.Sprintf("Restored from %s. Restart clients that cache, such as kube-apiserver.\n", src.Snapshot.Name)+describeUndo(st.Restore))
}

func describeUndo(r report.Progress) string {
	if r.Undo == "" {
		return "No other sound copy of the data was replaced, so there is nothing to undo.\n"
	}
	text := fmt.Sprintf("To undo it, run `usher restore --snapshot %s`.\n", r.Undo)
	if r.UndoLacks != "" {
		text += "That snapshot may lack the last moments' writes: " + r.UndoLacks + ".\n"
	}
	return text
}

func describeSource(src plan.Source) string {
	if src.Survivor != "" {
		return fmt.Sprintf("Source: the data of %s, at revision %d.\n", src.Survivor, src.Revision)
	}
	text := fmt.Sprintf("Source: snapshot %s, at revision %d.\n", src.Snapshot.Name, src.Revision)
	if src.Snapshot.Problem != "" {
		text += "Doubt:  " + src.Snapshot.Problem + ".\n"
	}
	if s := src.PassedOver; s.Name != "" {
		text += fmt.Sprintf("Passed over: %s, at revision %d, since %s.\n", s.Name, s.Revision, s.Problem)
	}
	return text
}

func describeLoss(src plan.Source) string {
	at := src.Snapshot.Time
	text := fmt.Sprintf("Lost:   every write since %s (%s ago)", at.Format(time.RFC3339), view.Span(time.Since(at)))
	switch {
	case src.Survivor != "":
		text = "Lost:   only writes that it had not yet applied when quorum was lost"
	case src.Snapshot.Source == plan.Imported:
		text = "Lost:   all that the cluster holds now"
	case src.Latest > src.Revision:
		text += fmt.Sprintf("; revision %d is the highest known", src.Latest)
	}
	text += ".\n"
	if src.Rollback {
		text += "The cluster still answers, so this is a rollback. Its data is saved first, as the undo.\n"
	}
	if len(src.Silent) > 0 {
		text += fmt.Sprintf("Silent: %s. They may have fresher data, and AWS does not say that they are down. "+
			"If they can be brought back, do not restore.\n", strings.Join(src.Silent, ", "))
	}
	return text
}
