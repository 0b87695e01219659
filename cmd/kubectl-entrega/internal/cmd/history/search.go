package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

const (
	// shownOutcomes bounds an event's lines of each kind, and maxOutcomes what is read for it.
	shownOutcomes, maxOutcomes = 5, 1000
)

type searchOptions struct {
	period
	tag, idempotencyKey, field, endpoint word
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
	"created_later":  "the endpoint was created later",
	"not_subscribed": "it does not subscribe to this event",
	"filtered":       "its filter rejects the payload",
	"internal":       "the event's type is internal",
}

func newSearchCommand(s *session) *cobra.Command {
	var opts searchOptions
	cmd := &cobra.Command{
		Use:   "search [TEXT]",
		Short: "Find events, and see where each was sent or why not",
		Long: `Find events, newest first, and show what became of each at its tenant's
endpoints. TEXT is an event's id, or is looked for in payloads. That reads
every event in the period, so prefer --tag, which has an index.

` + timeHelp,
		Example: `  # Did order 81723 go out?
  kubectl entrega search --tag order:81723
  kubectl entrega search 81723 --tenant acme --since 7d`,
		Args: takes(0, 1),
		RunE: s.online(func(ctx context.Context, args []string) error { return s.search(ctx, strings.Join(args, ""), opts) }),
	}
	flags := cmd.Flags()
	flags.Var(&opts.tag, "tag", "Only events with this tag")
	flags.Var(&opts.idempotencyKey, "idempotency-key", "Only events published with this key")
	flags.Var(&opts.field, "field", "Only events of this name")
	flags.Var(&opts.endpoint, "endpoint", "Only events with a delivery to this endpoint")
	flags.IntVar(&opts.limit, "limit", 20, "The most events to show; 0 is no limit")
	s.addTenantFlag(cmd, "Only this tenant's events")
	opts.addFlags(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("endpoint", s.completeEach(s.endpointNames)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("field", s.completeEach(s.eventNames)))
	return cmd
}

func (s *session) search(ctx context.Context, text string, opts searchOptions) error {
	if opts.limit < 0 {
		return errNegativeLimit
	}
	filter, err := s.filter(ctx, opts.period, string(opts.endpoint))
	if err != nil {
		return err
	}
	events, more := make([]cluster.Event, 1), false
	if id, ok := asID("evt_", text); ok {
		events[0], err = s.client.Event(ctx, id)
	} else {
		events, more, err = s.client.Events(ctx, cluster.EventQuery{
			Filter: filter, Text: text, Tag: string(opts.tag), IdempotencyKey: string(opts.idempotencyKey), Field: string(opts.field),
			WithoutPayloads: s.format == "",
		}, opts.limit)
	}
	if err != nil {
		return err
	}
	found := make([]foundEvent, len(events))
	err = inParallel(ctx, len(events), func(ctx context.Context, i int) (err error) {
		found[i], err = s.traceEvent(ctx, events[i], cluster.Filter{EndpointID: filter.EndpointID})
		return err
	})
	if err != nil {
		return err
	}
	if s.format != "" {
		return s.out.Encode(s.format, page[foundEvent]{listOf(found), more})
	}
	if len(found) == 0 {
		s.log.Textf("No events found in %s.", s.where())
		if text != "" {
			s.log.Textf("TEXT is looked for in payloads only; --tag and --idempotency-key find those.")
		}
	}
	err = s.printEvents(ctx, found)
	s.noteLimit(more)
	return err
}

// traceEvent finds nothing for an event that has been erased in the meantime.
func (s *session) traceEvent(ctx context.Context, event cluster.Event, filter cluster.Filter) (foundEvent, error) {
	deliveries, moreDeliveries, err := s.client.Outcomes(ctx, event.ID, filter, maxOutcomes)
	found := foundEvent{Event: event, Deliveries: append([]cluster.Outcome{}, deliveries...), NotSent: []cluster.Routing{}, HasMore: moreDeliveries}
	if err != nil || filter.EndpointID != "" && len(deliveries) > 0 {
		return found, err
	}
	routings, more, err := s.client.Routings(ctx, event.ID, filter, maxOutcomes)
	found.NotSent = append(found.NotSent, slices.DeleteFunc(routings, func(r cluster.Routing) bool { return r.Reason == "" })...)
	if found.HasMore = found.HasMore || more; cluster.Missing(err) {
		return found, nil
	}
	return found, err
}

func (s *session) noteLimit(more bool) {
	if more {
		s.log.Textf("There may be older ones. Raise --limit, or narrow the period.")
	}
}

func (s *session) printEvents(ctx context.Context, found []foundEvent) error {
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
	labels, err := s.endpointLabels(ctx, ids)
	if err != nil {
		return err
	}
	for i := range found {
		if i > 0 {
			s.out.Line("")
		}
		s.printEvent(&found[i], labels)
	}
	return nil
}

func (s *session) printEvent(e *foundEvent, labels map[string]string) {
	s.out.Hanging(e.ID+"  "+e.CreatedAt.Local().Format(time.DateTime)+"  ", e.Field)
	var about []string
	if e.Tenant != "" {
		about = append(about, "tenant "+e.Tenant)
	}
	if len(e.Tags) > 0 {
		about = append(about, "tags "+strings.Join(e.Tags, ", "))
	}
	if len(about) > 0 {
		s.out.Hanging("  ", strings.Join(about, "; "))
	}
	for _, d := range e.Deliveries[:min(len(e.Deliveries), shownOutcomes)] {
		mark := map[string]string{"succeeded": "✓", "failed": "✗", "pending": "…"}[d.Status]
		s.out.Hanging("  "+mark+" "+d.ID+"  ", labels[d.EndpointID]+": "+describeOutcome(d))
	}
	for _, r := range e.NotSent[:min(len(e.NotSent), shownOutcomes)] {
		s.out.Hanging("  - ", "not sent to "+labels[r.EndpointID]+": "+cmp.Or(reasons[r.Reason], r.Reason))
	}
	if rest := max(len(e.Deliveries)-shownOutcomes, 0) + max(len(e.NotSent)-shownOutcomes, 0); rest > 0 {
		s.out.Hanging("  ", "-o yaml shows "+display.Number(int64(rest))+" more.")
	} else if len(e.Deliveries)+len(e.NotSent) == 0 {
		s.out.Hanging("  - ", "not sent: no endpoint has the same tenant as the event")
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
