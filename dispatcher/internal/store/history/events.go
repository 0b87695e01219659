// Package history finds and lists stored events, deliveries and attempts, and records which fields are internal.
package history

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// History reads events, deliveries and attempts for users.
type History struct {
	db           *reader.DB
	textSearches *fair.Pool
	awaiters     awaiters
	background   context.Context
}

// New returns a store's history. Waits for events end when background does.
func New(background context.Context, db *reader.DB) *History {
	return &History{
		db: db, textSearches: db.NewPool("payload_searches", maxTextSearches), background: background,
		awaiters: awaiters{all: map[*awaiter]bool{}, changed: database.NewSignal()},
	}
}

// maxPageBytes ends a page of events early, so that large payloads cannot exhaust memory.
const maxPageBytes = 8 << 20

// EventQuery selects events. Empty fields do not filter.
type EventQuery struct {
	Scope webhook.Scope
	reader.Period
	Field, Tenant, Tag, IdempotencyKey string
	// FieldPattern has no index, so it is applied to what the other filters leave.
	FieldPattern webhook.FieldPattern
	// EndpointID keeps the events that have a delivery to that endpoint.
	EndpointID string
	// Text keeps the events whose payload holds it, as a rawjson.Finder sees that.
	Text string
	// WithoutPayloads leaves each Payload nil.
	WithoutPayloads bool
	// Deadline, if set, ends the search in place of the store's own.
	Deadline time.Time
	// Ascending, which needs a namespace, reads the reconciliation feed, whose cursor stays valid at the end.
	Ascending bool
	// Limit is at least 1.
	Limit int
	// MaxBytes ends a page once its payloads have reached it. Zero stands for 8 MiB.
	MaxBytes int
	Cursor   string
}

// CursorNow stands for the end of the feed.
const CursorNow = "now"

// Event returns one event, or NotFound.
func (s *History) Event(ctx context.Context, scope webhook.Scope, id string) (webhook.Event, error) {
	search := s.db.Search(ctx, scope)
	e, err := search.FindEvent(scope, id)
	if err != nil {
		return webhook.Event{}, database.Unavailable(err)
	}
	events, err := withPayloads(search, []namedEntry{{scope.Namespace, e}})
	if err != nil || len(events) == 0 {
		return webhook.Event{}, cmp.Or(database.Unavailable(err), reader.EventNotFound(id))
	}
	return events[0], nil
}

// namedEntry is an entry with the name of its namespace.
type namedEntry struct {
	namespace string
	*schema.Entry
}

// withPayloads leaves out the events that have been removed since their entries were read.
func withPayloads(s *reader.Search, entries []namedEntry) ([]webhook.Event, error) {
	payloads, err := s.Payloads(schema.Map(entries, func(e *namedEntry) int64 { return e.Position }))
	if err != nil {
		return nil, err
	}
	var events []webhook.Event
	for _, e := range entries {
		if payload, exists := payloads[e.Position]; exists {
			events = append(events, eventOf(s.DB.Codec, e, payload))
		}
	}
	return events, nil
}

func eventOf(codec *schema.Codec, e namedEntry, payload []byte) webhook.Event {
	return webhook.Event{
		ID: codec.EventID(e.Entry), Namespace: e.namespace, Field: e.Field, Tenant: e.Tenant,
		Payload: payload, IdempotencyKey: e.Key, Tags: e.Tags, Internal: e.Internal, CreatedAt: e.CreatedAt,
	}
}

// Events lists events, newest first unless the query is Ascending. Across namespaces, each
// namespace's events stand together.
func (s *History) Events(ctx context.Context, q EventQuery) (reader.Page[webhook.Event], error) {
	p := &eventPage{search: s.db.Search(ctx, q.Scope), textSearches: s.textSearches, query: &q}
	if !q.Deadline.IsZero() {
		p.search.Deadline = q.Deadline
	}
	list := p.list
	if q.Ascending {
		list = p.feed
	}
	if err := list(); err != nil {
		return reader.Page[webhook.Event]{}, database.Unavailable(err)
	}
	return p.page, nil
}

// eventPage is a page of events being filled.
type eventPage struct {
	search *reader.Search

	textSearches *fair.Pool
	query        *EventQuery
	entries      []namedEntry
	bytes        int
	page         reader.Page[webhook.Event]
}

// fill adds a namespace's events from sp. If there may be more it sets HasMore, and returns the span that they lie in.
func (p *eventPage) fill(n *schema.Namespace, sp schema.Span, order schema.Order) (rest schema.Span, err error) {
	q := p.query
	if n.Span().Within(sp).Empty() {
		return rest, nil
	}
	source, err := p.newEventSource(n, order)
	if source == nil {
		return rest, err
	}
	if q.Tag != "" && n.Trimmed != 0 && n.Unconverted == 0 {
		// A search for a tag looks into every segment, and retention may have emptied any number of them.
		var oldest []schema.Extent
		if err := p.search.Run(p.search.SQL.Extents(n.Span(), 1, &oldest)); err != nil || len(oldest) == 0 {
			return rest, err
		}
		sp = sp.Above(oldest[0].Position - 1)
	}
	spans, err := p.search.SpansIn(n, sp, q.Period)
	if err != nil {
		return rest, err
	}
	rest, p.page.HasMore, err = p.search.Walk(n, spans, order, func(sp schema.Span, rows int) (schema.Span, bool, error) {
		entries, rest, err := source.nextEvents(sp, rows)
		for i := range entries {
			e := entries[i]
			if len(p.entries) == q.Limit || p.bytes >= cmp.Or(q.MaxBytes, maxPageBytes) {
				return schema.At(e.Position), true, err
			}
			p.entries, p.bytes = append(p.entries, namedEntry{n.Name, &e}), p.bytes+webhook.TagBytes(e.Tags)
			if !q.WithoutPayloads {
				p.bytes += e.Size
			}
		}
		return rest, false, err
	}, q.Limit+1)
	if errors.Is(err, reader.ErrConverting) && len(p.entries) > 0 {
		err = nil
	}
	return rest, err
}

