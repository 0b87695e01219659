package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// sendCommand is publish, redeliver, retry or cancel: it makes or changes deliveries, and can wait for their outcomes.
type sendCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
	wait    bool
	timeout time.Duration
}

// awaitOutcomes returns the deliveries once each has ended or has no attempt due before the timeout.
func (c *sendCommand) awaitOutcomes(ctx context.Context, ids []string) ([]*historyv1.Delivery, error) {
	deadline := c.clock.Now().Add(c.timeout)
	deliveries := make([]*historyv1.Delivery, len(ids))
	return deliveries, cli.InParallel(ctx, len(ids), func(ctx context.Context, i int) error {
		_, err := cli.Poll(ctx, c.clock, deadline, func() (_ bool, err error) {
			if deliveries[i], err = c.conn.Client.History().Delivery(ctx, ids[i]); err != nil {
				return false, err
			}
			status := &deliveries[i].Status
			return status.Phase != historyv1.DeliveryPending || status.NextRetryAt != nil && status.NextRetryAt.After(deadline), nil
		})
		return err
	})
}

// requireSuccess returns an error unless every delivery has succeeded.
func (c *sendCommand) requireSuccess(deliveries []*historyv1.Delivery) error {
	var unsuccessful int
	var example string
	for _, delivery := range deliveries {
		if delivery.Status.Phase != historyv1.DeliverySucceeded {
			unsuccessful, example = unsuccessful+1, delivery.Spec.Endpoint
		}
	}
	if unsuccessful == 0 {
		return nil
	}
	text := "the delivery has not succeeded"
	if len(deliveries) > 1 {
		text = fmt.Sprintf("%d of %d deliveries did not succeed", unsuccessful, len(deliveries))
	}
	return display.Advise("For the cause and the next step, run:", c.conn.Entrega("status", example)).For(errors.New(text))
}

func (c *sendCommand) printOutcomes(deliveries []*historyv1.Delivery) {
	for _, delivery := range deliveries {
		status := &delivery.Status
		mark, summary, detail := "✗ ", "failed without a request", status.Error
		if n := len(status.Attempts); n > 0 {
			last := status.Attempts[n-1]
			summary, detail = display.Attempt(last), cmp.Or(status.Error, last.ResponseBody)
			if last.Number > 1 {
				summary += fmt.Sprintf(" on attempt %d", last.Number)
			}
		}
		switch {
		case status.Phase == historyv1.DeliverySucceeded:
			mark, detail = "✓ ", ""
		case status.Phase == historyv1.DeliveryPending && status.Attempt == 0:
			mark, summary = "… ", "still waiting"
		case status.NextRetryAt != nil:
			summary += ", retry in " + display.Span(status.NextRetryAt.Sub(c.clock.Now()))
		}
		c.streams.Out.Hanging(mark+delivery.Name+"  ", delivery.Spec.Endpoint+": "+summary)
		c.streams.Out.Excerpt("  ", detail)
	}
}

func newRedeliverCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &sendCommand{conn: conn, streams: streams, clock: clk}
	cmd := &cobra.Command{
		Use:   "redeliver ID...",
		Short: "Send deliveries again",
		Long: `Send deliveries again, and wait for the outcome. Each gets a new id and a fresh
cycle of attempts. The original does not change.`,
		Example: `  # Find a failed delivery, and send it again
  kubectl get deliveries --field-selector status.phase=Failed
  kubectl entrega redeliver whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q`,
		Args: cli.Takes(1, cli.Unlimited),
		RunE: c.conn.Online(c.redeliver),
	}
	cmd.Flags().BoolVar(&c.wait, "wait", true, "Show each outcome, and fail unless all succeed")
	cli.AddTimeoutFlag(cmd, &c.timeout)
	return cmd
}

func (c *sendCommand) redeliver(ctx context.Context, ids []string) error {
	copies, errs := c.actOnEach(ctx, ids, c.conn.Client.History().Redeliver, func(id string, copied *historyv1.Delivery) {
		c.streams.Out.Textf("Redelivered %s as %s.", id, copied.Name)
	})
	return c.conclude(ctx, copies, errs)
}

// conclude shows the deliveries that a command has acted on and, if it waits, their outcomes. It returns errs with its own.
func (c *sendCommand) conclude(ctx context.Context, deliveries []*historyv1.Delivery, errs []error) error {
	if len(deliveries) == 0 {
		return errors.Join(errs...)
	}
	var outcomes []*historyv1.Delivery
	if c.wait {
		names := make([]string, len(deliveries))
		for i, delivery := range deliveries {
			names[i] = delivery.Name
		}
		if ended, err := c.awaitOutcomes(ctx, names); err != nil {
			errs = append(errs, fmt.Errorf("the deliveries are on their way, but their outcome is unknown: %w", err))
		} else {
			deliveries, outcomes = ended, ended
		}
	}
	err := c.streams.Show(cli.ListOf(deliveries), func() { c.printOutcomes(outcomes) })
	return errors.Join(append(errs, err, c.requireSuccess(outcomes))...)
}

// actOnEach calls act for each id, and then tell unless the output is a document. It goes on after an error that
// concerns only that id, and stops at any other.
func (c *sendCommand) actOnEach(
	ctx context.Context, args []string, act func(context.Context, string) (*historyv1.Delivery, error), tell func(string, *historyv1.Delivery),
) (results []*historyv1.Delivery, errs []error) {
	for _, id := range deliveryIDs(args) {
		delivery, err := act(ctx, id)
		switch {
		case err == nil:
			results = append(results, delivery)
			if c.streams.Format == "" {
				tell(id, delivery)
			}
		case apierrors.IsConflict(err):
			errs = append(errs, c.explainConflict(ctx, id, err))
		case cluster.Missing(err):
			errs = append(errs, err)
		default:
			return results, append(errs, err)
		}
	}
	return results, errs
}

// explainConflict adds advice with the endpoint's name, because the refusal gives only its id.
func (c *sendCommand) explainConflict(ctx context.Context, id string, refusal error) error {
	refusal = fmt.Errorf("%s: %w", id, refusal)
	original, err := c.conn.Client.History().Delivery(ctx, id)
	if err != nil {
		return refusal
	}
	return display.Advise("For the endpoint's state and the next step, run:", c.conn.Entrega("status", original.Spec.Endpoint)).For(refusal)
}

// deliveryIDs returns the distinct ids among the arguments, which may be as "kubectl get -o name" prints them.
func deliveryIDs(args []string) []string {
	var ids []string
	for _, arg := range args {
		if id := path.Base(arg); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
