package history

import (
	"cmp"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// maxTextSearches is how many may run at once. One namespace's take turns at one of the places.
	maxTextSearches = 2
	// textSearchBytes is how much of the large payloads a search reads in one turn.
	textSearchBytes = 1 << 20
	// sievedReadsPerTurn bounds a turn over small payloads, which then takes some tens of milliseconds at most.
	sievedReadsPerTurn = 8
)

// eventSource finds the events of one namespace that match a query, through the indexes of all of its filters.
type eventSource struct {
	search       *reader.Search
	entries      *reader.EntryReader
	filter       schema.EntryFilter
	order        schema.Order
	textSearches *fair.Pool

	query     *EventQuery
	namespace string
	// text is nil unless the query has one.
	text *rawjson.Finder
	// unsearched has the events that match every filter but the text. beyond is the span that follows them.
	unsearched []schema.Entry
	beyond     schema.Span
}

// newEventSource returns nil if nothing can match.
func (p *eventPage) newEventSource(n *schema.Namespace, order schema.Order) (*eventSource, error) {
	q := p.query
	tenant, possible := reader.TenantOf(q.Scope.Tenant, q.Tenant)
	if !possible || !reader.Storable(q.Field, tenant) {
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
		rows, err := p.search.EndpointsNamed(n.Name, q.EndpointID, "")
		if err != nil || len(rows) == 0 || tenant != "" && rows[0].Tenant != tenant {
			return nil, err
		}
		f.Tenant, f.MayGoTo, terms = rows[0].Tenant, rows[0].Number, append(terms, schema.Numbered(rows[0].Number))
	}
	if q.Field != "" {
		terms = append(terms, schema.Numbered(schema.FieldTerm(q.Field)))
	}
	source := &eventSource{
		search: p.search, entries: p.search.NewEntryReader(n, f, order, terms...), filter: f, order: order,
		textSearches: p.textSearches, query: q, namespace: n.Name,
	}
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
	events, err = s.searchSome()
	if len(s.unsearched) > 0 {
		return events, s.order.From(sp, schema.At(s.unsearched[0].Position)), err
	}
	return events, s.beyond, err
}

// nextCandidates applies every filter but the text, for which it may leave some events out.
func (s *eventSource) nextCandidates(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	q := s.query
	switch {
	case q.IdempotencyKey != "":
		events, rest, err = s.nextKeyed(sp, rows)
	case q.EndpointID != "":
		events, rest, err = s.nextOfEndpoint(sp, rows)
	case s.text != nil && q.FieldPattern == "":
		events, rest, err = s.nextSieved(sp, rows)
	default:
		events, rest, err = s.entries.Next(sp, rows)
	}
	events = slices.DeleteFunc(events, func(e schema.Entry) bool {
		return !sp.Holds(e.Position) || reader.Hidden(q.Scope, &e) || q.FieldPattern != "" && !q.FieldPattern.Matches(e.Field) ||
			q.Tag != "" && !slices.Contains(e.Tags, q.Tag) || q.IdempotencyKey != "" && e.Key != q.IdempotencyKey
	})
	if q.EndpointID != "" && err == nil {
		events, err = s.keepDelivered(events)
	}
	return events, rest, err
}

// nextSieved leaves out the small events that lack the text.
func (s *eventSource) nextSieved(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	var kept []int64
	err = s.inTurn(func() (err error) {
		kept, rest, err = s.sift(sp, rows)
		return err
	})
	if err != nil {
		return nil, sp, err
	}
	err = s.entriesAt(kept, &events)
	return events, rest, err
}

// sift returns the positions of some events that may hold the text, and what is left of the span. A long search
// makes several reads, so that the payloads of one are searched while the database works on the next.
func (s *eventSource) sift(sp schema.Span, rows int) (kept []int64, rest schema.Span, err error) {
	reads := 1
	if rows == reader.MaxStep {
		reads = sievedReadsPerTurn
	}
	sifter := newSifter(s.text, rows)
	for rest = sp; reads > 0 && err == nil && !rest.Empty() && len(kept) == 0 && !sifter.hasFound.Load(); reads-- {
		sieve := &schema.Sieve{Small: sifter.add, SkipsInternal: reader.Hidden(s.query.Scope, &schema.Entry{Internal: true})}
		rest, err = s.entries.NextSieved(rest, rows, sieve)
		kept = sieve.Large
	}
	found, decodeErr := sifter.finish()
	return append(kept, found...), rest, cmp.Or(err, decodeErr)
}

