package schema

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Format1 reads the history of format 1, which had a row for each event, delivery and attempt, at the
// positions that format 2 keeps. PostgreSQL has those tables under other names; SQLite, in another file.
type Format1 struct{ SQL }

func (q Format1) table(name string) string {
	if q.Remote() {
		return "format1_" + name
	}
	return name
}

// Namespaces reads the rows of a SQLite file as format 2 begins with them.
func (Format1) Namespaces(into *[]Namespace) Statement {
	return Statement{
		SQL:  `SELECT number, name, head, head_at, trimmed, 0, head, 0, head, head, head, x'' FROM namespaces`,
		Each: collect(into, scanNamespace),
	}
}

// Endpoints reads the rows of a SQLite file as format 2 begins with them.
func (q Format1) Endpoints(into *[]Endpoint) Statement {
	return Statement{SQL: `SELECT number, id, namespace, name, uid, activation, disabled_at, disabled_reason, deleted,
		failure_count, failing_since, last_failure_at, last_failure_status, last_failure_error,
		cutoff, cutoff_error, swept, holder, token, epoch, due_at,
		coalesce((SELECT tenant FROM deliveries ` + q.Using("deliveries_by_endpoint") + ` WHERE endpoint = endpoints.number LIMIT 1), ''), 0, 0, 0, 0, 0,
		0, '', 0, 0, 1, 0, 0, 0
		FROM endpoints`, Each: collect(into, scanEndpoint)}
}

// Drop removes PostgreSQL's tables. It gives way to a long reader, such as pg_dump.
func (Format1) Drop() []Statement {
	return []Statement{
		{SQL: `SET LOCAL lock_timeout = '2s'`},
		{SQL: `DROP TABLE IF EXISTS format1_events, format1_deliveries, format1_attempts`},
	}
}

// EventOfID finds the event that has an id, or whose delivery has it.
func (q Format1) EventOfID(id string, into *[]int64) Statement {
	return Statement{
		SQL:  `SELECT position FROM ` + q.table("events") + ` WHERE id = $1 UNION ALL SELECT event FROM ` + q.table("deliveries") + ` WHERE id = $1`,
		Args: row{id}, Each: column(into),
	}
}

// EventsByKey finds a tenant's events in a span that have one of the idempotency keys.
func (q Format1) EventsByKey(sp Span, tenant string, keys []string, into *[]int64) Statement {
	return Statement{SQL: `SELECT position FROM ` + q.table("events") + ` ` + q.Using("events_by_key") + `
		WHERE idempotency_key ` + q.In("$1") + ` AND idempotency_key <> '' AND tenant = $2 AND position + 0 > $3 AND position + 0 <= $4`,
		Args: row{q.Texts(keys), tenant, sp.After, sp.Last}, Each: column(into)}
}

