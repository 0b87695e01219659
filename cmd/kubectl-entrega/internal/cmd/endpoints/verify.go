package endpoints

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
)

func newVerifyCommand(conn *cli.Connection, streams *cli.Streams) *cobra.Command {
	finder := &cli.Finder{Conn: conn}
	return finder.TakesEndpoint(&cobra.Command{
		Use:   "verify NAME",
		Short: "Send a new challenge to a URL that is not verified",
		Long: `Send an endpoint one signed entrega.endpoint.verification request. If the answer
is 2xx and holds its challenge, the URL is verified and its deliveries go.`,
		Example: "  kubectl entrega verify crm",
		Args:    cli.Takes(1, 1),
		RunE: conn.Online(func(ctx context.Context, args []string) error {
			id, err := finder.EndpointID(ctx, args[0])
			if err != nil {
				return err
			}
			result, err := conn.Client.REST().Verify(ctx, id)
			if err != nil {
				return err
			}
			if !result.Verified {
				err = errors.New("the URL is not verified")
			}
			return cmp.Or(streams.Show(result, func() {
				switch attempt := result.Attempt; {
				case attempt == nil:
					streams.Out.Hanging("✓ ", args[0]+" needs no verification.")
				case result.Verified:
					streams.Out.Hanging("✓ ", args[0]+" is verified.")
				default:
					streams.Out.Hanging("✗ ", args[0]+": "+cmp.Or(attempt.Error, fmt.Sprint("HTTP ", attempt.ResponseStatus)))
					streams.Out.Excerpt("  ", attempt.ResponseBody)
				}
			}), err)
		}),
	})
}
