package history

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func newRetryCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c, finder := &sendCommand{conn: conn, streams: streams, clock: clk}, &cli.Finder{Conn: conn}
	cmd := &cobra.Command{
		Use:   "retry NAME|ID...",
		Short: "Send now what waits for a retry",
		Long: `Make all of an endpoint's waiting retries due now, or those of some deliveries.
This also ends a slowed endpoint's current gap. A retry that fails uses up one
of its delivery's attempts, so test the receiver first.`,
		Example: `  # The receiver is back; do not wait for hours
  kubectl entrega test crm
  kubectl entrega retry crm

  # Retry one delivery, and wait for the outcome
  kubectl entrega retry whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q`,
		Args: cli.Takes(1, cli.Unlimited),
		RunE: func(cmd *cobra.Command, args []string) error {
			isName := func(arg string) bool {
				_, isID := cli.AsID("whd_", path.Base(arg))
				return !isID
			}
			switch {
			case !slices.ContainsFunc(args, isName):
				return conn.Online(c.retryDeliveries)(cmd, args)
			case len(args) > 1:
				return cli.UsageError(cmd, errors.New("give one endpoint, or only the ids of deliveries"))
			case c.wait && cmd.Flags().Changed("wait"):
				return cli.UsageError(cmd, errors.New("--wait is for the ids of deliveries; to follow an endpoint, use tail"))
			default:
				return finder.OnEndpoint(c.retryEndpoint)(cmd, args)
			}
		},
	}
	cmd.Flags().BoolVar(&c.wait, "wait", true, "With ids, show each outcome, and fail unless all succeed")
	cli.AddTimeoutFlag(cmd, &c.timeout)
	return finder.TakesEndpoint(cmd)
}

func (c *sendCommand) retryEndpoint(ctx context.Context, name string) error {
	done, err := c.conn.Client.History().RetryEndpoint(ctx, name)
	if err != nil {
		return adviseIfInactive(c.conn, name, err)
	}
	return c.streams.Show(done, func() {
		if done.Retried == 0 {
			c.streams.Out.Textf("No retry for %s was waiting for its time. If it is slowed, its next attempt is due now.", name)
		} else {
			c.streams.Out.Textf("Made %s for %s due now.", display.Count(done.Retried, "retry", "retries"), name)
		}
		c.streams.Out.Advice(display.Advise("To see how it goes, run:", c.conn.Entrega("status", name)))
	})
}

func (c *sendCommand) retryDeliveries(ctx context.Context, ids []string) error {
	due, errs := c.actOnEach(ctx, ids, c.conn.Client.History().RetryDelivery, func(id string, _ *historyv1.Delivery) {
		c.streams.Out.Textf("%s is due now.", id)
	})
	return c.conclude(ctx, due, errs)
}

func newCancelCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &sendCommand{conn: conn, streams: streams, clock: clk}
	return &cobra.Command{
		Use:   "cancel ID...",
		Short: "Give up pending deliveries",
		Long: `Fail pending deliveries with "Delivery was cancelled." A request that is already
on its way may still arrive. Recover leaves a cancelled delivery alone, and
redeliver sends it after all.`,
		Example: `  # Find a delivery that waits, and give it up
  kubectl get deliveries --field-selector status.phase=Pending
  kubectl entrega cancel whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q`,
		Args: cli.Takes(1, cli.Unlimited),
		RunE: conn.Online(c.cancel),
	}
}

func (c *sendCommand) cancel(ctx context.Context, ids []string) error {
	cancelled, errs := c.actOnEach(ctx, ids, c.conn.Client.History().Cancel, func(id string, d *historyv1.Delivery) {
		if d.Status.Phase != historyv1.DeliverySucceeded {
			c.streams.Out.Textf("Cancelled %s.", id)
		}
	})
	for _, d := range cancelled {
		if d.Status.Phase == historyv1.DeliverySucceeded {
			errs = append(errs, errors.New(d.Name+": its request was already on its way, and has arrived"))
		}
	}
	return c.conclude(ctx, cancelled, errs)
}
