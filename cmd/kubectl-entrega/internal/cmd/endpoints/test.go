package endpoints

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func newTestCommand(conn *cli.Connection, streams *cli.Streams) *cobra.Command {
	finder := &cli.Finder{Conn: conn}
	var field cli.Word
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Send an endpoint one test request",
		Long: `Send an endpoint one signed entrega.test request now, and show the answer. It
works while the endpoint is inactive, and does not move its failure count.`,
		Example: `  # Reactivate an endpoint only if its receiver is back
  kubectl entrega test crm && kubectl entrega reactivate crm`,
		Args: cli.Takes(1, 1),
		RunE: finder.OnEndpoint(func(ctx context.Context, name string) error {
			return sendTest(ctx, conn.Client.History(), streams, name, string(field))
		}),
	}
	cmd.Flags().Var(&field, "field", "Send the example of this EventType instead")
	return finder.TakesEndpoint(cmd)
}

func sendTest(ctx context.Context, history cluster.History, streams *cli.Streams, name, field string) error {
	test, err := history.Test(ctx, name, field)
	if err != nil {
		return err
	}
	mark, attempt := "✓ ", test.Status.Attempt
	if !test.Status.Succeeded {
		mark, err = "✗ ", errors.New("the test failed")
	}
	return cmp.Or(streams.Show(test.Status, func() {
		streams.Out.Hanging(mark, name+": "+display.Attempt(attempt))
		streams.Out.Excerpt("  ", cmp.Or(attempt.Error, attempt.ResponseBody))
	}), err)
}
