package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"etcd-usher/internal/report"
)

type dismantleState struct {
	Until time.Time `json:"until"`
}

func (a *app) dismantle() *cobra.Command {
	var typed string
	cmd := a.connected(&cobra.Command{
		Use:   "dismantle",
		Short: "Let the voters go, to end the cluster",
		Long: `Let the voters go. Without this command, a capacity of 0 holds every voter.

If within an hour the groups are deleted or scaled to 0, the function saves a
last snapshot and releases every hook. Otherwise the permission lapses and
nothing changes. Raising the capacity ends a dismantle.

Stop the clients of a one-member cluster first. That member takes writes until
its machine is off, and those after its last snapshot are lost.`,
		Example: "  usher dismantle\n  usher dismantle --cluster prod --confirm prod",
	}, func(ctx context.Context, c *Client) error {
		if typed == "" {
			st, err := c.Status(ctx)
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, a.style.Headline(&st))
			if err := confirm(ctx, "This lets the last copy of its data be terminated.", c.Cluster); err != nil {
				return err
			}
		} else if !strings.EqualFold(strings.TrimSpace(typed), c.Cluster) {
			return usage(fmt.Errorf("--confirm is %q, but the cluster is %q; nothing was changed", typed, c.Cluster))
		}
		until, err := ask[time.Time](ctx, c, report.Request{Command: report.Dismantle})
		if err != nil {
			return err
		}
		c.wake(ctx)
		fmt.Fprintln(os.Stderr, "If the cluster has one member, stop its clients first: writes after its last snapshot are lost.")
		return show(a, dismantleState{until}, fmt.Sprintf("The last voter may leave until %s. Delete the groups or scale them to 0 now, and the function after them.\n", until.Format(time.RFC3339)))
	})
	cmd.Flags().StringVar(&typed, "confirm", "", "the cluster's name, in place of typing it")
	return cmd
}
