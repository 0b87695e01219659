package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// shownOutcomes bounds an event's lines of each kind, and maxOutcomes what is read for it.
const shownOutcomes, maxOutcomes = 5, 1000

type searchCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	finder  cli.Finder
	period
	tag, idempotencyKey, field, endpoint cli.Word
	limit                                int
}

// foundEvent is what -o prints for each event.
type foundEvent struct {
	cluster.Event
	Deliveries []cluster.Outcome `json:"deliveries"`
	// NotSent has the tenant's endpoints that have no delivery.
	NotSent []cluster.Routing `json:"notSent"`
	// HasMore is true if the two lists are incomplete.
	HasMore bool `json:"hasMore,omitempty"`
}

var reasons = map[string]string{
	"created_later":    "the endpoint was created later",
	"not_subscribed":   "it does not subscribe to this event",
	"filtered":         "its filter rejects the payload",
	"internal":         "the event's type is internal",
	"settings_changed": "its settings were different then",
	"unknown":          "the reason is not on record",
}

func newSearchCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &searchCommand{conn: conn, streams: streams, finder: cli.Finder{Conn: conn}, period: newPeriod(clk.Now)}
	cmd := &cobra.Command{
		Use:   "search [TEXT]",
		Short: "Find events, and see where each was sent or why not",
		Long: `Find events, newest first, and show what became of each at its tenant's
endpoints. TEXT is an event's id, a tag, an event's name, a pattern such as
order.*, or part of a payload. Looking in payloads reads every event in the
period, so prefer --tag, which has an index.

` + timeHelp,
		Example: `  # Did order 81723 go out?
  kubectl entrega search --tag order:81723
  kubectl entrega search 81723 --tenant acme --since 7d`,
		Args: cli.Takes(0, 1),
		RunE: c.conn.Online(func(ctx context.Context, args []string) error { return c.search(ctx, strings.Join(args, "")) }),
	}
	flags := cmd.Flags()
	flags.Var(&c.tag, "tag", "Only events with this tag")
	flags.Var(&c.idempotencyKey, "idempotency-key", "Only events published with this key")
	flags.Var(&c.field, "field", "Only events of this name")
	flags.Var(&c.endpoint, "endpoint", "Only events with a delivery to this endpoint")
	flags.IntVar(&c.limit, "limit", 20, "The most events to show; 0 is no limit")
	c.finder.AddTenantFlag(cmd, "Only this tenant's events")
	c.addFlags(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("endpoint", c.conn.CompleteEach(c.conn.EndpointNames)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("field", c.conn.CompleteEach(c.conn.EventNames)))
	return cmd
}

func (c *searchCommand) search(ctx context.Context, text string) error {
	if c.limit < 0 {
		return errNegativeLimit
	}
	filter, err := c.filter(ctx, &c.finder, string(c.endpoint))
	if err != nil {
		return err
	}
	events, more := make([]cluster.Event, 1), false
	if id, ok := cli.AsID("evt_", text); ok {
		events[0], err = c.conn.Client.REST().Event(ctx, id)
	} else {
		events, more, err = findEvents(ctx, c.conn.Client.REST(), cluster.EventQuery{
			Filter: filter, Text: text, Tag: string(c.tag), IdempotencyKey: string(c.idempotencyKey), Field: string(c.field),
			WithoutPayloads: c.streams.Format == "",
		}, c.limit)
	}
	if err != nil {
		return err
	}
	found := make([]foundEvent, len(events))
	err = cli.InParallel(ctx, len(events), func(ctx context.Context, i int) (err error) {
		found[i], err = c.traceEvent(ctx, events[i], cluster.Filter{EndpointID: filter.EndpointID})
		return err
	})
	if err != nil {
		return err
	}
	if c.streams.Format != "" {
		return c.streams.Out.Encode(c.streams.Format, page[foundEvent]{cli.ListOf(found), more})
	}
	if len(found) == 0 {
		c.streams.Log.Textf("No events found in %s.", c.conn.Where())
		if text != "" {
			c.streams.Log.Textf("A tag or an event's name must be whole, and only --idempotency-key finds a key.")
		}
	}
	err = c.printEvents(ctx, found)
	noteLimit(c.streams.Log, more)
	return err
}

