package schema

import (
	"strings"
	"time"
)

func (q SQL) selectEntries() string { return `SELECT ` + q.entryColumns() + ` FROM entries AS e ` }

// EntryFilter selects entries. Empty fields do not filter.
type EntryFilter struct {
	Tenant, Field string
	// EventsOnly leaves copies out.
	EventsOnly bool
	// Unfinished keeps the events that may have a delivery without a result.
	Unfinished bool
	// MayHaveTag and MayGoTo, an endpoint's number, leave out most of the entries that do not. The reader checks the rest.
	MayHaveTag string
	MayGoTo    int64
}

// detailsHold keeps the entries among whose packed details some bytes occur.
func (q SQL) detailsHold(where *conditions, packed packer) {
	if q.Remote() {
		where.add(`position(%s IN details) > 0`, []byte(packed))
	} else {
		where.add(`instr(details, %s) > 0`, []byte(packed))
	}
}

func (q SQL) apply(f EntryFilter, where *conditions) {
	if f.Tenant != "" {
		where.add(`tenant = %s`, f.Tenant)
	}
	if f.Field != "" {
		where.add(`field = %s`, f.Field)
	}
	if f.EventsOnly {
		where.terms = append(where.terms, `event = 0`)
	}
	if f.MayHaveTag != "" && q.Keys == nil {
		var p packer
		p.text(f.MayHaveTag)
		q.detailsHold(where, p)
	}
	if f.MayGoTo != 0 {
		var p packer
		p.number(f.MayGoTo - baseOf(f.MayGoTo))
		q.detailsHold(where, p)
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
	q.apply(f, &where)
	sql := q.selectEntries() + q.Using("") + where.String() + order.by("position") + ` LIMIT ` + where.bind(int64(limit))
	return Statement{SQL: sql, Args: where.args, Each: collect(into, q.scanEntry)}
}

// EntriesAt reads entries by position.
func (q SQL) EntriesAt(positions []int64, f EntryFilter, order Order, into *[]Entry) Statement {
	if len(positions) == 0 {
		return Statement{}
	}
	var where conditions
	listed := q.among(&where, "position", positions)
	q.apply(f, &where)
	each := keepLast(into, collect(into, q.scanEntry), func(e *Entry) bool { return listed(e.Position) })
	return Statement{SQL: q.selectEntries() + q.Using("") + where.String() + order.by("position"), Args: where.args, Each: each}
}

// EntriesNear reads, by position, entries among which are all that cover one of the positions.
func (q SQL) EntriesNear(positions []int64, into *[]Entry) Statement {
	if sp, dense := denseSpan(positions); dense {
		return q.EntriesIn(sp, EntryFilter{}, OldestFirst, int(sp.Last-sp.After), into)
	}
	list := `SELECT ` + nearest("listed.value") + ` FROM ` + q.Listed("$1")
	if q.Remote() {
		// As an array, it cannot be planned as a join that reads the whole table.
		list = q.In(`ARRAY(` + list + `)`)
	} else {
		list = `IN (` + list + `)`
	}
	return q.forInts(positions, q.selectEntries()+`WHERE position `+list+` ORDER BY position`, collect(into, q.scanEntry))
}

// EntriesSince reads up to limit of what the namespace has gained since it was as n shows it, with
// those payloads that are no larger than maxSize.
func (q SQL) EntriesSince(n *Namespace, maxSize, limit int, into *[]Entry) Statement {
	return Statement{
		SQL: `SELECT ` + q.entryColumns() + `, CASE WHEN size <= $3 THEN payload ELSE $5 END FROM entries
			WHERE position > $1 AND position < $2 ORDER BY position LIMIT $4`,
		Args: row{n.Head, (n.Number + 1) << positionBits, int64(maxSize), int64(limit), []byte{}},
		Each: collect(into, func(s scanner, e *Entry) error {
			if err := q.scanEntryAnd(s, e, &e.Payload); err != nil {
				return err
			}
			return e.openPayload()
		}),
	}
}

// EntriesByKey reads the events that have one of the key hashes.
func (q SQL) EntriesByKey(hashes []int64, into *[]Entry) Statement {
	return q.entriesByStoredHash(q.keyHashForms(hashes), into)
}

// CopiesByKey reads the copies that have a RedeliveryKeyHash.
func (q SQL) CopiesByKey(hash int64, into *[]Entry) Statement {
	forms := []int64{hash}
	if q.Keys != nil {
		forms = append(forms, blindCopyHash(q.Keys, hash))
	}
	return q.entriesByStoredHash(forms, into)
}

func (q SQL) entriesByStoredHash(hashes []int64, into *[]Entry) Statement {
	return q.forInts(hashes, q.selectEntries()+q.Using("entries_by_key")+` WHERE key_hash <> 0 AND key_hash `+q.In("$1"), collect(into, q.scanEntry))
}

// KeyedEvents reads the positions in a span of up to limit of the events that may have an idempotency
// key, for one tenant or with "" for any.
func (q SQL) KeyedEvents(namespace, tenant, key string, sp Span, order Order, limit int, into *[]int64) Statement {
	var anyTenant int64
	if tenant == "" {
		anyTenant = keyTenantMask
	}
	var where conditions
	// Adding 0 keeps the planner from walking the log in order.
	where.within("position + 0", sp)
	var selects []string
	for _, hash := range q.keyHashForms([]int64{KeyHash(namespace, tenant, key)}) {
		selects = append(selects, `SELECT position + 0 AS found FROM entries `+q.Using("entries_by_key")+where.String()+
			` AND key_hash <> 0 AND key_hash BETWEEN `+where.bind(hash&^anyTenant)+` AND `+where.bind(hash|anyTenant))
	}
	sql := strings.Join(selects, ` UNION ALL `) + order.by("found") + ` LIMIT ` + where.bind(int64(limit))
	return Statement{SQL: sql, Args: where.args, Each: column(into)}
}

// MissedEvents reads up to limit of the events in a span whose first delivery to an endpoint was a copy.
func (q SQL) MissedEvents(endpoint int64, sp Span, order Order, limit int, into *[]int64) Statement {
	return Statement{SQL: `SELECT event FROM entries ` + q.Using("entries_missed") + `
		WHERE key_hash < 0 AND key_hash = $1 AND event > $2 AND event <= $3` + order.by("event") + ` LIMIT $4`,
		Args: row{-endpoint, sp.After, sp.Last, int64(limit)}, Each: column(into)}
}

// LatestEvents reads the position of each tenant's last event in a span.
func (q SQL) LatestEvents(sp Span, into map[string]int64) Statement {
	return Statement{
		SQL:  `SELECT tenant, max(position) FROM entries ` + q.Using("") + ` WHERE position > $1 AND position <= $2 AND event = 0 GROUP BY tenant`,
		Args: row{sp.After, sp.Last}, Each: pairs(into),
	}
}

// CountEntries counts those that begin in a span.
func (SQL) CountEntries(sp Span, into *int) Statement {
	return Statement{SQL: `SELECT count(*) FROM entries WHERE position > $1 AND position <= $2`, Args: row{sp.After, sp.Last}, Each: single(into)}
}

// CopiesOf reads the copies of events, by position.
func (q SQL) CopiesOf(events []int64, into *[]Entry) Statement {
	if len(events) == 0 {
		return Statement{}
	}
	where := conditions{terms: []string{`event <> 0`}}
	listed := q.among(&where, "event", events)
	each := keepLast(into, collect(into, q.scanEntry), func(e *Entry) bool { return listed(e.Event) })
	return Statement{SQL: q.selectEntries() + q.Using("entries_by_event") + where.String() + ` ORDER BY position + 0`, Args: where.args, Each: each}
}

// Payloads reads and decompresses the payloads of events, by position.
func (q SQL) Payloads(events []int64, into map[int64][]byte) Statement {
	return q.eachStoredPayload(events, func(p *StoredPayload) (err error) {
		into[p.Position], err = p.Decode(nil)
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

// Extent is the positions of an entry, without its content.
type Extent struct {
	Position, Width, Event int64
	Size                   int
}

// Span holds the entry and its deliveries.
func (e Extent) Span() Span { return Span{e.Position - 1, e.Position + e.Width} }

func scanExtent(s scanner, e *Extent) error { return s.Scan(&e.Position, &e.Width, &e.Event, &e.Size) }

// Extents reads the first entries of a span.
func (SQL) Extents(sp Span, limit int, into *[]Extent) Statement {
	return Statement{
		SQL:  `SELECT position, width, event, size FROM entries WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
		Args: row{sp.After, sp.Last, int64(limit)}, Each: collect(into, scanExtent),
	}
}

// CopyExtents reads up to limit of the copies of the events in a span, by event.
func (q SQL) CopyExtents(events Span, limit int, into *[]Extent) Statement {
	return Statement{
		SQL: `SELECT position, width, event, size FROM entries ` + q.Using("entries_by_event") + `
			WHERE event <> 0 AND event > $1 AND event <= $2 ORDER BY event LIMIT $3`,
		Args: row{events.After, events.Last, int64(limit)}, Each: collect(into, scanExtent),
	}
}

// SomeCopiesOf reads up to limit of the copies of events.
func (q SQL) SomeCopiesOf(events []int64, limit int, into *[]Entry) Statement {
	return Statement{
		SQL:  q.selectEntries() + q.Using("entries_by_event") + ` WHERE event <> 0 AND event ` + q.In("$1") + ` LIMIT $2`,
		Args: row{q.Ints(events), int64(limit)}, Each: collect(into, q.scanEntry),
	}
}

// Needed reads positions whose event must stay: the deliveries in a span that wait or that ended between
// two times, and the events in it that have such a copy.
func (q SQL) Needed(sp Span, from, to time.Time, into *[]int64) Statement {
	return Statement{SQL: `SELECT position FROM pending ` + q.Using("") + ` WHERE position > $1 AND position <= $2
		UNION ALL SELECT position FROM results ` + q.Using("") + ` WHERE position > $1 AND position <= $2 AND ended_at BETWEEN $3 AND $4
		UNION ALL SELECT event FROM entries AS e ` + q.Using("entries_by_event") + ` WHERE event <> 0 AND event > $1 AND event <= $2
			AND coalesce((SELECT ended_at FROM results WHERE position = e.position), $3) BETWEEN $3 AND $4`,
		Args: row{sp.After, sp.Last, Micros(from), Micros(to)}, Each: column(into)}
}

// maxListedWidth is the width up to which a span's positions are listed, to share one statement with others'.
const maxListedWidth = 8

// DeleteSpans deletes the entries in spans with all that their deliveries have.
func (q SQL) DeleteSpans(spans []Span) []Statement {
	tables := [...]struct{ name, key string }{{"entries", "position"}, {"results", "position"}, {"pending", "position"}, {"failed_attempts", "delivery"}}
	var statements []Statement
	var listed []int64
	for _, sp := range spans {
		if sp.Last-sp.After <= maxListedWidth {
			for position := sp.After + 1; position <= sp.Last; position++ {
				listed = append(listed, position)
			}
			continue
		}
		for _, t := range tables {
			statements = append(statements, Statement{
				SQL: `DELETE FROM ` + t.name + ` WHERE ` + t.key + ` > $1 AND ` + t.key + ` <= $2`, Args: row{sp.After, sp.Last},
			})
		}
	}
	for _, t := range tables {
		statements = append(statements, q.forInts(listed, `DELETE FROM `+t.name+` WHERE `+t.key+` `+q.In("$1"), nil))
	}
	return statements
}
