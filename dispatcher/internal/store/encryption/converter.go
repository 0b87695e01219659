package encryption

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// rowsPerStep keeps a transaction short, since each row takes a statement.
const rowsPerStep = 200

var errNotBegun = errors.New("the store does not encrypt new rows yet; first restart every dispatcher with --encryption-keys")

// Converted counts the rows that have been encrypted.
type Converted struct{ Events, Attempts int }

// Converter encrypts plain rows beside the dispatchers. Each step is a transaction under its namespace's lock and passes
// over what is encrypted already, so a conversion may be stopped at any moment and run again.
type Converter struct {
	db     *reader.DB
	writer *writer.Writer
}

// NewConverter returns a store's converter.
func NewConverter(db *reader.DB, w *writer.Writer) *Converter { return &Converter{db, w} }

// Convert encrypts every plain row. After each transaction, step is told the counts so far and how long that took.
// A SQLite file needs a scrub afterwards.
func (c *Converter) Convert(ctx context.Context, step func(soFar Converted, worked time.Duration)) (Converted, error) {
	if c.db.SQL.Keys.Sealing() == nil {
		return Converted{}, errNotBegun
	}
	run := &conversion{log: c.db.Log(ctx), writer: c.writer, step: step}
	var before, after []schema.Namespace
	err := run.log.Run(c.db.SQL.AllNamespaces(&before))
	for i := 0; i < len(before) && err == nil; i++ {
		err = run.convertNamespace(&before[i])
	}
	if err == nil {
		err = run.log.Run(c.db.SQL.AllNamespaces(&after))
	}
	if err == nil && !slices.EqualFunc(before, after[:min(len(before), len(after))], func(a, b schema.Namespace) bool { return a.Name == b.Name }) {
		return run.Converted, errMoved
	}
	return run.Converted, database.Unavailable(err)
}

var errMoved = webhook.Errorf(webhook.Conflict, "a namespace's history has been set aside or joined meanwhile; run this again")

// conversion is one call of Convert.
type conversion struct {
	Converted

	log    reader.Log
	writer *writer.Writer
	step   func(Converted, time.Duration)
}

func (c *conversion) convertNamespace(n *schema.Namespace) error {
	if err := reader.CheckConverted(n, n.Span()); err != nil {
		return err
	}
	if err := c.convertEntries(n); err != nil {
		return err
	}
	for _, table := range schema.AttemptTables() {
		if err := c.convertAttempts(n, table); err != nil {
			return err
		}
	}
	return c.convertEndpoints(n)
}

// transact runs fn under the namespace's lock, and adds its counts once it has committed.
func (c *conversion) transact(n *schema.Namespace, fn func(*writer.Txn, *Converted) error) error {
	began, counts := time.Now(), new(Converted)
	err := c.writer.Task(c.log.Ctx, webhook.Scope{Namespace: n.Name}, 2*rowsPerStep, func(t *writer.Txn, locked *writer.NamespaceRow) error {
		if locked.Number != n.Number {
			return errMoved
		}
		*counts = Converted{}
		return fn(t, counts)
	})
	if err == nil {
		c.Events, c.Attempts = c.Events+counts.Events, c.Attempts+counts.Attempts
		c.step(c.Converted, time.Since(began))
	}
	return err
}

func (c *conversion) convertEntries(n *schema.Namespace) error {
	for sp := n.Span(); ; {
		var entries []schema.Entry
		if err := c.log.Run(c.log.SQL.EntriesIn(sp, schema.EntryFilter{}, schema.OldestFirst, rowsPerStep, &entries)); err != nil || len(entries) == 0 {
			return err
		}
		sp = sp.Above(entries[len(entries)-1].Last())
		entries = slices.DeleteFunc(entries, func(e schema.Entry) bool { return !e.NeedsSealing() })
		extents := schema.Map(entries, func(e *schema.Entry) schema.Extent { return schema.Extent{Position: e.Position, Size: e.Size} })
		for len(extents) > 0 {
			positions := schema.Map(retention.OneBatch(extents), func(e *schema.Extent) int64 { return e.Position })
			if err := c.transact(n, func(t *writer.Txn, counts *Converted) error { return sealEntries(t, positions, counts) }); err != nil {
				return err
			}
			extents = extents[len(positions):]
		}
	}
}

