package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows has no files of time zones.

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/timestamp"
)

const toTheMinute = "2006-01-02 15:04"

// intervalLayouts has the intervals, each with the way in which its start is printed.
var intervalLayouts = map[string]string{"hour": toTheMinute, "day": time.DateOnly, "month": "2006-01"}

type usageOptions struct {
	period
	month, interval, timeZone cli.Word
}

// usageReport is what -o prints for usage.
type usageReport struct {
	Since time.Time `json:"since"`
	// Until is absent for a period that is still going on.
	Until time.Time `json:"until,omitzero"`
	cli.List[cluster.Usage]
	Total cluster.Usage `json:"total"`
}

type usageCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
	finder  cli.Finder
}

func newUsageCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &usageCommand{conn: conn, streams: streams, clock: clk, finder: cli.Finder{Conn: conn}}
	opts := usageOptions{period: newPeriod(func() time.Time { return clk.Now().UTC() })}
	cmd := &cobra.Command{
		Use:   "usage [NAME]",
		Short: "Count each tenant's events and deliveries",
		Long: `Count the events, deliveries, attempts and bytes of each tenant, or of one
endpoint. The default period is this month so far.

Dates here are in UTC, or in --time-zone. Usage is counted by the hour, so a
time must be on a whole hour of UTC. It is a date with or without a time of day
(2026-07-27, "2026-07-27 14:00"), RFC 3339, or a duration ago (24h, 7d), which
goes back to the start of its interval.`,
		Example: `  # What to bill for July
  kubectl entrega usage --month 2026-07 --time-zone America/Sao_Paulo -o json

  # One customer's last week, day by day
  kubectl entrega usage --tenant acme --since 7d --interval day`,
		Args: cli.Takes(0, 1),
		RunE: c.conn.Online(func(ctx context.Context, args []string) error { return c.usage(ctx, strings.Join(args, ""), opts) }),
	}
	cmd.Flags().Var(&opts.month, "month", "A whole month, such as 2026-07")
	cmd.Flags().Var(&opts.interval, "interval", "A row for each hour, day or month, instead of the sum")
	cmd.Flags().Var(&opts.timeZone, "time-zone", "Where days and months begin, such as Europe/Lisbon (default UTC)")
	c.finder.AddTenantFlag(cmd, "Only this tenant")
	opts.addFlags(cmd)
	cli.CompleteWith(cmd, "interval", "day", "hour", "month")
	return c.finder.TakesEndpoint(cmd)
}

// wholePeriod returns the period that will be counted, and the interval to ask for. Dates are in the zone of now.
func (o usageOptions) wholePeriod(now time.Time) (p period, interval string, err error) {
	p, interval = o.period, cmp.Or(string(o.interval), "hour")
	switch month, err := time.Parse("2006-1", strings.TrimSpace(string(o.month))); {
	case intervalLayouts[interval] == "":
		return p, "", fmt.Errorf("--interval must be hour, day or month, not %q", o.interval)
	case o.month != "" && err != nil:
		return p, "", fmt.Errorf("--month must be written like 2026-07, not %q", o.month)
	case o.month != "" && (!p.since.IsZero() || !p.until.IsZero()):
		return p, "", errors.New("give --month, or --since and --until, not both")
	case o.month != "":
		p.since.Time = timestamp.StartOfDay(month.Year(), month.Month(), 1, now.Location())
		p.until.Time = timestamp.StartOfDay(month.Year(), month.Month()+1, 1, now.Location())
	case p.since.IsZero() && !p.until.IsZero():
		return p, "", errors.New("--until needs --since")
	case p.since.IsZero():
		p.since.Time = startOfInterval(now, "month")
	}
	if p.since.Time, err = usageBound("--since", p.since, interval, now); err != nil {
		return p, "", err
	}
	if p.until.Time, err = usageBound("--until", p.until, interval, now); err != nil {
		return p, "", err
	}
	// Months give the same sum as hours, from fewer rows.
	return p, cmp.Or(string(o.interval), "month"), nil
}

func startOfInterval(at time.Time, interval string) time.Time {
	switch interval {
	case "month":
		return timestamp.StartOfDay(at.Year(), at.Month(), 1, at.Location())
	case "day":
		return timestamp.StartOfDay(at.Year(), at.Month(), at.Day(), at.Location())
	default:
		return at.Truncate(time.Hour)
	}
}

