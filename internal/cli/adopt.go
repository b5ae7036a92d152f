package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"etcd-usher/internal/report"
	"etcd-usher/internal/view"
)

func (a *app) adopt() *cobra.Command {
	var yes, dryRun bool
	cmd := a.connected(&cobra.Command{
		Use:     "adopt",
		Short:   "Take over a running cluster, or repair a lost record",
		Long:    "Take over a running cluster, or repair a lost record.\nIt shows how members match instances and what to change, and asks first.\nMembers outside the groups are left alone.",
		Example: "  usher adopt --dry-run\n  usher adopt --yes",
	}, func(ctx context.Context, c *Client) error {
		st, err := ask[report.Status](ctx, c, report.Request{Command: report.Adopt})
		if err != nil {
			return err
		}
		if dryRun {
			return show(a, st, a.matches(&st))
		}
		fmt.Fprint(a.aside(), a.matches(&st))
		if !yes {
			if err := confirm(ctx, "Adopt it?", "yes"); err != nil {
				return err
			}
		}
		if st, err = ask[report.Status](ctx, c, report.Request{Command: report.Adopt, ConfirmCluster: st.ClusterID}); err != nil {
			return err
		}
		c.wake(ctx)
		return show(a, st, "Adopted. Run `usher doctor` next.\n")
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show the matches and what to change")
	return cmd
}

// aside is where text goes that is not the result: it must stay out of JSON.
func (a *app) aside() *os.File {
	if a.json {
		return os.Stderr
	}
	return os.Stdout
}

func (a *app) matches(st *report.Status) string {
	rows := [][]string{{"MEMBER", "NAME", "ENDPOINT", "INSTANCE", "OUTCOME"}}
	for _, r := range st.Instances {
		outcome := "managed"
		if r.Instance == "" {
			outcome = "outside the groups: left alone"
		} else if r.Member == 0 {
			outcome = "no member: it joins, or is replaced"
		}
		rows = append(rows, []string{view.Member(r.Member), r.Name, r.Endpoint, r.Instance, outcome})
	}
	var findings string
	if len(st.Findings) > 0 {
		findings = a.style.Findings(st.Findings) + "\n"
	}
	return fmt.Sprintf("Cluster %s has %d of %d voters healthy.\n\n%s\n%s%s", st.ClusterID, st.HealthyVoters, st.Voters, view.Table(rows...), findings, nextStep(st))
}
