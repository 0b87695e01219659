package schema

import (
	"errors"
	"maps"
	"slices"
)

var postingsTable = newTable("postings", "term first_entry last_entry entries:b")

// Posting lists, by position, entries that have a term. A term's postings do not overlap.
type Posting struct {
	Term    int64
	Entries []int64
}

func (p *Posting) row() row {
	first := p.Entries[0]
	return row{p.Term, first, p.Entries[len(p.Entries)-1], packRising(first, p.Entries)}
}

// PostingsOf returns the postings for entries, which must come by position.
func PostingsOf(entries []Entry) []Posting {
	byTerm, tenants, fields := map[int64][]int64{}, map[string]int64{}, map[string]int64{}
	add := func(term, position int64) {
		if list := byTerm[term]; term != 0 && (len(list) == 0 || list[len(list)-1] != position) {
			byTerm[term] = append(list, position)
		}
	}
	for i := range entries {
		e := &entries[i]
		if _, known := tenants[e.Tenant]; !known {
			tenants[e.Tenant] = TenantTerm(e.Tenant)
		}
		if _, known := fields[e.Field]; !known {
			fields[e.Field] = FieldTerm(e.Field)
		}
		add(tenants[e.Tenant], e.Position)
		add(fields[e.Field], e.Position)
		for t := range e.Targets() {
			add(t.Endpoint, e.Position)
		}
	}
	postings := make([]Posting, 0, len(byTerm))
	for _, term := range slices.Sorted(maps.Keys(byTerm)) {
		postings = append(postings, Posting{term, byTerm[term]})
	}
	return postings
}

// Postings reads up to limit of a term's postings: all that list an entry in a span, and perhaps one more.
func (SQL) Postings(term int64, sp Span, order Order, limit int, into *[]Posting) Statement {
	return Statement{
		SQL: `SELECT first_entry, entries FROM postings WHERE term = $1 AND first_entry <= $3 AND first_entry >= coalesce(
			(SELECT first_entry FROM postings WHERE term = $1 AND first_entry <= $2 AND first_entry > $5 ORDER BY first_entry DESC LIMIT 1), $2)` +
			order.by("first_entry") + ` LIMIT $4`,
		Args: row{term, sp.After, sp.Last, int64(limit), baseOf(sp.Last)},
		Each: collect(into, func(s scanner, p *Posting) error {
			var first int64
			var packed []byte
			scanErr := s.Scan(&first, &packed)
			entries, err := unpackRising(first, packed)
			*p = Posting{term, entries}
			return errors.Join(scanErr, err)
		}),
	}
}

// DeletePostings deletes up to limit of the postings in a span that have no entry left in their range.
func (q SQL) DeletePostings(sp Span, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM postings WHERE (term, first_entry) IN (SELECT term, first_entry FROM postings AS p ` + q.Using("postings_by_age") + `
		WHERE first_entry > $1 AND first_entry <= $2 AND coalesce(
			(SELECT position FROM entries WHERE position >= p.first_entry ORDER BY position LIMIT 1), last_entry + 1) > last_entry
		ORDER BY first_entry LIMIT $3) RETURNING first_entry`, Args: row{sp.After, sp.Last, int64(limit)}, Each: column(deleted)}
}
