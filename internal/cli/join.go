package cli

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"etcd-usher/internal/node"
	"etcd-usher/internal/settings"
)

func (a *app) join() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join -- etcd [flags]",
		Short: "Run etcd on an instance: as founder, as joiner, or after a reboot",
		Long: `Run etcd on an instance: as founder, as joiner, or after a reboot.

If the disk holds this instance's data, etcd starts at once. Otherwise the
command waits until the function admits the instance. It sets etcd's name, URLs,
cluster and certificates, and ends with etcd's exit status. Run it under a
service manager that restarts it.`,
		Example:               "  USHER_CLUSTER=prod usher join -- etcd --data-dir /var/lib/etcd",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the etcd command after --")
			}
			for name, value := range map[string]string{"USHER_CLUSTER": a.cluster, "AWS_PROFILE": a.profile, "AWS_REGION": a.region} {
				if value != "" {
					cobra.CheckErr(os.Setenv(name, value))
				}
			}
			s, err := settings.ForNode(os.Getenv)
			if err != nil {
				return err
			}
			err = node.Join(cmd.Context(), s, args, slog.New(slog.NewJSONHandler(os.Stderr, nil)).With("logger", "usher"))
			if status, ok := errors.AsType[*exec.ExitError](err); ok {
				return exit{max(status.ExitCode(), exitFailed), err}
			} else if err != nil {
				return exit{exitFailed, err}
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false) // etcd's flags are etcd's even without the --
	return cmd
}
