package store

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// maxTextSearches is how many may use a processor at once. One namespace's take turns at one of them.
	maxTextSearches = 2
	// textSearchBytes is how much of the payloads a search reads in one turn.
	textSearchBytes = 1 << 20
)

// eventSource finds the events of one namespace that match a query, through the indexes of all of its filters.
type eventSource struct {
	*entryReader

	query     *EventQuery
	namespace string
	// text is nil unless the query has one.
	text *rawjson.Finder
	// unsearched match all but the text, and come before beyond.
	unsearched []schema.Entry
	beyond     schema.Span
}

// newEventSource returns nil if nothing can match.
func (s *search) newEventSource(n *schema.Namespace, q *EventQuery, order schema.Order) (*eventSource, error) {
	tenant, possible := tenantOf(q.Scope.Tenant, q.Tenant)
	if !possible || !storable(q.Field, tenant) {
		return nil, nil
	}
	f := schema.EntryFilter{Tenant: tenant, Field: q.Field, EventsOnly: true, MayHaveTag: q.Tag}
	var terms []schema.Term
	if q.Tag != "" {
		terms = append(terms, schema.TagTerm(n.Number, q.Tag))
	}
	if q.EndpointID == "" {
		terms = append(terms, schema.Numbered(schema.TenantTerm(tenant)))
	} else {
		rows, err := s.endpointsNamed(n.Name, q.EndpointID, "")
		if err != nil || len(rows) == 0 || tenant != "" && rows[0].Tenant != tenant {
			return nil, err
		}
		f.Tenant, f.MayGoTo, terms = rows[0].Tenant, rows[0].Number, append(terms, schema.Numbered(rows[0].Number))
	}
	if q.Field != "" {
		terms = append(terms, schema.Numbered(schema.FieldTerm(q.Field)))
	}
	source := &eventSource{entryReader: s.newEntryReader(n, f, order, terms...), query: q, namespace: n.Name}
	if q.Text != "" {
		source.text = rawjson.NewFinder(q.Text)
	}
	return source, nil
}

// nextEvents returns some of the first events of a span, perhaps none, and what is left of that.
func (s *eventSource) nextEvents(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	if s.text == nil {
		return s.nextCandidates(sp, rows)
	}
	if len(s.unsearched) == 0 {
		if s.unsearched, s.beyond, err = s.nextCandidates(sp, rows); err != nil {
			return nil, sp, err
		}
	}
	if events, err = s.searchSome(); len(s.unsearched) > 0 {
		return events, s.order.From(sp, schema.At(s.unsearched[0].Position)), err
	}
	return events, s.beyond, err
}

// nextCandidates applies every filter but the text.
func (s *eventSource) nextCandidates(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	q := s.query
	switch {
	case q.IdempotencyKey != "":
		events, rest, err = s.nextKeyed(sp, rows)
	case q.EndpointID != "":
		events, rest, err = s.nextOfEndpoint(sp, rows)
	default:
		events, rest, err = s.next(sp, rows)
	}
	events = slices.DeleteFunc(events, func(e schema.Entry) bool {
		return !sp.Holds(e.Position) || hidden(q.Scope, &e) || q.FieldPattern != "" && !q.FieldPattern.Matches(e.Field) ||
			q.Tag != "" && !slices.Contains(e.Tags, q.Tag) || q.IdempotencyKey != "" && e.Key != q.IdempotencyKey
	})
	if q.EndpointID != "" && err == nil {
		events, err = s.keepDelivered(events)
	}
	return events, rest, err
}

// entriesAt reads events that may have reached the query's endpoint only through a copy.
func (s *eventSource) entriesAt(positions []int64, into *[]schema.Entry) error {
	f := s.filter
	f.MayGoTo = 0
	return s.run(s.sql.EntriesAt(positions, f, s.order, into))
}

func (s *eventSource) nextKeyed(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	var positions []int64
	if err := s.run(s.sql.KeyedEvents(s.namespace, s.filter.Tenant, s.query.IdempotencyKey, sp, s.order, rows, &positions)); err != nil {
		return nil, sp, err
	}
	if rest = s.order.Past(sp, sp); len(positions) == rows {
		rest = s.order.Past(sp, schema.At(positions[rows-1]))
	}
	err = s.entriesAt(positions, &events)
	return events, rest, err
}

// nextOfEndpoint adds to the events that were published to the endpoint those that it had missed, and got by recovery.
func (s *eventSource) nextOfEndpoint(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	var missed []int64
	if err := s.run(s.sql.MissedEvents(s.filter.MayGoTo, sp, s.order, rows, &missed)); err != nil {
		return nil, sp, err
	}
	part := sp
	if len(missed) == rows {
		part = s.order.Through(sp, schema.At(missed[rows-1]))
	}
	events, left, err := s.next(part, rows)
	if err != nil {
		return nil, sp, err
	}
	rest = s.order.From(sp, left)
	if missed = slices.DeleteFunc(missed, rest.Holds); len(missed) > 0 {
		err = s.entriesAt(missed, &events)
		sortEntries(events)
		if events = slices.CompactFunc(events, func(a, b schema.Entry) bool { return a.Position == b.Position }); s.order == schema.NewestFirst {
			slices.Reverse(events)
		}
	}
	return events, rest, err
}

// keepDelivered keeps the events that have a delivery to the query's endpoint. One that a postponed filter has dropped does not count.
func (s *eventSource) keepDelivered(events []schema.Entry) ([]schema.Entry, error) {
	endpoint, delivered := s.filter.MayGoTo, make(map[int64]bool, len(events))
	var doubtful []int64
	for i := range events {
		e := &events[i]
		for target := range e.Targets() {
			if target.Endpoint == endpoint {
				delivered[e.Position] = !target.FilterPending
				break
			}
		}
		if !delivered[e.Position] {
			doubtful = append(doubtful, e.Position)
		}
	}
	found, err := s.readEvents(s.ctx, s.search, doubtful, func(_ int64, t schema.Target) bool { return t.Endpoint == endpoint })
	for _, e := range found {
		delivered[e.event.Position] = len(e.deliveries) > 0
	}
	return slices.DeleteFunc(events, func(e schema.Entry) bool { return !delivered[e.Position] }), err
}

// searchSome takes the first of the unsearched events, and returns those whose payload holds the text.
func (s *eventSource) searchSome() ([]schema.Entry, error) {
	var positions []int64
	for bytes := 0; len(positions) < len(s.unsearched) && bytes < textSearchBytes; {
		e := &s.unsearched[len(positions)]
		positions, bytes = append(positions, e.Position), bytes+e.Size
	}
	if len(positions) == 0 {
		return nil, nil
	}
	if !s.textSearches.Acquire(s.ctx, s.owner, 1, connectionTimeout) {
		return nil, webhook.Errorf(webhook.Unavailable, "too many searches of payloads at once; make one at a time")
	}
	defer s.textSearches.Release(s.owner, 1)
	defer s.text.Release()
	holds := map[int64]bool{}
	err := s.run(s.sql.EachPayload(positions, func(position int64, payload []byte) { holds[position] = s.text.In(payload) }))
	searched := s.unsearched[:len(positions)]
	s.unsearched = s.unsearched[len(positions):]
	return slices.DeleteFunc(searched, func(e schema.Entry) bool { return !holds[e.Position] }), err
}
