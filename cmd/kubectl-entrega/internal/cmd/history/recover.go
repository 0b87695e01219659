package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

type recoverOptions struct {
	since, until          timeFlag
	includeMissed, dryRun bool
}

// recovery is what -o prints for recover.
type recovery struct {
	historyv1.EndpointRecoverySpec
	Created int64 `json:"created"`
	// HasMore is true if a dry run's count is only a lower bound, or a real run stopped early.
	HasMore bool `json:"hasMore"`
}

func newRecoverCommand(s *session) *cobra.Command {
	var opts recoverOptions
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
		Args:              takes(1, 1),
		ValidArgsFunction: s.completeOne(s.endpointNames),
		RunE:              s.onEndpoint(func(ctx context.Context, name string) error { return s.recover(ctx, name, opts) }),
	}
	flags := cmd.Flags()
	flags.Var(&opts.since, "since", "The start of the period (required)")
	flags.Var(&opts.until, "until", "The end of the period, exclusive (default now)")
	flags.BoolVar(&opts.includeMissed, "include-missed", false, "Add matching events that never had a delivery to it")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "Count the events, and send nothing")
	return s.findsEndpoint(cmd)
}

func (o recoverOptions) spec(name string) (historyv1.EndpointRecoverySpec, error) {
	// The API takes whole seconds.
	since, until := o.since.Truncate(time.Second), o.until.Truncate(time.Second)
	spec := historyv1.EndpointRecoverySpec{Endpoint: name, Since: metav1.NewTime(since), IncludeMissed: o.includeMissed, DryRun: o.dryRun}
	switch {
	case since.IsZero():
		return spec, errors.New("--since is required; for the last day, use --since 24h")
	case since.After(time.Now()):
		return spec, fmt.Errorf("--since is in the future: %s", &o.since)
	case until.IsZero():
		return spec, nil
	case !until.After(since):
		return spec, fmt.Errorf("--until (%s) must be later than --since (%s)", &o.until, &o.since)
	default:
		spec.Until = new(metav1.NewTime(until))
		return spec, nil
	}
}

func (s *session) recover(ctx context.Context, name string, opts recoverOptions) error {
	spec, err := opts.spec(name)
	if err != nil {
		return err
	}
	plan, err := planRecovery(ctx, s.client.Recover, spec, time.Now())
	if err != nil {
		return s.adviseIfInactive(name, err)
	}
	result := recovery{EndpointRecoverySpec: spec, Created: plan.total, HasMore: plan.inexact}
	if !opts.dryRun {
		result.Created, err = plan.run(ctx, s.client.Recover, func(done int64) { s.log.Progress(done, plan.total) })
		s.log.EndProgress()
		if result.HasMore = err != nil; result.HasMore && result.Created == 0 {
			return s.adviseIfInactive(name, err)
		}
	}
	return cmp.Or(s.show(result, func() { s.printRecovery(result) }), err)
}

func (s *session) adviseIfInactive(name string, err error) error {
	if apierrors.IsConflict(err) {
		return display.Advise("To turn it back on, run:", s.entrega("reactivate", name)).For(err)
	}
	return err
}

func (s *session) printRecovery(r recovery) {
	const layout = "2006-01-02 15:04 MST"
	period := "since " + r.Since.Format(layout)
	if r.Until != nil {
		period = "from " + r.Since.Format(layout) + " to " + r.Until.Format(layout)
	}
	events := display.Count(r.Created, "event", "events")
	switch {
	case r.Created == 0:
		s.out.Textf("Nothing to recover for %s %s.", r.Endpoint, period)
		if !r.IncludeMissed {
			s.out.Textf("--include-missed adds events that never had a delivery to it.")
		}
	case r.DryRun:
		if r.HasMore {
			events = "more than " + events
		}
		s.out.Textf("Would recover %s for %s %s (dry run).", events, r.Endpoint, period)
	case r.HasMore:
		s.out.Textf("Queued %s for %s, then stopped. It is safe to run this again.", events, r.Endpoint)
	default:
		s.out.Textf("Queued %s for %s %s.", events, r.Endpoint, period)
		s.out.Advice(display.Advise("To watch the backlog drain, run:", s.entrega("status", r.Endpoint)))
	}
}
