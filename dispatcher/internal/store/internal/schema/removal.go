package schema

import "time"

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
		SQL:  selectEntries + q.Using("entries_by_event") + ` WHERE event <> 0 AND event ` + q.In("$1") + ` LIMIT $2`,
		Args: row{q.Ints(events), int64(limit)}, Each: collect(into, scanEntry),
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
