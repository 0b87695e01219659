package schema

import (
	"context"
	"fmt"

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

	// successes has the numbers of the endpoints that SaveEndpoint has left out of Endpoints.
	successes map[successCount][]int64
}

// Write sends the changes to a transaction that has locked their namespaces.
func (q SQL) Write(ctx context.Context, tx database.Tx, c *Changes) error {
	return q.write(ctx, tx, c, entriesTable, attemptLogTable, usageLogTable, func(position int64) int64 { return position })
}

func (q SQL) write(ctx context.Context, tx database.Tx, c *Changes, entries, attemptLog, usageLog *database.Table, place func(int64) int64) error {
	err := tx.Send(ctx, append(q.countSuccesses(c.successes),
		q.forInts(c.DeletedPending, `DELETE FROM pending WHERE position `+q.In("$1"), nil),
		q.forInts(c.DeletedResults, `DELETE FROM results WHERE position `+q.In("$1"), nil),
		q.forInts(c.DeletedBatches, `DELETE FROM batches WHERE last_member `+q.In("$1"), nil))...)
	for _, bulk := range [...]struct {
		table *database.Table
		rows  []row
	}{
		{namespacesTable, Map(c.Namespaces, (*Namespace).row)},
		{endpointsTable, Map(c.Endpoints, func(e **Endpoint) row { return q.endpointRow(*e) })},
		{entries, Map(c.Entries, func(e **Entry) row { return (*e).row(place((*e).Position)) })},
		{oldIDsTable, oldIDRows(c.Entries)},
		{pendingTable, Map(c.Pending, (*Pending).row)},
		{resultsTable, Map(c.Results, (*Result).row)},
		{failedAttemptsTable, Map(c.FailedAttempts, (*FailedAttempt).row)},
		{attemptLog, Map(c.AttemptLog, func(a *[]LoggedAttempt) row { return attemptLogRow(place((*a)[len(*a)-1].Position), *a) })},
		{usageLog, Map(c.UsageLog, func(r *UsageLogRow) row { return r.row(place(r.Position)) })},
		{postingsTable, Map(c.Postings, (*Posting).row)},
		{batchesTable, Map(c.Batches, (*Batch).row)},
		{urlsTable, Map(c.URLs, (*URL).row)},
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

// Assumptions are what a transaction takes for granted in place of reading it first.
type Assumptions struct {
	// Before and After are the namespaces as the writer last saw them, and as its changes leave those.
	// Peers may have added entries since, but not changed an endpoint.
	Before, After []Namespace
	// UnusedKeys are key hashes that no event has.
	UnusedKeys []int64
	// Waiting are deliveries that have not ended, and Attempts how many attempts each of them has had.
	Waiting, Attempts []int64
}

// These tables take a position's distance from the head, and add the head that the namespace really has.
var (
	entriesAtHead    = atHead(entriesTable, `c1, greatest(c2, n.latest_at), c3, c4, c5, c6, c7, c8, c9`)
	attemptLogAtHead = atHead(attemptLogTable, `c1`)
)

func atHead(table *database.Table, otherColumns string) *database.Table {
	moved := *table
	moved.Select = fmt.Sprintf(`SELECT n.head + (c0 & %d), %s FROM given JOIN namespaces AS n ON n.number = c0 >> %d`,
		int64(1)<<positionBits-1, otherColumns, positionBits)
	return &moved
}

// WriteOptimistic is Write for a remote database, in a transaction whose lock has been sent but not yet
// answered. The changes' entries and attempts move up by whatever peers have added, and the commit fails
// with ErrOptimisticConflict unless the assumptions hold.
//
// Revisions and lease tokens do not move, since they need only grow. They do: each lies above the head that the
// writer saw, which no earlier one does while the namespace's revision is the same, and at or below the new head.
func (q SQL) WriteOptimistic(ctx context.Context, tx database.Tx, c *Changes, a *Assumptions) error {
	heads := map[int64]int64{}
	var numbers, seen, revisions, revised, taken, latest []int64
	for i := range a.Before {
		before, after := &a.Before[i], &a.After[i]
		heads[before.Number] = before.Head
		numbers, seen, revisions = append(numbers, before.Number), append(seen, before.Head), append(revisions, before.Revision)
		revised, taken, latest = append(revised, after.Revision), append(taken, after.Head-before.Head), append(latest, after.LatestAt)
	}
	err := tx.Send(ctx, Statement{SQL: `SELECT entrega_wrong_guess() WHERE cardinality($1::bigint[]) <> (
			SELECT count(*) FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS seen (number, head, revision, latest_at)
			JOIN namespaces AS n USING (number, revision) WHERE n.head >= seen.head AND n.latest_at <= seen.latest_at + $5)
		OR (SELECT count(*) FROM entries WHERE key_hash <> 0 AND key_hash = ANY($6)) > 0
		OR EXISTS (` + notWaiting(`unnest($7::bigint[], $8::bigint[]) AS listed (value, attempts)`, "listed.attempts") + `)`,
		Args: row{numbers, seen, revisions, latest, ClockTolerance.Microseconds(), q.keyHashForms(a.UnusedKeys), a.Waiting, a.Attempts}})
	if err != nil {
		return err
	}
	err = q.write(ctx, tx, c, entriesAtHead, attemptLogAtHead, usageLogAtHead, func(position int64) int64 {
		return baseOf(position) + position - heads[NamespaceOf(position)]
	})
	if err != nil {
		return err
	}
	return tx.Send(ctx, Statement{SQL: `UPDATE namespaces AS n SET head = head + taken, latest_at = greatest(n.latest_at, given.latest_at), revision = revised
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS given (number, taken, latest_at, revised) WHERE n.number = given.number`,
		Args: row{numbers, taken, latest, revised}})
}
