// Package cli is the command line of the entrega program.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/internal/version"
)

// Main runs the program and returns its exit code. The first SIGINT or SIGTERM starts a graceful
// shutdown, and a second ends the process at once.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := NewCommand().ExecuteContext(ctx); err != nil {
		return 1
	}
	return 0
}

// NewCommand returns the entrega command with all of its subcommands.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "entrega",
		Short:        "Send a product's outbound webhooks from Kubernetes",
		Version:      version.String(),
		SilenceUsage: true,
	}
	root.SetVersionTemplate("entrega {{.Version}}\n")
	root.AddCommand(
		newOperatorCommand(),
		newDispatcherCommand(),
		newStoreCommand(),
		newVersionCommand(),
	)
	return root
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "entrega", version.String())
			return err
		},
	}
}
