package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/spf13/cobra"

	"etcd-usher/internal/settings"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func invokeCommand() *cobra.Command {
	var flags envFlags
	var dir, event string
	cmd := &cobra.Command{
		Use:   "invoke --event FILE",
		Short: "Run the function on one event, and print its log and its answer",
		Long: `Run the function on one event. Its log goes to standard error and its answer to
standard output.

It runs in the "bin/local up" that --dir names, or whose env file is sourced.
Otherwise, and always with --emulator or --tls, it runs in a throwaway
environment with an empty group.`,
		Example: "  bin/local invoke --event testenv/events/schedule.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := flags.options()
			if err != nil {
				return err
			}
			payload, err := readEvent(event, cmd.InOrStdin())
			if err != nil {
				return err
			}
			endpoint, cluster := os.Getenv("AWS_ENDPOINT_URL"), os.Getenv("USHER_CLUSTER")
			ownEnv := o.Emulator != "" || cmd.Flags().Changed("tls")
			switch {
			case dir != "" && ownEnv:
				return errors.New("--dir names a running environment: give --emulator and --tls to its `bin/local up`")
			case dir != "":
				variables, err := readEnvFile(filepath.Join(dir, envFileName))
				endpoint, cluster = variables["AWS_ENDPOINT_URL"], variables["USHER_CLUSTER"]
				if err != nil || !isLocal(endpoint) {
					return errors.Join(fmt.Errorf("no `bin/local up` is ready in %s", dir), err)
				}
			case ownEnv || cluster == "" || !isLocal(endpoint):
				o.Schedule, o.NoWatcher = testenv.NoSchedule, true
				e, err := testenv.Start(o)
				if err != nil {
					return err
				}
				defer e.Close()
				endpoint, cluster = e.Cloud.URL(), e.Cluster
			}
			return invoke(cmd.Context(), endpoint, cluster, payload, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&event, "event", "", "JSON `file` with the event, or - for standard input")
	cmd.Flags().StringVar(&dir, "dir", "", "directory of a running bin/local up")
	flags.registerCloud(cmd.Flags())
	return cmd
}

func readEvent(path string, stdin io.Reader) ([]byte, error) {
	switch path {
	case "":
		return nil, errors.New("--event is required: there are samples in testenv/events")
	case "-":
		return io.ReadAll(stdin)
	}
	return os.ReadFile(path)
}

func invoke(ctx context.Context, endpoint, cluster string, payload []byte, answer, log io.Writer) error {
	if !json.Valid(payload) {
		return errors.New("the event is not JSON")
	}
	config := cloud.Config(endpoint, cloud.ByAdmin)
	config.RetryMaxAttempts = 1 // a retry would run the event twice
	out, err := lambda.NewFromConfig(config).Invoke(ctx, &lambda.InvokeInput{
		FunctionName: new(settings.FunctionName(cluster)), Payload: payload, LogType: types.LogTypeTail,
	})
	if err != nil {
		return fmt.Errorf("invoke the function at %s: %w", endpoint, err)
	}
	printed, err := base64.StdEncoding.DecodeString(aws.ToString(out.LogResult))
	if err != nil {
		return fmt.Errorf("read the function's log: %w", err)
	}
	fmt.Fprintf(log, "%s", printed)
	fmt.Fprintf(answer, "%s\n", out.Payload)
	if out.FunctionError != nil {
		return errors.New("the function failed")
	}
	return nil
}
