package schema

import "time"

const selectEntries = `SELECT ` + entryColumns + ` FROM entries AS e `

// EntryFilter selects entries. Empty fields do not filter.
type EntryFilter struct {
	Tenant, Field string
	// EventsOnly leaves copies out.
	EventsOnly bool
	// Unfinished keeps the events that may have a delivery without a result.
	Unfinished bool
}

func (f EntryFilter) apply(where *conditions) {
	if f.Tenant != "" {
		where.add(`tenant = %s`, f.Tenant)
	}
	if f.Field != "" {
		where.add(`field = %s`, f.Field)
	}
	if f.EventsOnly {
		where.terms = append(where.terms, `event = 0`)
	}
	if f.Unfinished {
		where.terms = append(where.terms, `(width > 1 OR width = 1 AND (SELECT status FROM results WHERE position = e.position + 1) IS NULL)`)
	}
}

// nearest is the position of the last entry at or below a position, which covers it if any does.
func nearest(position string) string {
	return `(SELECT position FROM entries WHERE position <= ` + position + ` ORDER BY position DESC LIMIT 1)`
}

// uncovered is true of a position that no entry covers.
func uncovered(position string) string {
	return `coalesce((SELECT position + width FROM entries WHERE position <= ` + position + ` ORDER BY position DESC LIMIT 1), 0) < ` + position
}

// EntriesIn reads up to limit of the entries that cover a position in a span.
func (q SQL) EntriesIn(sp Span, f EntryFilter, order Order, limit int, into *[]Entry) Statement {
	var where conditions
	after := where.bind(sp.After)
	where.terms = append(where.terms, `position >= coalesce(`+nearest(after)+`, 0) AND position + width > `+after)
	where.add(`position <= %s`, sp.Last)
	f.apply(&where)
	sql := selectEntries + q.Using("") + where.String() + order.by("position") + ` LIMIT ` + where.bind(int64(limit))
	return Statement{SQL: sql, Args: where.args, Each: collect(into, scanEntry)}
}

// EntriesAt reads entries by position.
func (q SQL) EntriesAt(positions []int64, f EntryFilter, order Order, into *[]Entry) Statement {
	if len(positions) == 0 {
		return Statement{}
	}
	var where conditions
	where.add(`position `+q.In("%s"), q.Ints(positions))
	f.apply(&where)
	return Statement{SQL: selectEntries + q.Using("") + where.String() + order.by("position"), Args: where.args, Each: collect(into, scanEntry)}
}

// EntriesNear reads, by position, entries among which are all that cover one of the positions.
func (q SQL) EntriesNear(positions []int64, into *[]Entry) Statement {
	list := `SELECT ` + nearest("listed.value") + ` FROM ` + q.Listed("$1")
	if q.Remote() {
		// As an array, it cannot be planned as a join that reads the whole table.
		list = q.In(`ARRAY(` + list + `)`)
	} else {
		list = `IN (` + list + `)`
	}
	return q.forInts(positions, selectEntries+`WHERE position `+list+` ORDER BY position`, collect(into, scanEntry))
}

// EntriesSince reads up to limit of what the namespace has gained since it was as n shows it, with
// those payloads that are no larger than maxSize.
func (SQL) EntriesSince(n *Namespace, maxSize, limit int, into *[]Entry) Statement {
	return Statement{
		SQL: `SELECT ` + entryColumns + `, CASE WHEN size <= $3 THEN payload ELSE $5 END FROM entries
			WHERE position > $1 AND position < $2 ORDER BY position LIMIT $4`,
		Args: row{n.Head, (n.Number + 1) << positionBits, int64(maxSize), int64(limit), []byte{}},
		Each: collect(into, func(s scanner, e *Entry) error { return scanEntryAnd(s, e, &e.Payload) }),
	}
}

// EntriesByKey reads the events that have one of the key hashes.
func (q SQL) EntriesByKey(hashes []int64, into *[]Entry) Statement {
	return q.forInts(hashes, selectEntries+q.Using("entries_by_key")+` WHERE key_hash <> 0 AND key_hash `+q.In("$1"), collect(into, scanEntry))
}

// CopiesOf reads the copies of events, by position.
func (q SQL) CopiesOf(events []int64, into *[]Entry) Statement {
	return q.forInts(events, selectEntries+q.Using("entries_by_event")+` WHERE event <> 0 AND event `+q.In("$1")+` ORDER BY position + 0`,
		collect(into, scanEntry))
}

// Payloads reads and decompresses the payloads of events, by position.
func (q SQL) Payloads(events []int64, into map[int64][]byte) Statement {
	return q.forInts(events, `SELECT position, payload FROM entries WHERE position `+q.In("$1"), func(s scanner) error {
		var position int64
		var stored []byte
		err := s.Scan(&position, &stored)
		if err == nil {
			into[position], err = Decompress(stored)
		}
		return err
	})
}

// LastBefore finds, in a span whose creation times never go back, the position that parts the entries
// made before a time from the rest. Bisecting saves an index that every publish would have to pay for.
func (SQL) LastBefore(run Span, at time.Time, into *int64) Statement {
	const middle = `low + (high - low + 1) / 2`
	const before = `coalesce((SELECT created_at FROM entries WHERE position >= ` + middle + ` AND position <= high ORDER BY position LIMIT 1), $3) < $3`
	return Statement{SQL: `WITH RECURSIVE bisection (low, high) AS (
			SELECT CAST($1 AS bigint), CAST($2 AS bigint)
			UNION ALL
			SELECT CASE WHEN ` + before + ` THEN ` + middle + ` ELSE low END, CASE WHEN ` + before + ` THEN high ELSE ` + middle + ` - 1 END
			FROM bisection WHERE low < high)
		SELECT low + coalesce((SELECT width FROM entries WHERE position = low AND position > $1), 0) FROM bisection WHERE low >= high`,
		Args: row{run.After, run.Last, at.UnixMicro()}, Each: single(into)}
}
