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
	includeMissed, dryRun bool
}

// recovery is what -o prints for recover.
type recovery struct {
	historyv1.EndpointRecoverySpec
	Created int64 `json:"created"`
	// HasMore is true if a dry run's count is only a lower bound, or a real run stopped early.
	HasMore bool `json:"hasMore"`
}

func newRecoverCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &recoverCommand{conn: conn, streams: streams, clock: clk, finder: cli.Finder{Conn: conn}, period: newPeriod(clk.Now)}
	cmd := &cobra.Command{
		Use:   "recover NAME --since TIME",
		Short: "Send an endpoint every event that it has not received",
		Long: `Make one new delivery, oldest first, for each event in a period whose deliveries
to the endpoint all failed. An event with a pending or succeeded delivery is
skipped, so it is safe to run again.

` + timeHelp,
		Example: `  # Count what failed in the last day, then send it
  kubectl entrega recover crm --since 24h --dry-run
  kubectl entrega recover crm --since 24h

  # Give a new endpoint the events from before it existed
  kubectl entrega recover audit --since 2026-07-01 --include-missed`,
		Args: cli.Takes(1, 1),
		RunE: c.finder.OnEndpoint(c.recover),
	}
	flags := cmd.Flags()
	c.addFlags(cmd)
	flags.Lookup("since").Usage += " (required)"
	flags.BoolVar(&c.includeMissed, "include-missed", false, "Add matching events that never had a delivery to it")
	flags.BoolVar(&c.dryRun, "dry-run", false, "Count the events, and send nothing")
	return c.finder.TakesEndpoint(cmd)
}

func (c *recoverCommand) spec(name string) (historyv1.EndpointRecoverySpec, error) {
	// The API takes whole seconds.
	c.since.Time, c.until.Time = c.since.Truncate(time.Second), c.until.Truncate(time.Second)
	spec := historyv1.EndpointRecoverySpec{Endpoint: name, Since: metav1.NewTime(c.since.Time), IncludeMissed: c.includeMissed, DryRun: c.dryRun}
	switch {
	case c.since.IsZero():
		return spec, errors.New("--since is required; for the last day, use --since 24h")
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
		return c.adviseIfInactive(name, err)
	}
	result := recovery{EndpointRecoverySpec: spec, Created: plan.total, HasMore: plan.inexact}
	if !c.dryRun {
		result.Created, err = plan.run(ctx, c.conn.Client.History().Recover, func(done int64) { c.streams.Log.Progress("", done, plan.total) })
		c.streams.Log.EndProgress()
		result.HasMore = err != nil
		if result.HasMore && result.Created == 0 {
			return c.adviseIfInactive(name, err)
		}
	}
	return cmp.Or(c.streams.Show(result, func() { c.printRecovery(result) }), err)
}

func (c *recoverCommand) adviseIfInactive(name string, err error) error {
	if apierrors.IsConflict(err) {
		return display.Advise("To turn it back on, run:", c.conn.Entrega("reactivate", name)).For(err)
	}
	return err
}

func (c *recoverCommand) printRecovery(r recovery) {
	const layout = "2006-01-02 15:04 MST"
	period := "since " + r.Since.Format(layout)
	if r.Until != nil {
		period = "from " + r.Since.Format(layout) + " to " + r.Until.Format(layout)
	}
	events := display.Count(r.Created, "event", "events")
	switch {
	case r.Created == 0:
		c.streams.Out.Textf("Nothing to recover for %s %s.", r.Endpoint, period)
		if !r.IncludeMissed {
			c.streams.Out.Textf("--include-missed adds events that never had a delivery to it.")
		}
	case r.DryRun:
		if r.HasMore {
			events = "more than " + events
		}
		c.streams.Out.Textf("Would recover %s for %s %s (dry run).", events, r.Endpoint, period)
	case r.HasMore:
		c.streams.Out.Textf("Queued %s for %s, then stopped. It is safe to run this again.", events, r.Endpoint)
	default:
		c.streams.Out.Textf("Queued %s for %s %s.", events, r.Endpoint, period)
		c.streams.Out.Advice(display.Advise("To watch the backlog drain, run:", c.conn.Entrega("status", r.Endpoint)))
	}
}

// maxCallsPerPeriod is far more than the events of one second take.
const maxCallsPerPeriod = 20

// recoverFunc makes or counts one batch of deliveries.
type recoverFunc func(context.Context, historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error)

// untilFound repeats a call whose search for missed events has run out of time before it found one. The server goes on where it stopped.
func (call recoverFunc) untilFound(ctx context.Context, spec historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error) {
	for {
		if status, err := call(ctx, spec); err != nil || status.Created > 0 || !status.HasMore {
			return status, err
		}
	}
}

// recoveryPlan is a period, cut into parts that one call each can recover.
//
// Repeating one call until it has no more would not do. A dry run could not count past one batch, and
// a receiver that fails the oldest batch again would be sent that batch for ever.
type recoveryPlan struct {
	periods []historyv1.EndpointRecoverySpec
	total   int64
	// inexact is true if a single second has more than a batch, so that total is a lower bound.
	inexact bool
}

// planRecovery halves the period for as long as a dry run finds more than a batch in it.
func planRecovery(ctx context.Context, call recoverFunc, spec historyv1.EndpointRecoverySpec, now time.Time) (recoveryPlan, error) {
	spec.DryRun = true
	count, err := call.untilFound(ctx, spec)
	if err != nil || count.Created == 0 {
		return recoveryPlan{}, err
	}
	end := now
	if spec.Until != nil {
		end = spec.Until.Time
	}
	middle := metav1.NewTime(spec.Since.Add(end.Sub(spec.Since.Time) / 2).Truncate(time.Second))
	if !count.HasMore || !middle.After(spec.Since.Time) {
		spec.DryRun = false
		return recoveryPlan{periods: []historyv1.EndpointRecoverySpec{spec}, total: int64(count.Created), inexact: count.HasMore}, nil
	}

	early, late := spec, spec
	early.Until, late.Since = &middle, middle
	var plan recoveryPlan
	for _, half := range []historyv1.EndpointRecoverySpec{early, late} {
		part, err := planRecovery(ctx, call, half, now)
		if err != nil {
			return recoveryPlan{}, err
		}
		plan = recoveryPlan{append(plan.periods, part.periods...), plan.total + part.total, plan.inexact || part.inexact}
	}
	return plan, nil
}

// run recovers the periods, oldest first, and returns how many deliveries it made even if it fails.
func (p recoveryPlan) run(ctx context.Context, call recoverFunc, progress func(done int64)) (int64, error) {
	var done int64
	progress(done)
	for _, period := range p.periods {
		for calls, more := 0, true; more; calls++ {
			if calls == maxCallsPerPeriod {
				return done, errors.New("the recovered deliveries fail as fast as they are made; mend the receiver first")
			}
			batch, err := call.untilFound(ctx, period)
			if err != nil {
				return done, err
			}
			done, more = done+int64(batch.Created), batch.HasMore
			progress(done)
		}
	}
	return done, nil
}
