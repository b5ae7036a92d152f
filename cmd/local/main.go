// Command local runs etcd-usher on one machine, against a simulated AWS.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"etcd-usher/testenv"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "local",
		Short: "Run etcd-usher on this machine: real etcd, the real function, a simulated AWS",
		// In a shell, a bare `local` is the builtin.
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "bin/local"},
		// A completion script would attach itself to that builtin.
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		SilenceUsage:      true,
		SilenceErrors:     true,
	}
	root.AddCommand(demoCommand(), upCommand(), invokeCommand())
	return root
}

func main() {
	testenv.Dispatch()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "local:", err)
		os.Exit(1)
	}
}
