// Package endpoints has the commands that show and change the state of an endpoint: status, test, reactivate and rotate-secret.
package endpoints

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// Commands returns the package's commands.
func Commands(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) []*cobra.Command {
	operator := &operatorRequest{conn: conn, streams: streams, clock: clk}
	return []*cobra.Command{
		newStatusCommand(conn, streams, clk), newTestCommand(conn, streams), newVerifyCommand(conn, streams), operator.reactivateCommand(), operator.rotateCommand(),
	}
}

type statusCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
	finder  cli.Finder
	// limit is 0 to list every endpoint.
	limit int
}

// defaultRows bounds the table, since each of its rows takes a request.
const defaultRows = 200

func newStatusCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &statusCommand{conn: conn, streams: streams, clock: clk, finder: cli.Finder{Conn: conn}}
	var selector string
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show endpoints' health, and what to do about it",
		Long: `Show the health of every endpoint, those in trouble first. With a name, show
one endpoint's backlog, what it has missed, its success rate and latency over
the last day, its failures by cause, and the next step to take.`,
		Example: `  # Every endpoint in the cluster
  kubectl entrega status -A

  # Why is this one failing?
  kubectl entrega status crm`,
		Args: cli.Takes(0, 1),
		RunE: c.finder.OnEndpoint(func(ctx context.Context, name string) error {
			if !cmd.Flags().Changed("limit") && c.streams.Format == "" {
				c.limit = defaultRows
			}
			switch {
			case c.limit < 0:
				return errors.New("--limit must be 0, for no limit, or more")
			case name == "":
				return c.statusOfAll(ctx, selector)
			case selector != "":
				return errors.New("give a name or --selector, not both")
			default:
				return c.statusOfOne(ctx, name)
			}
		}),
	}
	c.conn.AddAllNamespacesFlag(cmd)
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Show only endpoints with these labels")
	c.finder.AddTenantFlag(cmd, "Show only this tenant's endpoints")
	cmd.Flags().IntVar(&c.limit, "limit", 0, fmt.Sprintf("The most endpoints to list; 0 is no limit (default %d, or all with -o)", defaultRows))
	return c.finder.TakesEndpoint(cmd)
}

// statusOfOne shows what the endpoint itself says even if its history cannot be read, since
// people need it most during an outage.
func (c *statusCommand) statusOfOne(ctx context.Context, name string) error {
	obj, err := c.conn.Client.Endpoint(ctx, name)
	if err != nil {
		return err
	}
	report, err := c.conn.Client.History().Report(ctx, name)
	h := assess(obj, report, err)
	return cmp.Or(c.streams.Show(h, func() { c.printHealth(h) }), err)
}

func (c *statusCommand) statusOfAll(ctx context.Context, selector string) error {
	endpoints, err := c.conn.Client.EndpointsWith(ctx, selector, cluster.Tenant, string(c.finder.Tenant))
	if err != nil {
		return err
	}
	if c.limit > 0 && len(endpoints) > c.limit {
		// The resources alone say which are in trouble.
		slices.SortStableFunc(endpoints, func(a, b entregav1.WebhookEndpoint) int { return compareStates(stateOf(&a, false), stateOf(&b, false)) })
		defer c.printLeftOut(endpoints[c.limit:])
		endpoints = endpoints[:c.limit]
	}
	all := make([]health, len(endpoints))
	err = cli.InParallel(ctx, len(endpoints), func(ctx context.Context, i int) error {
		obj := &endpoints[i]
		report, err := c.conn.Client.In(obj.Namespace).History().Report(ctx, obj.Name)
		all[i] = assess(obj, report, err)
		// The endpoint may have been deleted since the list, or be in a namespace that Entrega does not serve.
		if cluster.Missing(err) || c.conn.AllNamespaces && cluster.OutOfReach(err) {
			return nil
		}
		return err
	})
	slices.SortStableFunc(all, func(a, b health) int { return compareStates(a.State, b.State) })
	return cmp.Or(c.streams.Show(cli.ListOf(all), func() { c.printOverview(all) }), err)
}

func compareStates(a, b state) int {
	return cmp.Compare(slices.Index(worstFirst, a), slices.Index(worstFirst, b))
}

