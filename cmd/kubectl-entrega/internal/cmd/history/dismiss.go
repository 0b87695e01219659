package history

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
)

func newDismissCommand(conn *cli.Connection, streams *cli.Streams) *cobra.Command {
	finder := &cli.Finder{Conn: conn}
	return finder.TakesEndpoint(&cobra.Command{
		Use:   "dismiss NAME",
		Short: "Stop counting the events that an endpoint has missed so far",
		Long: `Dismiss the events that an endpoint has missed so far, without sending them.
Status, the portal and recover then leave them out. The history does not change,
and recover --include-missed still sends them.`,
		Example: "  kubectl entrega dismiss crm",
		Args:    cli.Takes(1, 1),
		RunE: conn.Online(func(ctx context.Context, args []string) error {
			id, err := finder.EndpointID(ctx, args[0])
			if err != nil {
				return err
			}
			if err := conn.Client.REST().DismissMissed(ctx, id); err != nil {
				return err
			}
			return streams.Show(map[string]string{"endpointId": id}, func() { streams.Out.Textf("Dismissed what %s has missed so far.", args[0]) })
		}),
	})
}
