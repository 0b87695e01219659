package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type (
	// FieldKey names the events of one field in one namespace.
	FieldKey = schema.FieldKey
	// FieldRecord is what an EventType last said of a field.
	FieldRecord = schema.FieldRecord
)

// Fields records which fields are internal, so that a field stays internal after its EventType is deleted.
type Fields struct {
	db      *reader.DB
	writer  *writer.Writer
	history *History
}

// NewFields returns the store's records of fields.
func NewFields(db *reader.DB, w *writer.Writer, h *History) *Fields { return &Fields{db, w, h} }

// FieldSnapshot is the records of every namespace. It must not be modified.
type FieldSnapshot struct {
	Records map[FieldKey]FieldRecord
	// Scanned is false while a field that an earlier release knew as internal may lack its record.
	Scanned bool

	mark string
}

// Read returns known itself, for the cost of one small query, unless something has changed since it was read.
// known may be nil. The store need not have been started.
func (s *Fields) Read(ctx context.Context, known *FieldSnapshot) (*FieldSnapshot, error) {
	now := &FieldSnapshot{}
	if err := s.db.Run(ctx, s.db.SQL.FieldMarks(&now.mark, &now.Scanned)); err != nil {
		return nil, database.Unavailable(err)
	}
	if known != nil && known.mark == now.mark && known.Scanned == now.Scanned {
		return known, nil
	}
	// The records are read after the marks, so a change in between is only read twice.
	now.Records = map[FieldKey]FieldRecord{}
	if err := s.db.Run(ctx, s.db.SQL.FieldRecords(now.Records)); err != nil {
		return nil, database.Unavailable(err)
	}
	return now, nil
}

// Save writes some of a namespace's records. One that would make a field public is ignored if its type is outdated.
func (s *Fields) Save(ctx context.Context, namespace string, records []FieldRecord) error {
	for some := range slices.Chunk(records, writer.TaskRows) {
		var statements []database.Statement
		for i := range some {
			statements = append(statements, s.db.SQL.SaveFieldRecord(&some[i]))
		}
		statements = append(statements, s.db.SQL.MarkFields())
		if err := s.writer.Exec(ctx, webhook.Scope{Namespace: namespace}, len(some), statements...); err != nil {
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
func (s *Fields) History(ctx context.Context, key FieldKey) (FieldHistory, error) {
	const latestEvents = 100
	query := EventQuery{Scope: webhook.Scope{Namespace: key.Namespace}, Field: key.Field, Limit: latestEvents, WithoutPayloads: true}
	for {
		page, err := s.history.Events(ctx, query)
		if errors.Is(err, reader.ErrConverting) {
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
// It reads the whole history once, in steps, and calls throttle after each.
func (s *Fields) Scan(ctx context.Context, throttle func(worked time.Duration)) error {
	var namespaces []schema.Namespace
	if err := s.db.Run(ctx, s.db.SQL.AllNamespaces(&namespaces)); err != nil {
		return database.Unavailable(err)
	}
	for i := range namespaces {
		if err := s.scanNamespace(ctx, &namespaces[i], throttle); err != nil {
			return database.Unavailable(err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commit.WaitTimeout)
	defer cancel()
	return database.Unavailable(s.db.Database.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, s.db.SQL.MarkFieldsScanned()) }))
}

func (s *Fields) scanNamespace(ctx context.Context, n *schema.Namespace, throttle func(worked time.Duration)) error {
	const entriesPerStep = 2000
	seen := map[string]bool{}
	search := s.db.Search(ctx, webhook.Scope{Namespace: n.Name})
	for sp := n.Span(); !sp.Empty(); {
		began := time.Now()
		var end int64
		var fields []string
		if err := search.Run(s.db.SQL.EndOfEntries(sp, entriesPerStep, &end)); err != nil {
			return err
		}
		if err := search.Run(s.db.SQL.InternalFieldsIn(sp.UpTo(end), &fields)); err != nil {
			return err
		}
		for _, field := range slices.DeleteFunc(fields, func(field string) bool { return seen[field] }) {
			seen[field] = true
			if err := s.recordIfInternal(ctx, FieldKey{Namespace: n.Name, Field: field}); err != nil {
				return err
			}
		}
		sp = sp.Above(end)
		throttle(time.Since(began))
	}
	return nil
}

func (s *Fields) recordIfInternal(ctx context.Context, key FieldKey) error {
	evidence, err := s.History(ctx, key)
	if err != nil || evidence != WasInternal {
		return err
	}
	return s.Save(ctx, key.Namespace, []FieldRecord{{FieldKey: key, Internal: true}})
}