// usageBound takes a duration ago back to the start of its interval. It moves no time that was written out, since
// the period would then count what belongs to the one beside it.
func usageBound(name string, flag timeFlag, interval string, now time.Time) (at time.Time, err error) {
	at = flag.Time
	if flag.text != "" {
		// The flag may have been read before the zone was.
		at, err = parseTime(flag.text, now)
	}
	if err != nil || at.IsZero() {
		return at, err
	}
	at = at.In(now.Location())
	if flag.relative {
		at = startOfInterval(at, interval)
	}
	if hour := at.Truncate(time.Hour); !hour.Equal(at) {
		return at, fmt.Errorf("%s must be on a whole hour in UTC, such as %s, because usage is counted by the hour", name, hour.UTC().Format(time.RFC3339))
	}
	return at, nil
}

// usageZone returns the zone that --time-zone names, if usage can be counted in it.
func usageZone(name cli.Word, now time.Time) (*time.Location, error) {
	zone, known := timestamp.Zone(cmp.Or(string(name), "UTC"))
	if !known {
		return nil, fmt.Errorf("--time-zone must be %s, not %q", timestamp.ZoneForms, name)
	}
	if now.Truncate(time.Hour).In(zone).Minute() != 0 {
		return nil, fmt.Errorf("--time-zone must be a whole number of hours from UTC, because usage is counted by the hour; %s is at %s", zone, now.In(zone).Format("-07:00"))
	}
	return zone, nil
}

func (c *usageCommand) usage(ctx context.Context, endpoint string, opts usageOptions) error {
	zone, err := usageZone(opts.timeZone, c.clock.Now())
	if err != nil {
		return err
	}
	p, interval, err := opts.wholePeriod(c.clock.Now().In(zone))
	if err != nil {
		return err
	}
	filter, err := p.filter(ctx, &c.finder, endpoint)
	if err != nil {
		return err
	}
	rows, err := c.conn.Client.REST().Usage(ctx, filter, interval, zone)
	if err != nil {
		return err
	}
	report, byTenant := usageReport{Since: filter.Since, Until: filter.Until}, map[string]cluster.Usage{}
	for _, row := range rows {
		report.Total = addUsage("", report.Total, row)
		byTenant[row.Tenant] = addUsage(row.Tenant, byTenant[row.Tenant], row)
	}
	if opts.interval == "" {
		rows = slices.SortedFunc(maps.Values(byTenant), func(a, b cluster.Usage) int { return cmp.Compare(a.Tenant, b.Tenant) })
	}
	report.List = cli.ListOf(rows)
	return c.streams.Show(report, func() { c.printUsage(report, string(opts.interval), zone) })
}

func addUsage(tenant string, a, b cluster.Usage) cluster.Usage {
	return cluster.Usage{
		Tenant: tenant, Events: a.Events + b.Events, Deliveries: a.Deliveries + b.Deliveries, Succeeded: a.Succeeded + b.Succeeded,
		Failed: a.Failed + b.Failed, Attempts: a.Attempts + b.Attempts, Bytes: a.Bytes + b.Bytes,
	}
}

func (c *usageCommand) printUsage(report usageReport, interval string, zone *time.Location) {
	span := "since " + report.Since.Format(toTheMinute) + " " + zone.String()
	if !report.Until.IsZero() {
		span = "from " + report.Since.Format(toTheMinute) + " to " + report.Until.Format(toTheMinute) + " " + zone.String()
	}
	if len(report.Items) == 0 {
		c.streams.Log.Textf("No usage in %s %s.", c.conn.Where(), span)
		return
	}
	c.streams.Log.Textf("Usage %s:", span)
	rows := [][]string{{strings.ToUpper(interval), "TENANT", "EVENTS", "DELIVERIES", "SUCCEEDED", "FAILED", "ATTEMPTS", "BYTES"}}
	add := func(start, tenant string, u cluster.Usage) {
		rows = append(rows, []string{
			start, tenant, display.Number(u.Events), display.Number(u.Deliveries), display.Number(u.Succeeded),
			display.Number(u.Failed), display.Number(u.Attempts), display.Bytes(u.Bytes),
		})
	}
	for _, u := range report.Items {
		add(u.Start.In(zone).Format(intervalLayouts[interval]), cmp.Or(u.Tenant, "-"), u)
	}
	if len(report.Items) > 1 {
		add("", "(total)", report.Total)
	}
	c.streams.Out.Table(display.Layout{Clip: []string{"TENANT"}, Drop: []string{"ATTEMPTS", "BYTES", "SUCCEEDED"}, HideFirst: interval == ""}, rows)
}