func (p *eventPage) readItems() (err error) {
	if !p.query.WithoutPayloads {
		p.page.Items, err = withPayloads(p.search, p.entries)
		return err
	}
	for _, e := range p.entries {
		p.page.Items = append(p.page.Items, eventOf(p.search.DB.Codec, e, nil))
	}
	return nil
}

func (p *eventPage) list() error {
	sp, err := p.search.Resume(p.query.Cursor, schema.EventList)
	if err != nil {
		return err
	}
	namespaces, err := p.search.VisibleNamespaces(p.query.Scope.Namespace)
	for i := 0; i < len(namespaces) && err == nil && !p.page.HasMore; i++ {
		var rest schema.Span
		rest, err = p.fill(&namespaces[i], sp, schema.NewestFirst)
		if p.page.HasMore {
			p.page.NextCursor = p.search.DB.Codec.CursorText(schema.Cursor{Listing: schema.EventList, Position: rest.Last + 1})
		}
	}
	if err == nil {
		err = p.readItems()
	}
	return err
}

// feed reads up to the head that it finds first. Positions commit in order, so nothing can appear
// below that head afterwards.
func (p *eventPage) feed() error {
	before, err := p.search.Namespace(p.query.Scope.Namespace)
	if err != nil {
		return err
	}
	var from schema.Cursor
	if p.query.Cursor == CursorNow {
		from.Position = before.Head
	} else if p.query.Cursor != "" {
		if from, err = p.search.DB.Codec.ParseCursor(p.query.Cursor, schema.EventFeed); err != nil {
			return err
		}
		if err := p.checkNotAhead(before.Span(), from); err != nil {
			return err
		}
	}
	rest, err := p.fill(&before, before.Span().Above(from.Position), schema.OldestFirst)
	if err != nil {
		return err
	}
	if err := p.readItems(); err != nil {
		return err
	}
	after, err := p.trimmedNamespace(&before)
	if err != nil {
		return err
	}
	// Retention keeps old events that a delivery still needs, so a reader may rightly be below the mark.
	// It may have missed something only if retention has removed more since it last read.
	if p.query.Cursor != "" && p.query.Cursor != CursorNow && after.Trimmed > from.Position && (after.Trimmed != from.Trimmed || after.LateTrims != from.LateTrims) {
		return webhook.Errorf(webhook.Gone, "cursor: retention has removed events that follow it; start again without a cursor")
	}
	next := schema.Cursor{Listing: schema.EventFeed, Position: before.Head, At: before.LatestAt, Trimmed: after.Trimmed, LateTrims: after.LateTrims}
	if p.page.HasMore {
		// A clock that has been corrected since may have dated these later than the latest.
		next.Position, next.At = rest.After, max(next.At, from.At)
		if len(p.entries) > 0 {
			next.At = max(next.At, schema.Micros(p.entries[len(p.entries)-1].CreatedAt))
		}
	}
	p.page.NextCursor = p.search.DB.Codec.CursorText(next)
	return nil
}

// trimmedNamespace reads a namespace again. In one tenant's feed, its marks include what the tenant's own period has removed.
// They do not in the whole namespace's, which could otherwise never be read past a tenant with a short period.
func (p *eventPage) trimmedNamespace(before *schema.Namespace) (n schema.Namespace, err error) {
	var trimmed, trims int64
	reads := []schema.Statement{p.search.SQL.Namespace(before.Name, &n)}
	if tenant := cmp.Or(p.query.Scope.Tenant, p.query.Tenant); tenant != "" && reader.Storable(tenant) {
		reads = append(reads, p.search.SQL.TenantTrim(before.Number, tenant, &trimmed, &trims))
	}
	err = p.search.Run(reads...)
	n.Trimmed, n.LateTrims = max(n.Trimmed, trimmed), n.LateTrims+trims
	return n, err
}

// checkNotAhead refuses a cursor from a history that a restore has undone. The store may have grown
// past the cursor again, but then what lies below it is younger than the cursor.
func (p *eventPage) checkNotAhead(sp schema.Span, from schema.Cursor) error {
	if from.Position == 0 {
		return nil
	}
	var last []schema.Entry
	err := p.search.Run(p.search.SQL.EntriesIn(sp.UpTo(from.Position), schema.EntryFilter{EventsOnly: true}, schema.NewestFirst, 1, &last))
	younger := len(last) == 1 && schema.Micros(last[0].CreatedAt) > from.At && !p.search.DB.IsInFuture(last[0].CreatedAt)
	if err == nil && (from.Position < sp.After || from.Position > sp.Last || younger) {
		return webhook.Errorf(webhook.Gone,
			"cursor: it is ahead of this store, which may have been restored, or is another account's; start again without a cursor")
	}
	return err
}