// printLeftOut counts the endpoints past the limit, and those of them that need attention.
func (c *statusCommand) printLeftOut(rest []entregav1.WebhookEndpoint) {
	troubled := 0
	for i := range rest {
		if compareStates(stateOf(&rest[i], false), stateUnknown) <= 0 || len(rest[i].Status.Warnings) > 0 {
			troubled++
		}
	}
	c.streams.Log.Textf("Left out %s, %s in trouble or with warnings; --limit 0 lists all.",
		display.Count(len(rest), "endpoint", "endpoints"), display.Number(troubled))
}

// shownCauses keeps one endpoint's status on one screen. -o has them all.
const shownCauses = 4

func (c *statusCommand) printOverview(all []health) {
	if len(all) == 0 {
		c.streams.Log.Textf("No endpoints found in %s.", c.conn.Where())
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "STATE", "BACKLOG", "SUCCESS", "LAST 24 HOURS"}}
	for _, h := range all {
		backlog, success, chart := "?", "?", ""
		if report := h.Report; report != nil {
			backlog, success, chart = display.Number(report.Backlog), "-", successChart(report.Hours, 2)
			if report.OldestPendingAt != nil {
				backlog += " (" + display.Age(c.clock, report.OldestPendingAt.Time) + ")"
			}
			if day := tallyOf(report.Hours); day.total > 0 {
				success = display.Percent(day.succeeded, day.total)
			}
		}
		rows = append(rows, []string{h.Namespace, h.Name, string(h.State), backlog, success, chart})
	}
	display.AddColumn(rows, "MISSED", func(i int) string { return missedCell(all[i].Report) })
	display.AddColumn(rows, "TENANT", func(i int) string { return all[i].Tenant })
	display.AddColumn(rows, "DISPLAY NAME", func(i int) string { return all[i].DisplayName })
	layout := display.Layout{Clip: []string{"TENANT", "DISPLAY NAME"}, HideFirst: !c.conn.AllNamespaces}
	if slices.ContainsFunc(layout.Clip, func(title string) bool { return slices.Contains(rows[0], title) }) {
		layout.Drop = []string{"LAST 24 HOURS"}
	}
	c.streams.Out.Table(layout, rows)
	for _, h := range all {
		if count := len(h.Status.Warnings); count > 0 {
			c.streams.Log.Textf("%s/%s has %s, which its status shows.", h.Namespace, h.Name, display.Count(count, "warning", "warnings"))
		}
	}

	if worst := all[0]; !slices.Contains([]state{stateHealthy, statePaused, stateSuspended, stateUnconfirmed}, worst.State) {
		command := c.conn.Entrega("status", worst.Name)
		if c.conn.AllNamespaces {
			command = append(command, "-n", worst.Namespace)
		}
		c.streams.Log.Line("")
		c.streams.Log.Advice(display.Advise("For the cause and the next step, run:", command))
	}
}

func (c *statusCommand) printHealth(h health) {
	c.streams.Out.Field("Endpoint", h.Namespace+"/"+h.Name)
	for _, field := range [][2]string{{"Name", h.DisplayName}, {"ID", h.Status.ID}, {"External", h.ExternalID}, {"Host", h.Status.Host}, {"Tenant", h.Tenant}, {"Key", h.Status.PublicKey}} {
		if field[1] != "" {
			c.streams.Out.Field(field[0], field[1])
		}
	}
	c.streams.Out.Field("State", c.describeState(h))
	c.printFaults(h)
	if h.Report != nil {
		c.printDay(h.Report)
		c.printFailures(h.Report.Failures)
	} else if last := h.Status.LastFailure; last != nil {
		c.streams.Out.Field("Failed", display.Age(c.clock, last.At.Time)+" ago: "+cmp.Or(last.Error, fmt.Sprint("HTTP ", last.ResponseStatus)))
	}
	if advice := c.nextStep(h); advice.Text != "" {
		c.streams.Out.Line("")
		c.streams.Out.Advice(advice)
	}
}