// traceEvent finds where an event was sent, and why not elsewhere. Both lists are empty if it has just been erased.
func (c *searchCommand) traceEvent(ctx context.Context, event cluster.Event, filter cluster.Filter) (foundEvent, error) {
	deliveries, moreDeliveries, err := c.conn.Client.REST().Outcomes(ctx, event.ID, filter, maxOutcomes)
	found := foundEvent{Event: event, Deliveries: append([]cluster.Outcome{}, deliveries...), NotSent: []cluster.Routing{}, HasMore: moreDeliveries}
	if err != nil || filter.EndpointID != "" && len(deliveries) > 0 {
		return found, err
	}
	routings, more, err := c.conn.Client.REST().Routings(ctx, event.ID, filter, maxOutcomes)
	found.NotSent = append(found.NotSent, slices.DeleteFunc(routings, func(r cluster.Routing) bool { return r.Reason == "" })...)
	found.HasMore = found.HasMore || more
	if cluster.Missing(err) {
		return found, nil
	}
	return found, err
}

func (c *searchCommand) printEvents(ctx context.Context, found []foundEvent) error {
	var ids []string
	for i := range found {
		e := &found[i]
		// What went wrong comes first, since only some are shown.
		slices.SortStableFunc(e.Deliveries, func(a, b cluster.Outcome) int { return cmp.Compare(a.Status, b.Status) })
		for _, d := range e.Deliveries[:min(len(e.Deliveries), shownOutcomes)] {
			ids = append(ids, d.EndpointID)
		}
		for _, r := range e.NotSent[:min(len(e.NotSent), shownOutcomes)] {
			ids = append(ids, r.EndpointID)
		}
	}
	labels, err := endpointLabels(ctx, c.conn.Client.REST(), ids)
	if err != nil {
		return err
	}
	for i := range found {
		if i > 0 {
			c.streams.Out.Line("")
		}
		c.printEvent(&found[i], labels)
	}
	return nil
}

func (c *searchCommand) printEvent(e *foundEvent, labels map[string]string) {
	c.streams.Out.Hanging(e.ID+"  "+e.CreatedAt.Local().Format(time.DateTime)+"  ", e.Field)
	var about []string
	if e.Tenant != "" {
		about = append(about, "tenant "+e.Tenant)
	}
	if len(e.Tags) > 0 {
		about = append(about, "tags "+strings.Join(e.Tags, ", "))
	}
	if len(about) > 0 {
		c.streams.Out.Hanging("  ", strings.Join(about, "; "))
	}
	for _, d := range e.Deliveries[:min(len(e.Deliveries), shownOutcomes)] {
		mark := map[string]string{"succeeded": "✓", "failed": "✗", "pending": "…"}[d.Status]
		c.streams.Out.Hanging("  "+mark+" "+d.ID+"  ", labels[d.EndpointID]+": "+describeOutcome(d))
	}
	for _, r := range e.NotSent[:min(len(e.NotSent), shownOutcomes)] {
		c.streams.Out.Hanging("  - ", "not sent to "+labels[r.EndpointID]+": "+cmp.Or(reasons[r.Reason], r.Reason))
	}
	if rest := max(len(e.Deliveries)-shownOutcomes, 0) + max(len(e.NotSent)-shownOutcomes, 0); rest > 0 {
		c.streams.Out.Hanging("  ", "-o yaml shows "+display.Number(rest)+" more.")
	} else if len(e.Deliveries)+len(e.NotSent) == 0 {
		c.streams.Out.Hanging("  - ", "not sent: no endpoint has the same tenant as the event")
	}
}

func describeOutcome(d cluster.Outcome) string {
	text := d.Error
	if text == "" && d.ResponseStatus != 0 {
		text = fmt.Sprint("HTTP ", d.ResponseStatus)
	}
	switch {
	case d.Status != "pending":
		return cmp.Or(text, d.Status)
	case text == "":
		return "waiting"
	default:
		return "waiting, after " + text
	}
}
