package schema

import (
	"context"
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// Assumptions are what a transaction takes for granted in place of reading it first.
type Assumptions struct {
	// Before and After are the namespaces as the writer last saw them, and as its changes leave those.
	// Peers may have added entries since, but not changed an endpoint.
	Before, After []Namespace
	// UnusedKeys are key hashes that no event has. Untried are deliveries that wait for their first attempt.
	UnusedKeys, Untried []int64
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
func (q SQL) WriteOptimistic(ctx context.Context, tx database.Tx, c *Changes, a *Assumptions) error {
	heads := map[int64]int64{}
	var numbers, seen, revisions, taken, latest []int64
	for i := range a.Before {
		before, after := &a.Before[i], &a.After[i]
		heads[before.Number] = before.Head
		numbers, seen, revisions = append(numbers, before.Number), append(seen, before.Head), append(revisions, before.Revision)
		taken, latest = append(taken, after.Head-before.Head), append(latest, after.LatestAt)
	}
	err := tx.Send(ctx, Statement{SQL: `SELECT entrega_wrong_guess() WHERE cardinality($1::bigint[]) <> (
			SELECT count(*) FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS seen (number, head, revision, latest_at)
			JOIN namespaces AS n USING (number, revision) WHERE n.head >= seen.head AND n.latest_at <= seen.latest_at + $5)
		OR (SELECT count(*) FROM entries WHERE key_hash <> 0 AND key_hash = ANY($6)) > 0 OR EXISTS (` + q.notUntried("$7") + `)`,
		Args: row{numbers, seen, revisions, latest, ClockTolerance.Microseconds(), a.UnusedKeys, a.Untried}})
	if err != nil {
		return err
	}
	err = q.write(ctx, tx, c, entriesAtHead, attemptLogAtHead, usageLogAtHead, func(position int64) int64 {
		return baseOf(position) + position - heads[NamespaceOf(position)]
	})
	if err != nil {
		return err
	}
	return tx.Send(ctx, Statement{SQL: `UPDATE namespaces AS n SET head = head + taken, latest_at = greatest(n.latest_at, given.latest_at)
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS given (number, taken, latest_at) WHERE n.number = given.number`,
		Args: row{numbers, taken, latest}})
}
