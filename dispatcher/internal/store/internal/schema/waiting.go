package schema

import "time"

// RetriesDueAfter reads, by position, up to limit of an endpoint's deliveries in a span whose retries are due after a time.
func (q SQL) RetriesDueAfter(endpoint int64, sp Span, after time.Time, limit int, into *[]int64) Statement {
	// Adding 0 keeps the planner from sorting all of the retries for each batch.
	return Statement{
		SQL: `SELECT position FROM pending ` + q.Using("pending_by_endpoint") + `
			WHERE endpoint = $1 AND position > $2 AND position <= $3 AND due_at + 0 > $4 ORDER BY position LIMIT $5`,
		Args: row{endpoint, sp.After, sp.Last, Micros(after), int64(limit)}, Each: column(into),
	}
}

// MakeDue moves to a time those of the deliveries' retries that are due after it, and lists them.
func (q SQL) MakeDue(positions []int64, at time.Time, moved *[]int64) Statement {
	if len(positions) == 0 {
		return Statement{}
	}
	return Statement{
		SQL:  `UPDATE pending ` + q.Using("") + ` SET due_at = $2, scheduled_at = $2 WHERE position ` + q.In("$1") + ` AND due_at > $2 RETURNING position`,
		Args: row{q.Ints(positions), Micros(at)}, Each: column(moved),
	}
}

// CountWaiting counts an endpoint's pending rows whose events lie in a span.
func (q SQL) CountWaiting(endpoint int64, events Span, into *int) Statement {
	return Statement{
		SQL:  `SELECT count(*) FROM pending ` + q.Using("pending_by_endpoint") + ` WHERE endpoint = $1 AND position > $2 AND event > $2 AND event <= $3`,
		Args: row{endpoint, events.After, events.Last}, Each: single(into),
	}
}