// Waiting reads the events of the first pending deliveries in a span, and moves the span past those deliveries.
func (q Format1) Waiting(sp *Span, limit int, into *[]int64) Statement {
	return Statement{
		SQL: `SELECT position, event FROM ` + q.table("deliveries") + ` ` + q.Using("deliveries_by_status") + `
			WHERE status = 'pending' AND position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
		Args: row{sp.After, sp.Last, int64(limit)},
		Each: collect(into, func(s scanner, event *int64) error { return s.Scan(&sp.After, event) }),
	}
}

// Newest finds the last position in a span that has a row, or 0.
func (q Format1) Newest(sp Span, into *int64) Statement {
	last := func(name string) string {
		return `SELECT max(position) AS position FROM ` + q.table(name) + ` WHERE position > $1 AND position <= $2`
	}
	return Statement{
		SQL: `SELECT coalesce(max(position), 0) FROM (` +
			last("events") + ` UNION ALL ` + last("deliveries") + ` UNION ALL ` + last("attempts") + `) AS newest`,
		Args: row{sp.After, sp.Last}, Each: single(into),
	}
}

// Widen lowers the start of a span so that it does not part an event from the deliveries published with it.
func (q Format1) Widen(sp *Span) Statement {
	return Statement{
		SQL: `SELECT event - 1 FROM (SELECT event, origin FROM ` + q.table("deliveries") + ` WHERE position > $1 AND position <= $2
			ORDER BY position LIMIT 1) AS front WHERE origin = 0 AND event <= $1`,
		Args: row{sp.After, sp.Last}, Each: single(&sp.After),
	}
}

// EventsTouching reads the events that lie in a span, or have a delivery or an attempt there.
func (q Format1) EventsTouching(sp Span, into *[]int64) Statement {
	const within = ` WHERE position > $1 AND position <= $2`
	return Statement{SQL: `SELECT position FROM ` + q.table("events") + within + `
		UNION SELECT event FROM ` + q.table("deliveries") + within + `
		UNION SELECT coalesce((SELECT event FROM ` + q.table("deliveries") + ` WHERE position = a.delivery), 0) FROM ` + q.table("attempts") + ` AS a` + within,
		Args: row{sp.After, sp.Last}, Each: column(into)}
}

// AttemptLog reads the attempts in a span, oldest first.
func (q Format1) AttemptLog(sp Span, into *[]LoggedAttempt) Statement {
	return Statement{
		SQL:  `SELECT position, delivery, number FROM ` + q.table("attempts") + ` WHERE position > $1 AND position <= $2 ORDER BY position`,
		Args: row{sp.After, sp.Last},
		Each: collect(into, func(s scanner, a *LoggedAttempt) error { return s.Scan(&a.Position, &a.Delivery, &a.Number) }),
	}
}

// Format1Cost is what it takes to convert an event.
type Format1Cost struct{ Event, Rows, Bytes int64 }

// Costs reads those of the events that exist, newest first.
func (q Format1) Costs(events []int64, into *[]Format1Cost) Statement {
	return q.forInts(events, `SELECT position, 1 + (SELECT coalesce(sum(CASE WHEN attempt > 1 THEN attempt ELSE 1 END), 0)
		FROM `+q.table("deliveries")+` `+q.Using("deliveries_by_event")+` WHERE event = v.position), length(payload)
		FROM `+q.table("events")+` AS v WHERE position `+q.In("$1")+` ORDER BY position DESC`,
		collect(into, func(s scanner, c *Format1Cost) error { return s.Scan(&c.Event, &c.Rows, &c.Bytes) }))
}

// Format1Event is an event's row.
type Format1Event struct {
	Position                      int64
	ID, Field, Tenant, Key, Trace string
	CreatedAt                     time.Time
	Payload                       []byte
}

// Events reads events by position.
func (q Format1) Events(events []int64, into *[]Format1Event) Statement {
	return q.forInts(events, `SELECT position, id, field, tenant, idempotency_key, trace, created_at, payload FROM `+q.table("events")+`
		WHERE position `+q.In("$1")+` ORDER BY position`, collect(into, func(s scanner, e *Format1Event) error {
		var createdAt int64
		err := s.Scan(&e.Position, &e.ID, &e.Field, &e.Tenant, &e.Key, &e.Trace, &createdAt, &e.Payload)
		e.CreatedAt = FromMicros(createdAt)
		return err
	}))
}

// Format1Delivery is a delivery's row. Origin and DueAt have the values of format 2.
type Format1Delivery struct {
	Position, Endpoint, DueAt int64
	ID, RedeliveryOf, Error   string
	Origin                    Origin
	Status                    webhook.Status
	Unfiltered                bool
	CreatedAt, UpdatedAt      time.Time
	Attempts                  int
	// LastAttempt is a position.
	LastAttempt int64
}

// Deliveries reads each event's deliveries, by position.
func (q Format1) Deliveries(events []int64, into map[int64][]Format1Delivery) Statement {
	return q.forInts(events, `SELECT event, position, endpoint, due_at, id, redelivery_of, error, origin, status, unfiltered,
		created_at, updated_at, attempt, last_attempt FROM `+q.table("deliveries")+` `+q.Using("deliveries_by_event")+`
		WHERE event `+q.In("$1")+` ORDER BY position + 0`, func(s scanner) error {
		var d Format1Delivery
		var event, unfiltered, createdAt, updatedAt int64
		err := s.Scan(&event, &d.Position, &d.Endpoint, &d.DueAt, &d.ID, &d.RedeliveryOf, &d.Error, (*int64)(&d.Origin), (*string)(&d.Status),
			&unfiltered, &createdAt, &updatedAt, &d.Attempts, &d.LastAttempt)
		d.Unfiltered, d.CreatedAt, d.UpdatedAt = unfiltered != 0, FromMicros(createdAt), FromMicros(updatedAt)
		into[event] = append(into[event], d)
		return err
	})
}

func (q Format1) attempts(list []int64, where string, each func(delivery int64, a webhook.Attempt)) Statement {
	return q.forInts(list, `SELECT `+attemptColumns+` FROM `+q.table("attempts")+` `+where, q.eachAttempt(each))
}

// AttemptsAt reads attempts by their own positions, each under its delivery's.
func (q Format1) AttemptsAt(positions []int64, into map[int64]webhook.Attempt) Statement {
	return q.attempts(positions, `WHERE position `+q.In("$1"), func(delivery int64, a webhook.Attempt) { into[delivery] = a })
}

// FailedAttempts reads each delivery's failed attempts.
func (q Format1) FailedAttempts(deliveries []int64, into map[int64][]FailedAttempt) Statement {
	return q.attempts(deliveries, q.Using("attempts_failed")+` WHERE failed = 1 AND delivery `+q.In("$1"), func(delivery int64, a webhook.Attempt) {
		into[delivery] = append(into[delivery], FailedAttempt{Attempt: a, Delivery: delivery})
	})
}

// Converted finds those of the events that format 2 has.
func (q SQL) Converted(events []int64, into *[]int64) Statement {
	return q.forInts(events, `SELECT position FROM entries WHERE position `+q.In("$1"), column(into))
}

// NamespacesUnconverted reads those that may have history in format 1 only.
func (SQL) NamespacesUnconverted(into *[]Namespace) Statement {
	return Statement{SQL: selectNamespaces + `WHERE unconverted <> 0 ORDER BY number`, Each: collect(into, scanNamespace)}
}

// CountUnconverted counts the namespaces that NamespacesUnconverted would read, in a store of format 2 or later.
func CountUnconverted(into *int64) Statement {
	return Statement{SQL: `SELECT count(*) FROM namespaces WHERE unconverted <> 0`, Each: single(into)}
}

// IsPostgresStore reads whether any release has set a PostgreSQL database up.
func IsPostgresStore(into *bool) Statement {
	return Statement{SQL: `SELECT to_regclass('entrega_migrations') IS NOT NULL`, Each: single(into)}
}

// FormatOf reads the format of a store of any release.
func FormatOf(into *int64) Statement {
	return Statement{SQL: `SELECT coalesce(max(version_id), 0) FROM entrega_migrations`, Each: single(into)}
}

// Format1Size reads the bytes of a PostgreSQL store that has format 1, and 0 for any other database.
func Format1Size(into *int64) Statement {
	return Statement{SQL: `SELECT coalesce(sum(pg_total_relation_size(to_regclass(name))), 0)::bigint
		FROM unnest(ARRAY['events', 'deliveries', 'attempts']) AS name
		WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('namespaces') AND attname = 'head_at')`, Each: single(into)}
}
