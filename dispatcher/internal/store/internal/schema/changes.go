package schema

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// Changes collects a transaction's rows, to write each table's in bulk.
type Changes struct {
	// Namespaces are new ones, which only a migration has.
	Namespaces []Namespace
	Endpoints  []*Endpoint
	Entries    []*Entry
	// What is deleted goes before any row is added.
	DeletedPending, DeletedResults, DeletedBatches []int64
	Pending                                        []Pending
	Results                                        []Result
	FailedAttempts                                 []FailedAttempt
	// AttemptLog has the attempts for each row, by position.
	AttemptLog [][]LoggedAttempt
	Postings   []Posting
	URLs       []URL
	UsageLog   []UsageLogRow
	Batches    []Batch
}

func rowsOf[T any](values []T, convert func(*T) row) []row {
	rows := make([]row, len(values))
	for i := range values {
		rows[i] = convert(&values[i])
	}
	return rows
}

// Write sends the changes to a transaction that has locked their namespaces.
func (q SQL) Write(ctx context.Context, tx database.Tx, c *Changes) error {
	return q.write(ctx, tx, c, entriesTable, attemptLogTable, usageLogTable, func(position int64) int64 { return position })
}

func (q SQL) write(ctx context.Context, tx database.Tx, c *Changes, entries, attemptLog, usageLog *database.Table, place func(int64) int64) error {
	err := tx.Send(ctx,
		q.forInts(c.DeletedPending, `DELETE FROM pending WHERE position `+q.In("$1"), nil),
		q.forInts(c.DeletedResults, `DELETE FROM results WHERE position `+q.In("$1"), nil),
		q.forInts(c.DeletedBatches, `DELETE FROM batches WHERE last_member `+q.In("$1"), nil))
	for _, bulk := range [...]struct {
		table *database.Table
		rows  []row
	}{
		{namespacesTable, rowsOf(c.Namespaces, (*Namespace).row)},
		{endpointsTable, rowsOf(c.Endpoints, func(e **Endpoint) row { return (*e).row() })},
		{entries, rowsOf(c.Entries, func(e **Entry) row { return (*e).row(place((*e).Position)) })},
		{oldIDsTable, oldIDRows(c.Entries)},
		{pendingTable, rowsOf(c.Pending, (*Pending).row)},
		{resultsTable, rowsOf(c.Results, (*Result).row)},
		{failedAttemptsTable, rowsOf(c.FailedAttempts, (*FailedAttempt).row)},
		{attemptLog, rowsOf(c.AttemptLog, func(a *[]LoggedAttempt) row { return attemptLogRow(place((*a)[len(*a)-1].Position), *a) })},
		{usageLog, rowsOf(c.UsageLog, func(r *UsageLogRow) row { return r.row(place(r.Position)) })},
		{postingsTable, rowsOf(c.Postings, (*Posting).row)},
		{batchesTable, rowsOf(c.Batches, (*Batch).row)},
		{urlsTable, rowsOf(c.URLs, (*URL).row)},
	} {
		if err == nil && len(bulk.rows) > 0 {
			err = tx.Insert(ctx, bulk.table, bulk.rows)
		}
	}
	if err == nil && len(c.URLs) > 0 {
		err = tx.Send(ctx, markReplaced(c.URLs)...)
	}
	return err
}

func oldIDRows(entries []*Entry) []row {
	var rows []row
	for _, e := range entries {
		if e.EventID == "" {
			continue
		}
		if e.Event == 0 {
			rows = append(rows, row{oldIDKey(e.EventID), e.Position})
		}
		for t := range e.Targets() {
			if t.OldID != "" {
				rows = append(rows, row{oldIDKey(t.OldID), e.Position + t.Offset})
			}
		}
	}
	return rows
}
