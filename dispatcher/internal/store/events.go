package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxPageBytes ends a page of events early, so that large payloads cannot exhaust memory.
const maxPageBytes = 8 << 20

// EventQuery selects events. Empty fields do not filter.
type EventQuery struct {
	Scope webhook.Scope
	// Period and Ascending need a namespace.
	Period
	Field, Tenant string
	// Ascending reads the reconciliation feed, whose cursor stays valid at the end.
	Ascending bool
	// Limit is at least 1. A page of large payloads may be shorter and still have more.
	Limit int
	// MaxBytes ends a page once its payloads have reached it. Zero stands for 8 MiB.
	MaxBytes int
	Cursor   string
}

type storedEvent struct {
	webhook.Event

	position int64
}

func (s *Store) readEvents(ctx context.Context, rest string, args ...any) ([]storedEvent, error) {
	var events []storedEvent
	err := s.db.Query(ctx, func(row Scanner) error {
		var e storedEvent
		var createdAt int64
		err := row.Scan(&e.position, &e.ID, &e.Namespace, &e.Field, &e.Tenant, &e.IdempotencyKey, &createdAt, &e.Payload)
		e.CreatedAt = fromMicros(createdAt)
		events = append(events, e)
		return err
	}, fmt.Sprintf(`SELECT position, id, (SELECT name FROM namespaces WHERE number = position / %d),
		field, tenant, idempotency_key, created_at, payload FROM events %s`, int64(1)<<positionBits, rest), args...)
	return events, err
}

// Event returns one event, or NotFound.
func (s *Store) Event(ctx context.Context, scope webhook.Scope, id string) (webhook.Event, error) {
	e, err := s.findEvent(ctx, scope, id)
	return e.Event, err
}

func (s *Store) findEvent(ctx context.Context, scope webhook.Scope, id string) (storedEvent, error) {
	if canonical, ok := webhook.ParseID(webhook.EventPrefix, id); ok {
		events, err := s.readEvents(ctx, `WHERE id = $1`, canonical)
		if err != nil {
			return storedEvent{}, unavailable(err)
		}
		if len(events) == 1 && scope.Sees(events[0].Namespace, events[0].Tenant) {
			return events[0], nil
		}
	}
	return storedEvent{}, webhook.Errorf(webhook.NotFound, "event %q not found", id)
}

// Events lists events, newest first unless the query is Ascending. Across namespaces, each
// namespace's events stand together.
func (s *Store) Events(ctx context.Context, q EventQuery) (Page[webhook.Event], error) {
	list := s.listEvents
	if q.Ascending {
		list = s.feedEvents
	}
	page, err := list(ctx, q)
	return page, unavailable(err)
}

func (s *Store) listEvents(ctx context.Context, q EventQuery) (Page[webhook.Event], error) {
	_, sp, err := s.scopeSpan(ctx, q.Scope.Namespace)
	if err != nil {
		return Page[webhook.Event]{}, err
	}
	if sp, err = resume(sp, q.Cursor, eventList); err != nil {
		return Page[webhook.Event]{}, err
	}
	page, last, err := s.pageOfEvents(ctx, q, sp)
	if page.HasMore {
		page.NextCursor = cursor{Listing: eventList, Position: last}.String()
	}
	return page, err
}

// feedEvents reads up to the head that it finds first. Positions commit in order, so nothing can
// appear below that head afterwards.
func (s *Store) feedEvents(ctx context.Context, q EventQuery) (Page[webhook.Event], error) {
	var none Page[webhook.Event]
	before, sp, err := s.scopeSpan(ctx, q.Scope.Namespace)
	if err != nil {
		return none, err
	}
	var from cursor
	if q.Cursor != "" {
		if from, err = parseCursor(q.Cursor, eventFeed); err != nil {
			return none, err
		}
		if err = s.checkNotAhead(ctx, sp, from); err != nil {
			return none, err
		}
		sp.after = max(sp.after, from.Position)
	}
	page, last, err := s.pageOfEvents(ctx, q, sp)
	if err != nil {
		return none, err
	}
	after, err := s.readAccount(ctx, q.Scope.Namespace)
	if err != nil {
		return none, err
	}
	// Retention keeps old events that a delivery still needs, so a reader may rightly be below
	// the mark. It has missed something only if the mark has moved since it last read.
	if q.Cursor != "" && after.trimmed > from.Position && after.trimmed != from.Trimmed {
		return none, webhook.Errorf(webhook.Gone,
			"cursor: retention has removed events that follow it; start again without a cursor")
	}
	next := cursor{Listing: eventFeed, Position: before.head, At: before.headAt, Trimmed: after.trimmed}
	if page.HasMore {
		next.Position, next.At = last, micros(page.Items[len(page.Items)-1].CreatedAt)
	}
	page.NextCursor = next.String()
	return page, nil
}

// checkNotAhead refuses a cursor from a history that a restore has undone. The store may have grown
// past the cursor again, but then what lies below it is younger than the cursor.
func (s *Store) checkNotAhead(ctx context.Context, sp span, from cursor) error {
	if from.Position == 0 {
		return nil
	}
	var createdAt int64
	_, err := one(ctx, s.db, Row{&createdAt},
		`SELECT created_at FROM events WHERE position > $1 AND position <= $2 ORDER BY position DESC LIMIT 1`, sp.after, from.Position)
	if err == nil && (from.Position < sp.after || from.Position > sp.last || createdAt > from.At) {
		return webhook.Errorf(webhook.Gone,
			"cursor: it is ahead of this store, which may have been restored, or is another namespaceRow's; start again without a cursor")
	}
	return err
}

// pageOfEvents also returns the position of the page's last event.
func (s *Store) pageOfEvents(ctx context.Context, q EventQuery, sp span) (page Page[webhook.Event], last int64, err error) {
	tenant, possible := tenantOf(q.Scope.Tenant, q.Tenant)
	if !possible || !storable(q.Field, tenant) {
		return page, 0, nil
	}
	if sp, err = s.narrow(ctx, eventsTable, sp, q.Period); err != nil {
		return page, 0, err
	}
	var where conditions
	where.within("position", sp)
	where.equal("field", q.Field)
	where.equal("tenant", tenant)
	index, order := "", ` ORDER BY position DESC`
	if tenant != "" {
		index = "events_by_tenant"
	} else if q.Field != "" {
		index = "events_by_field"
	}
	if q.Ascending {
		order = ` ORDER BY position`
	}
	var positions []int64
	bytes := 0
	err = s.db.Query(ctx, func(row Scanner) error {
		var position int64
		var size int
		err := row.Scan(&position, &size)
		if page.HasMore = len(positions) == q.Limit || bytes >= cmp.Or(q.MaxBytes, maxPageBytes); !page.HasMore {
			positions, bytes = append(positions, position), bytes+size
		}
		return err
	}, fmt.Sprintf(`SELECT position, length(payload) FROM events %s %s %s LIMIT %d`, s.dialect.Using(index), &where, order, q.Limit+1), where.args...)
	if err != nil || len(positions) == 0 {
		return page, 0, err
	}
	events, err := s.readEvents(ctx, `WHERE position `+s.dialect.In("$1")+order, s.dialect.Ints(positions))
	if err == nil && len(events) == 0 {
		// All were removed between the two queries.
		return s.pageOfEvents(ctx, q, sp)
	}
	for _, e := range events {
		page.Items, last = append(page.Items, e.Event), e.position
	}
	return page, last, err
}
