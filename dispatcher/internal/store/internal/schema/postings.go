package schema

import (
	"maps"
	"math"
	"slices"
	"strconv"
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
func (q SQL) PostingsOf(entries []Entry) []Posting {
	storedForm := q.tagBlinder(entries)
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
		e.tagNumbers(func(number int64) { add(storedForm(number), e.Position) })
	}
	postings := make([]Posting, 0, len(byTerm))
	for _, term := range slices.Sorted(maps.Keys(byTerm)) {
		postings = append(postings, Posting{term, byTerm[term]})
	}
	return postings
}

// StoredPosting is a posting that has been read and not yet unpacked.
type StoredPosting struct {
	// Span reaches from its first entry to its last.
	Span   Span
	term   int64
	packed []byte
}

// AppendEntries appends the positions, which rise.
func (p *StoredPosting) AppendEntries(positions []int64) ([]int64, error) {
	return appendRising(positions, p.Span.After+1, p.packed)
}

func (p *StoredPosting) deletion() Statement {
	return Statement{SQL: `DELETE FROM postings WHERE term = $1 AND first_entry = $2`, Args: row{p.term, p.Span.After + 1}}
}

const selectPostings = `SELECT term, first_entry - 1, last_entry, entries FROM postings `

func scanPosting(s scanner, p *StoredPosting) error {
	return s.Scan(&p.term, &p.Span.After, &p.Span.Last, &p.packed)
}

// segmentsPerRead is how many segments one statement looks into for a tag.
const segmentsPerRead = 256

// Postings reads up to limit of a term's postings: all that list an entry in the front of a span, and
// perhaps one more. It also returns that front.
func (q SQL) Postings(term Term, sp Span, order Order, limit int, into *[]StoredPosting) (Statement, Span) {
	if !term.isTag {
		return Statement{
			SQL: selectPostings + `WHERE term = $1 AND first_entry <= $3 AND first_entry >= coalesce(
				(SELECT first_entry FROM postings WHERE term = $1 AND first_entry <= $2 AND first_entry > $5 ORDER BY first_entry DESC LIMIT 1), $2)` +
				order.by("first_entry") + ` LIMIT $4`,
			Args: row{term.number, sp.After, sp.Last, int64(limit), baseOf(sp.Last)}, Each: collect(into, scanPosting),
		}, sp
	}
	orderBy := ` ORDER BY term, first_entry`
	if order == NewestFirst {
		sp, orderBy = sp.Above(sp.Last-segmentsPerRead<<segmentBits), ` ORDER BY term DESC, first_entry DESC`
	} else {
		sp = sp.UpTo(sp.After + segmentsPerRead<<segmentBits)
	}
	args := row{sp.After, sp.Last, int64(limit)}
	listed := func(form Term) string {
		var numbers []int64
		for segment := (sp.After + 1) >> segmentBits; segment <= sp.Last>>segmentBits; segment++ {
			numbers = append(numbers, form.at(segment<<segmentBits))
		}
		args = append(args, q.Ints(numbers))
		// Adding 0 keeps the planner from going through all terms by age.
		return selectPostings + `WHERE term ` + q.In("$"+strconv.Itoa(len(args))) + ` AND last_entry > $1 AND first_entry + 0 <= $2` + orderBy + ` LIMIT $3`
	}
	sql := listed(term)
	if q.Keys != nil {
		sql = `SELECT * FROM (` + sql + `) AS plain UNION SELECT * FROM (` + listed(Term{blindTagNumber(q.Keys, term.number), true}) + `) AS blinded` +
			order.by("last_entry") + ` LIMIT $3`
	}
	return Statement{SQL: sql, Args: args, Each: collect(into, scanPosting)}, sp
}

