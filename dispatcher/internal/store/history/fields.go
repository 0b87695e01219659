package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type (
	// FieldKey names the events of one field in one namespace.
	FieldKey = schema.FieldKey
	// FieldRecord is what an EventType last said of a field.
	FieldRecord = schema.FieldRecord
)

// Fields keeps which fields are internal, so that this outlasts their EventTypes.
type Fields struct{ store *Store }

// Fields returns the store's records of fields.
func (s *Store) Fields() Fields { return Fields{s} }

// FieldSnapshot is the records of every namespace. It must not be modified.
type FieldSnapshot struct {
	Records map[FieldKey]FieldRecord
	// Scanned is false while a field that an earlier release knew as internal may lack its record.
	Scanned bool

	mark string
}

// Read returns known itself, for the cost of one small query, unless something has changed since it was read.
// known may be nil. The store need not have been started.
func (f Fields) Read(ctx context.Context, known *FieldSnapshot) (*FieldSnapshot, error) {
	s, now := f.store, &FieldSnapshot{}
	if err := s.own.Run(ctx, s.sql.FieldMarks(&now.mark, &now.Scanned)); err != nil {
		return nil, unavailable(err)
	}
	if known != nil && known.mark == now.mark && known.Scanned == now.Scanned {
		return known, nil
	}
	// The records are read after the marks, so a change in between is only read twice.
	now.Records = map[FieldKey]FieldRecord{}
	if err := s.own.Run(ctx, s.sql.FieldRecords(now.Records)); err != nil {
		return nil, unavailable(err)
	}
	return now, nil
}

// Save writes some of a namespace's records. One that would make a field public is ignored if its type is outdated.
func (f Fields) Save(ctx context.Context, namespace string, records []FieldRecord) error {
	s := f.store
	for some := range slices.Chunk(records, taskRows) {
		var statements []database.Statement
		for i := range some {
			statements = append(statements, s.sql.SaveFieldRecord(&some[i]))
		}
		statements = append(statements, s.sql.MarkFields())
		err := s.task(ctx, webhook.Scope{Namespace: namespace}, nil, len(some), func(t *txn, _ *namespaceRow) error {
			return t.tx.Send(t.ctx, statements...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// FieldHistory is what a field's stored events show.
type FieldHistory int

// What a history may show.
const (
	NoEvidence FieldHistory = iota
	// WasInternal means that the field's latest event was internal.
	WasInternal
	// WasShown means that a tenant could see one of the field's latest events.
	WasShown
)

// History looks at a field's latest events. Format 1 had no internal ones, so what is still in it shows nothing.
func (f Fields) History(ctx context.Context, key FieldKey) (FieldHistory, error) {
	const latestEvents = 100
	query := EventQuery{Scope: webhook.Scope{Namespace: key.Namespace}, Field: key.Field, Limit: latestEvents, WithoutPayloads: true}
	for {
		page, err := f.store.Events(ctx, query)
		if errors.Is(err, ErrConverting) {
			return NoEvidence, nil
		} else if err != nil {
			return NoEvidence, err
		}
		if len(page.Items) > 0 || !page.HasMore {
			return evidenceOf(key.Field, page.Items), nil
		}
		query.Cursor = page.NextCursor
	}
}

func evidenceOf(field string, newestFirst []webhook.Event) FieldHistory {
	// A query reads a field that ends in * as a pattern.
	events := slices.DeleteFunc(newestFirst, func(e webhook.Event) bool { return e.Field != field })
	switch {
	case len(events) > 0 && events[0].Internal:
		return WasInternal
	case slices.ContainsFunc(events, func(e webhook.Event) bool { return e.Tenant != "" && !e.Internal }):
		return WasShown
	default:
		return NoEvidence
	}
}

// Scan gives a record to each field that has none and whose latest event is internal, and then sets Scanned.
// It reads the whole history once, in steps, and calls rest after each.
func (f Fields) Scan(ctx context.Context, rest func(worked time.Duration)) error {
	s := f.store
	var namespaces []schema.Namespace
	if err := s.own.Run(ctx, s.sql.AllNamespaces(&namespaces)); err != nil {
		return unavailable(err)
	}
	for i := range namespaces {
		if err := f.scanNamespace(ctx, &namespaces[i], rest); err != nil {
			return unavailable(err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commit.WaitTimeout)
	defer cancel()
	return unavailable(s.db.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, s.sql.MarkFieldsScanned()) }))
}

func (f Fields) scanNamespace(ctx context.Context, n *schema.Namespace, rest func(worked time.Duration)) error {
	const entriesPerStep = 2000
	s, seen := f.store, map[string]bool{}
	search := s.newSearch(ctx, webhook.Scope{Namespace: n.Name})
	for sp := n.Span(); !sp.Empty(); {
		began := time.Now()
		var end int64
		var fields []string
		if err := search.run(s.sql.EndOfEntries(sp, entriesPerStep, &end)); err != nil {
			return err
		}
		if err := search.run(s.sql.InternalFieldsIn(sp.UpTo(end), &fields)); err != nil {
			return err
		}
		for _, field := range slices.DeleteFunc(fields, func(field string) bool { return seen[field] }) {
			seen[field] = true
			if err := f.recordIfInternal(ctx, FieldKey{Namespace: n.Name, Field: field}); err != nil {
				return err
			}
		}
		sp = sp.Above(end)
		rest(time.Since(began))
	}
	return nil
}

func (f Fields) recordIfInternal(ctx context.Context, key FieldKey) error {
	evidence, err := f.History(ctx, key)
	if err != nil || evidence != WasInternal {
		return err
	}
	return f.Save(ctx, key.Namespace, []FieldRecord{{FieldKey: key, Internal: true}})
}