// entriesAt reads events that may have reached the query's endpoint only through a copy.
func (s *eventSource) entriesAt(positions []int64, into *[]schema.Entry) error {
	f := s.filter
	f.MayGoTo = 0
	return s.search.Run(s.search.SQL.EntriesAt(positions, f, s.order, into))
}

func (s *eventSource) nextKeyed(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	var positions []int64
	if err := s.search.Run(s.search.SQL.KeyedEvents(s.namespace, s.filter.Tenant, s.query.IdempotencyKey, sp, s.order, rows, &positions)); err != nil {
		return nil, sp, err
	}
	rest = s.order.Past(sp, sp)
	if len(positions) == rows {
		rest = s.order.Past(sp, schema.At(positions[rows-1]))
	}
	err = s.entriesAt(positions, &events)
	return events, rest, err
}

// nextOfEndpoint adds to the events that were published to the endpoint those that it had missed, and got by recovery.
func (s *eventSource) nextOfEndpoint(sp schema.Span, rows int) (events []schema.Entry, rest schema.Span, err error) {
	var missed []int64
	if err := s.search.Run(s.search.SQL.MissedEvents(s.filter.MayGoTo, sp, s.order, rows, &missed)); err != nil {
		return nil, sp, err
	}
	part := sp
	if len(missed) == rows {
		part = s.order.Through(sp, schema.At(missed[rows-1]))
	}
	events, left, err := s.entries.Next(part, rows)
	if err != nil {
		return nil, sp, err
	}
	rest = s.order.From(sp, left)
	if missed = slices.DeleteFunc(missed, rest.Holds); len(missed) > 0 {
		err = s.entriesAt(missed, &events)
		reader.SortEntries(events)
		events = slices.CompactFunc(events, func(a, b schema.Entry) bool { return a.Position == b.Position })
		if s.order == schema.NewestFirst {
			slices.Reverse(events)
		}
	}
	return events, rest, err
}

// keepDelivered keeps the events that have a delivery to the query's endpoint. One that a postponed filter has dropped does not count.
func (s *eventSource) keepDelivered(events []schema.Entry) ([]schema.Entry, error) {
	endpoint, delivered := s.filter.MayGoTo, make(map[int64]bool, len(events))
	var unconfirmed []int64
	for i := range events {
		e := &events[i]
		for target := range e.Targets() {
			if target.Endpoint == endpoint {
				delivered[e.Position] = !target.FilterPending
				break
			}
		}
		if !delivered[e.Position] {
			unconfirmed = append(unconfirmed, e.Position)
		}
	}
	found, err := s.search.Events(unconfirmed, func(_ int64, t schema.Target) bool { return t.Endpoint == endpoint })
	for _, e := range found {
		delivered[e.Event.Position] = len(e.Deliveries) > 0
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
	holds := map[int64]bool{}
	err := s.inTurn(func() error {
		return s.search.Run(s.search.SQL.EachPayload(positions, func(position int64, payload []byte) { holds[position] = s.text.In(payload) }))
	})
	searched := s.unsearched[:len(positions)]
	s.unsearched = s.unsearched[len(positions):]
	return slices.DeleteFunc(searched, func(e schema.Entry) bool { return !holds[e.Position] }), err
}

// inTurn waits for the owner's turn, and then calls searchPayloads.
func (s *eventSource) inTurn(searchPayloads func() error) error {
	if !s.textSearches.Acquire(s.search.Ctx, s.search.Owner, 1, reader.ConnectionTimeout) {
		return webhook.Errorf(webhook.Unavailable, "too many searches of payloads at once; make one at a time")
	}
	defer s.textSearches.Release(s.search.Owner, 1)
	defer s.text.Release()
	return searchPayloads()
}