// sealEntries also blinds the postings of the entries' tags.
func sealEntries(t *writer.Txn, positions []int64, counts *Converted) error {
	var entries []schema.Entry
	if err := t.Run(t.SQL.WholeEntries(positions, &entries)); err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e schema.Entry) bool { return !e.NeedsSealing() })
	var postings []schema.StoredPosting
	if err := t.Run(t.SQL.TagPostings(entries, &postings)); err != nil {
		return err
	}
	statements, blinded, err := t.SQL.BlindPostings(entries, postings)
	if err != nil {
		return err
	}
	if err := t.Seal(schema.Map(entries, func(e *schema.Entry) schema.Sealable { return e })); err != nil {
		return err
	}
	for i := range entries {
		statements = append(statements, t.SQL.SaveSealedEntry(&entries[i]))
		if entries[i].Event == 0 {
			counts.Events++
		}
	}
	t.Changes.Postings = append(t.Changes.Postings, blinded...)
	return t.Send(statements...)
}

func (c *conversion) convertAttempts(n *schema.Namespace, table schema.AttemptTable) error {
	for after := (schema.StoredAttempt{Delivery: n.Span().After}); ; {
		var rows []schema.StoredAttempt
		if err := c.log.Run(table.After(&after, n.Head, rowsPerStep, &rows)); err != nil || len(rows) == 0 {
			return err
		}
		if !slices.ContainsFunc(rows, func(a schema.StoredAttempt) bool { return a.NeedsSealing() }) {
			after = rows[len(rows)-1]
			continue
		}
		last := &rows[len(rows)-1]
		err := c.transact(n, func(t *writer.Txn, counts *Converted) error {
			var locked []schema.StoredAttempt
			if err := t.Run(table.After(&after, n.Head, rowsPerStep, &locked)); err != nil || len(locked) == 0 {
				return err
			}
			*last = locked[len(locked)-1]
			return sealAttempts(t, table, locked, counts)
		})
		if err != nil {
			return err
		}
		after = *last
	}
}

func sealAttempts(t *writer.Txn, table schema.AttemptTable, rows []schema.StoredAttempt, counts *Converted) error {
	rows = slices.DeleteFunc(rows, func(a schema.StoredAttempt) bool { return !a.NeedsSealing() })
	var entries []schema.Entry
	if err := t.Run(t.SQL.EntriesNear(schema.Map(rows, func(a *schema.StoredAttempt) int64 { return a.Delivery }), &entries)); err != nil {
		return err
	}
	for i := range rows {
		if ref, exists := reader.DeliveryAt(entries, rows[i].Delivery); exists {
			rows[i].Owner = ref.Entry.Tenant
		}
	}
	if err := t.Seal(schema.Map(rows, func(a *schema.StoredAttempt) schema.Sealable { return a })); err != nil {
		return err
	}
	counts.Attempts = len(rows)
	return t.Send(schema.Map(rows, table.SaveSealed)...)
}

// convertEndpoints writes rows again as they are, which seals their errors. No writer's cache is outdated by that.
func (c *conversion) convertEndpoints(n *schema.Namespace) error {
	for sp := n.Span(); ; {
		var some []schema.Endpoint
		if err := c.log.Run(c.log.SQL.EndpointsWithPlainErrors(sp, rowsPerStep, &some)); err != nil || len(some) == 0 {
			return err
		}
		part := sp.UpTo(some[len(some)-1].Number)
		err := c.transact(n, func(t *writer.Txn, _ *Converted) error {
			var locked []schema.Endpoint
			err := t.Run(t.SQL.EndpointsWithPlainErrors(part, rowsPerStep, &locked))
			t.Changes.Endpoints = append(t.Changes.Endpoints, schema.Map(locked, func(e *schema.Endpoint) *schema.Endpoint { return e })...)
			return err
		})
		if err != nil {
			return err
		}
		sp = sp.Above(part.Last)
	}
}
