package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

type recoverCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
	finder  cli.Finder
	period
	includeMissed, includeSucceeded, dryRun, wait bool
	timeout                                       time.Duration
}

// recovery is what -o prints for recover.
type recovery struct {
	historyv1.EndpointRecoverySpec
	// IDs has one for each call that made deliveries.
	IDs     []string `json:"ids,omitempty"`
	Created int64    `json:"created"`
	Waiting int64    `json:"waiting"`
	// HasMore is true if a dry run's count is only a lower bound, or a real run stopped early.
	HasMore bool `json:"hasMore"`
	// Outcome is set with --wait.
	Outcome *historyv1.RecoveryReportStatus `json:"outcome,omitempty"`
}

func newRecoverCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &recoverCommand{conn: conn, streams: streams, clock: clk, finder: cli.Finder{Conn: conn}, period: newPeriod(clk.Now)}
	cmd := &cobra.Command{
		Use:   "recover NAME",
		Short: "Send an endpoint every event that it has not received",
		Long: `Make one new delivery, oldest first, for each event in a period whose deliveries
to the endpoint all failed. Without --since it covers what has failed since the
latest outage began. An event with a pending or succeeded delivery is skipped,
so it is safe to run again, except with --include-succeeded.

` + timeHelp,
		Example: `  # Send what the latest outage has cost, and see how many arrive
  kubectl entrega recover crm --wait

  # Count what failed in the last day
  kubectl entrega recover crm --since 24h --dry-run

  # Give a new endpoint the events from before it existed
  kubectl entrega recover audit --since 2026-07-01 --include-missed

  # The receiver has lost the last two hours
  kubectl entrega recover crm --since 2h --include-succeeded`,
		Args: cli.Takes(1, 1),
		RunE: c.finder.OnEndpoint(c.recover),
	}
	flags := cmd.Flags()
	c.addFlags(cmd)
	flags.Lookup("since").Usage += " (default the latest outage)"
	flags.BoolVar(&c.includeMissed, "include-missed", false, "Add events that had no delivery, or were dismissed")
	flags.BoolVar(&c.includeSucceeded, "include-succeeded", false, "Add events that it has received; needs --since")
	flags.BoolVar(&c.dryRun, "dry-run", false, "Count the events, and send nothing")
	flags.BoolVar(&c.wait, "wait", false, "Show how many arrive, and fail unless all do")
	cli.AddTimeoutFlag(cmd, &c.timeout)
	return c.finder.TakesEndpoint(cmd)
}

func (c *recoverCommand) spec(name string) (historyv1.EndpointRecoverySpec, error) {
	// The API takes whole seconds.
	c.since.Time, c.until.Time = c.since.Truncate(time.Second), c.until.Truncate(time.Second)
	spec := historyv1.EndpointRecoverySpec{
		Endpoint: name, Since: metav1.NewTime(c.since.Time), IncludeMissed: c.includeMissed, IncludeSucceeded: c.includeSucceeded, DryRun: c.dryRun,
	}
	switch {
	case c.since.IsZero() && c.includeSucceeded:
		return spec, errors.New("--include-succeeded needs --since; for the last day, use --since 24h")
	case c.since.After(c.clock.Now()):
		return spec, fmt.Errorf("--since is in the future: %s", &c.since)
	case !c.until.IsZero():
		spec.Until = new(metav1.NewTime(c.until.Time))
	}
	return spec, c.checkOrder()
}

func (c *recoverCommand) recover(ctx context.Context, name string) error {
	spec, err := c.spec(name)
	if err != nil {
		return err
	}
	plan, err := planRecovery(ctx, c.conn.Client.History().Recover, spec, c.clock.Now())
	if err != nil {
		return adviseIfInactive(c.conn, name, err)
	}
	if spec.Since.IsZero() {
		spec.Since = plan.since
	}
	result := recovery{EndpointRecoverySpec: spec, Created: plan.total, Waiting: plan.waiting, HasMore: plan.inexact}
	if !c.dryRun {
		result.Created, err = plan.run(ctx, c.conn.Client.History().Recover, func(done int64, id string) {
			c.streams.Log.Progress("", done, plan.total)
			if id != "" {
				result.IDs = append(result.IDs, id)
			}
		})
		c.streams.Log.EndProgress()
		result.HasMore = err != nil
		if result.HasMore && result.Created == 0 {
			return adviseIfInactive(c.conn, name, err)
		}
	}
	if c.streams.Format == "" {
		c.printRecovery(&result)
	}
	if c.wait && err == nil && len(result.IDs) > 0 {
		result.Outcome, err = c.awaitOutcome(ctx, &result)
	}
	return cmp.Or(c.streams.Show(result, func() { c.printOutcome(&result) }), err)
}