// TagPostings reads postings among which are all that list one of a namespace's entries by a tag.
func (q SQL) TagPostings(entries []Entry, into *[]StoredPosting) Statement {
	var numbers []int64
	first, last := Everything.Last, int64(0)
	for i := range entries {
		e := &entries[i]
		e.tagNumbers(func(number int64) {
			numbers, first, last = append(numbers, number), min(first, e.Position), max(last, e.Position)
			if q.Keys != nil {
				numbers = append(numbers, blindTagNumber(q.Keys, number))
			}
		})
	}
	if len(numbers) == 0 {
		return Statement{}
	}
	return Statement{
		SQL:  selectPostings + `WHERE term ` + q.In("$1") + ` AND last_entry >= $2 AND first_entry + 0 <= $3`,
		Args: row{q.Ints(numbers), first, last}, Each: collect(into, scanPosting),
	}
}

// Unlist takes entries out of postings. It returns the statements that delete those that list any, and
// the postings that replace them.
func (SQL) Unlist(entries []Entry, postings []StoredPosting) (deletions []Statement, remaining []Posting, _ error) {
	gone := make(map[int64]bool, len(entries))
	for i := range entries {
		gone[entries[i].Position] = true
	}
	for i := range postings {
		p := &postings[i]
		listed, err := p.AppendEntries(nil)
		if err != nil {
			return nil, nil, err
		}
		kept := slices.DeleteFunc(listed, func(position int64) bool { return gone[position] })
		if len(kept) == len(listed) {
			continue
		}
		deletions = append(deletions, p.deletion())
		if len(kept) > 0 {
			remaining = append(remaining, Posting{p.term, kept})
		}
	}
	return deletions, remaining, nil
}

// DeletePostings deletes up to limit of the postings in a span that have no entry left in their range.
func (q SQL) DeletePostings(sp Span, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM postings WHERE (term, first_entry) IN (SELECT term, first_entry FROM postings AS p ` + q.Using("postings_by_age") + `
		WHERE first_entry > $1 AND first_entry <= $2 AND coalesce(
			(SELECT position FROM entries WHERE position >= p.first_entry ORDER BY position LIMIT 1), last_entry + 1) > last_entry
		ORDER BY first_entry LIMIT $3) RETURNING first_entry`, Args: row{sp.After, sp.Last, int64(limit)}, Each: column(deleted)}
}

// Term is something that postings list entries by.
type Term struct {
	number int64
	isTag  bool
}

// Numbered makes a Term of a TenantTerm, a FieldTerm or an endpoint's number.
func Numbered(number int64) Term { return Term{number: number} }

// Most tags belong to one event, so each takes a row. In the order of a hash, every such row would land
// on another page of the table. A tag therefore has a different number in each segment of the log, with
// the segment above the hash: a batch of postings writes few pages, and a search looks into every segment.
//
// From the top, the number has the sign, which no other term has, 8 bits of the namespace, the segment and the hash.
const (
	segmentBits = 17
	tagHashBits = 63 - 8 - (positionBits - segmentBits)
)

// TagTerm finds the events that may have a tag, in the namespace with that number.
func TagTerm(namespace int64, tag string) Term {
	return Term{math.MinInt64 | namespace&0xff<<(63-8) | (hash('g', tag)>>1+namespace)&(1<<tagHashBits-1), true}
}

// at is the number under which the term lists an entry.
func (t Term) at(position int64) int64 {
	if !t.isTag {
		return t.number
	}
	return t.number | (position-baseOf(position))>>segmentBits<<tagHashBits
}

// tagNumbers calls each with the number of each of an entry's tags.
func (e *Entry) tagNumbers(each func(number int64)) {
	for _, tag := range e.Tags {
		each(TagTerm(NamespaceOf(e.Position), tag).at(e.Position))
	}
}

// WithFewTags returns the first entries, at least one, up to where they have limit different tags.
func WithFewTags(entries []Entry, limit int) []Entry {
	tags := map[string]bool{}
	for i := range entries {
		if len(tags) >= limit {
			return entries[:i]
		}
		for _, tag := range entries[i].Tags {
			tags[tag] = true
		}
	}
	return entries
}