func (c *statusCommand) printFaults(h health) {
	if since := h.Status.FailingSince; since != nil {
		c.streams.Out.Field("Failing", "since "+display.Age(c.clock, since.Time)+" ago")
	}
	if since := h.Status.SlowedSince; since != nil {
		c.streams.Out.Field("Slowed", "since "+display.Age(c.clock, since.Time)+" ago; "+c.describeNextAttempt(h))
	}
	if failure := h.Status.ExpressionFailure; failure != nil {
		c.streams.Out.Field("Not sent", "since "+display.Age(c.clock, failure.Since.Time)+" ago: "+failure.Error)
	}
	for _, warning := range h.Status.Warnings {
		c.streams.Out.Field("Warning", warning)
	}
}

func (c *statusCommand) describeNextAttempt(h health) string {
	switch next := h.Status.NextAttemptAt; {
	case next == nil || h.State == stateSuspended:
		return "no attempt is made for now"
	case next.After(c.clock.Now()):
		return "the next attempt is in " + display.Span(next.Sub(c.clock.Now()))
	default:
		return "the next attempt is as soon as a delivery is due"
	}
}

func (c *statusCommand) describeState(h health) string {
	text := string(h.State)
	run := display.Count(h.Status.FailureCount, "failed attempt", "failed attempts in a row")
	if h.Status.DisabledAt != nil {
		text += " " + display.Age(c.clock, h.Status.DisabledAt.Time) + " ago"
	}
	switch {
	case h.Status.DisabledReason == entregav1.DisabledManual:
		return text + ", by hand"
	case h.Status.DisabledReason == entregav1.DisabledGone:
		return text + ", because the receiver answered 410 Gone"
	case h.Status.FailureCount > 0:
		return text + ", after " + run
	default:
		return text
	}
}

func (c *statusCommand) printDay(report *historyv1.EndpointReportStatus) {
	backlog := "none"
	if report.OldestPendingAt != nil {
		backlog = display.Count(report.Backlog, "delivery", "deliveries") + ", the oldest from " + display.Age(c.clock, report.OldestPendingAt.Time) + " ago"
	}
	c.streams.Out.Field("Backlog", backlog)
	c.printMissed(report.Missed)
	day := tallyOf(report.Hours)
	if day.total == 0 {
		return
	}

	of := display.Count(day.total, "delivery", "deliveries")
	if day.sampled {
		of = "a sample of " + display.Number(day.total)
	}
	latencies := make([]float64, len(report.Hours))
	var latest, peak int64
	for i, hour := range report.Hours {
		latencies[i] = display.NoValue
		if hour.Succeeded+hour.Failed > 0 {
			latest, peak = hour.MedianLatencyMs, max(peak, hour.MedianLatencyMs)
			latencies[i] = float64(latest)
		}
	}
	c.streams.Out.Line("")
	c.streams.Out.Hanging("Success   "+successChart(report.Hours, 1)+"  ", display.Percent(day.succeeded, day.total)+" of "+of)
	c.streams.Out.Hanging("Latency   "+display.Chart(latencies, float64(peak))+"  ",
		"median "+display.Latency(latest)+", worst hour "+display.Latency(peak))
	c.streams.Out.Line("          24h ago" + strings.Repeat(" ", 14) + "now")
}

func successChart(hours []historyv1.ReportHour, hoursPerBar int) string {
	var rates []float64
	for span := range slices.Chunk(hours, hoursPerBar) {
		rate := float64(display.NoValue)
		if t := tallyOf(span); t.total > 0 {
			rate = float64(t.succeeded) / float64(t.total)
		}
		rates = append(rates, rate)
	}
	return display.Chart(rates, 1)
}

func (c *statusCommand) printFailures(groups []historyv1.FailureGroup) {
	if len(groups) == 0 {
		return
	}
	widths := []int{12, 8, 10, 30}
	c.streams.Out.Line("")
	c.streams.Out.Row(widths, "CAUSE", "FAILURES", "LAST", "DELIVERY")
	for _, group := range groups[:min(len(groups), shownCauses)] {
		c.streams.Out.Row(widths, group.Cause, display.Number(group.Count), display.Age(c.clock, group.LastAt.Time)+" ago", group.LastDelivery)
		c.streams.Out.Excerpt("  ", group.Example)
	}
	if rest := len(groups) - shownCauses; rest > 0 {
		c.streams.Out.Textf("-o yaml shows %s.", display.Count(rest, "more cause", "more causes"))
	}
}