// awaitOutcome counts a recovery's deliveries once all have ended or the timeout has passed. It returns an error
// unless all have succeeded, and no counts only if it could not read them.
func (c *recoverCommand) awaitOutcome(ctx context.Context, r *recovery) (*historyv1.RecoveryReportStatus, error) {
	var sum historyv1.RecoveryReportStatus
	deadline := c.clock.Now().Add(c.timeout)
	for _, id := range r.IDs {
		var part historyv1.RecoveryReportStatus
		_, err := cli.Poll(ctx, c.clock, deadline, func() (_ bool, err error) {
			part, err = c.conn.Client.History().RecoveryProgress(ctx, r.Endpoint, id)
			return part.Pending == 0, err
		})
		if err != nil {
			return nil, fmt.Errorf("the deliveries were made, but their outcome is unknown: %w", err)
		}
		sum.Created, sum.Pending = sum.Created+part.Created, sum.Pending+part.Pending
		sum.Succeeded, sum.Failed = sum.Succeeded+part.Succeeded, sum.Failed+part.Failed
	}
	if sum.Succeeded == sum.Created {
		return &sum, nil
	}
	return &sum, display.Advise("For the cause and the next step, run:", c.conn.Entrega("status", r.Endpoint)).
		For(fmt.Errorf("only %s of %s arrived", display.Number(sum.Succeeded), display.Count(sum.Created, "event", "events")))
}

func adviseIfInactive(conn *cli.Connection, name string, err error) error {
	if apierrors.IsConflict(err) {
		return display.Advise("To turn it back on, run:", conn.Entrega("reactivate", name)).For(err)
	}
	return err
}

func (c *recoverCommand) printRecovery(r *recovery) {
	const layout = "2006-01-02 15:04 MST"
	period := "since " + r.Since.Format(layout)
	if r.Until != nil {
		period = "from " + r.Since.Format(layout) + " to " + r.Until.Format(layout)
	}
	events := display.Count(r.Created, "event", "events")
	switch {
	case r.Created == 0 && r.Waiting > 0:
		c.streams.Out.Textf("No event needs a new delivery to %s.", r.Endpoint)
	case r.Since.IsZero():
		c.streams.Out.Textf("Nothing to recover for %s: it has had no outage. --since chooses a period.", r.Endpoint)
	case r.Created == 0:
		c.streams.Out.Textf("Nothing to recover for %s %s.", r.Endpoint, period)
		if !r.IncludeMissed {
			c.streams.Out.Textf("--include-missed adds events that never had a delivery to it, or were dismissed.")
		}
	case r.DryRun:
		if r.HasMore {
			events = "more than " + events
		}
		c.streams.Out.Textf("Would recover %s for %s %s (dry run).", events, r.Endpoint, period)
	case r.HasMore && r.IncludeSucceeded:
		c.streams.Out.Textf("Queued %s for %s, then stopped. Running this again may send those twice.", events, r.Endpoint)
	case r.HasMore:
		c.streams.Out.Textf("Queued %s for %s, then stopped. It is safe to run this again.", events, r.Endpoint)
	default:
		c.streams.Out.Textf("Queued %s for %s %s.", events, r.Endpoint, period)
		if !c.wait {
			c.streams.Out.Advice(display.Advise("They have yet to arrive. To see how it goes, run:", c.conn.Entrega("status", r.Endpoint)))
		}
	}
}

func (c *recoverCommand) printOutcome(r *recovery) {
	if o := r.Outcome; o != nil {
		text := display.Number(o.Succeeded) + " arrived, " + display.Number(o.Failed) + " failed"
		if o.Pending > 0 {
			text += ", " + display.Number(o.Pending) + " still waiting"
		}
		if gone := r.Created - o.Created; gone > 0 {
			text += ", " + display.Number(gone) + " dropped by the filter or erased"
		}
		c.streams.Out.Textf("%s.", text)
	}
	if r.Waiting > 0 {
		c.streams.Out.Advice(display.Advise(
			display.Count(r.Waiting, "delivery was", "deliveries were")+" waiting already. To send those that wait for a retry now, run:",
			c.conn.Entrega("retry", r.Endpoint)))
	}
}
