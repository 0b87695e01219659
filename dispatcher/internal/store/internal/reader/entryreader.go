package reader

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

const (
	// Most lists need only a term's first posting, so each read takes four times as many as the one before.
	minPostingsPerRead, maxPostingsPerRead = 4, 128
	// maxPostingsPerStep bounds how long a search goes without a look at its deadline.
	maxPostingsPerStep = 1024
)

// EntryReader reads a namespace's entries in one direction. Each span that it is given must lie
// beyond what it has read already.
type EntryReader struct {
	search *Search

	indexed int64
	filter  schema.EntryFilter
	order   schema.Order
	terms   []termReader
}

// NewEntryReader takes terms that all wanted entries have, which let it pass over the others.
func (s *Search) NewEntryReader(n *schema.Namespace, f schema.EntryFilter, order schema.Order, terms ...schema.Term) *EntryReader {
	r := &EntryReader{search: s, indexed: n.Indexed, filter: f, order: order}
	for _, term := range terms {
		if term != (schema.Term{}) {
			r.terms = append(r.terms, termReader{term: term, unread: n.Span().UpTo(n.Indexed), perRead: minPostingsPerRead})
		}
	}
	return r
}

// NextEntries is one step of a reader with one term, which may be 0.
func (s *Search) NextEntries(
	n *schema.Namespace, sp schema.Span, term int64, f schema.EntryFilter, order schema.Order, limit int,
) (entries []schema.Entry, rest schema.Span, err error) {
	return s.NewEntryReader(n, f, order, schema.Numbered(term)).Next(sp, limit)
}

// Next reads up to limit entries from the front of a span, and returns what is left of that.
func (r *EntryReader) Next(sp schema.Span, limit int) (entries []schema.Entry, rest schema.Span, err error) {
	part, posted := r.front(sp)
	if posted {
		positions, left, err := r.nextPosted(part, limit)
		if err == nil {
			err = r.search.Run(r.search.SQL.EntriesAt(positions, r.filter, r.order, &entries))
		}
		return entries, r.order.From(sp, left), err
	}
	err = r.search.Run(r.search.SQL.EntriesIn(part, r.filter, r.order, limit, &entries))
	if len(entries) == limit {
		part = entries[limit-1].Span()
	}
	return entries, r.order.Past(sp, part), err
}

// NextSieved is Next for a reader that gives the entries to a new sieve.
func (r *EntryReader) NextSieved(sp schema.Span, limit int, sieve *schema.Sieve) (rest schema.Span, err error) {
	part, posted := r.front(sp)
	if posted {
		positions, left, err := r.nextPosted(part, limit)
		if err == nil {
			err = r.search.Run(r.search.SQL.SieveAt(positions, r.filter, r.order, sieve))
		}
		return r.order.From(sp, left), err
	}
	err = r.search.Run(r.search.SQL.SieveIn(part, r.filter, r.order, limit, sieve))
	if sieve.Rows == limit {
		part = schema.At(sieve.Last)
	}
	return r.order.Past(sp, part), err
}

// front returns the part of a span that is read first, and whether the terms' postings list its entries.
func (r *EntryReader) front(sp schema.Span) (part schema.Span, posted bool) {
	switch indexed := sp.UpTo(r.indexed); {
	case len(r.terms) == 0:
		return sp, false
	case !indexed.Empty() && (r.order == schema.OldestFirst || indexed == sp):
		return indexed, true
	default:
		return sp.Above(r.indexed), false
	}
}

// nextPosted returns up to limit of the positions that all terms list, and what is left of the span.
func (r *EntryReader) nextPosted(sp schema.Span, limit int) (positions []int64, rest schema.Span, err error) {
	lists := make([][]int64, len(r.terms))
	for range maxPostingsPerStep {
		// No term has a position before its list's first, and each list is complete up to its last.
		shared := sp
		for i := range r.terms {
			lists[i], err = r.terms[i].next(r.search, sp, r.order)
			if len(lists[i]) == 0 {
				return positions, r.order.Past(sp, sp), err
			}
			listed := schema.Span{After: lists[i][0] - 1, Last: lists[i][len(lists[i])-1]}
			sp, shared = r.order.From(sp, listed), shared.Within(listed)
		}
		if shared.Empty() {
			continue
		}
		first := len(positions)
		positions = appendCommon(positions, lists, shared)
		if r.order == schema.NewestFirst {
			slices.Reverse(positions[first:])
		}
		if len(positions) >= limit {
			return positions[:limit], r.order.Past(sp, schema.At(positions[limit-1])), nil
		}
		sp = r.order.Past(sp, shared)
	}
	return positions, sp, nil
}

// appendCommon appends the positions in a span that all of the rising lists have.
func appendCommon(positions []int64, lists [][]int64, sp schema.Span) []int64 {
	first := len(positions)
	positions = append(positions, within(lists[0], sp)...)
	for _, list := range lists[1:] {
		kept, i := positions[:first], 0
		list = within(list, sp)
		for _, position := range positions[first:] {
			for i < len(list) && list[i] < position {
				i++
			}
			if i < len(list) && list[i] == position {
				kept = append(kept, position)
			}
		}
		positions = kept
	}
	return positions
}

func within(rising []int64, sp schema.Span) []int64 {
	from, _ := slices.BinarySearch(rising, sp.After+1)
	to, _ := slices.BinarySearch(rising, sp.Last+1)
	return rising[from:max(from, to)]
}

// termReader goes through one term's postings.
type termReader struct {
	term schema.Term
	// ahead has been read and not passed. unread lies beyond it.
	ahead   []schema.StoredPosting
	unread  schema.Span
	perRead int
	// positions is empty, or those of the first posting ahead.
	positions []int64
}

// next returns, rising, the positions in a span of the first posting that has any there.
func (t *termReader) next(s *Search, sp schema.Span, order schema.Order) (_ []int64, err error) {
	for !sp.Empty() {
		if len(t.ahead) == 0 {
			t.unread = order.From(t.unread, sp)
			if t.unread.Within(sp).Empty() {
				break
			}
			if err := t.read(s, order); err != nil {
				return nil, err
			}
			continue
		}
		p := &t.ahead[0]
		if overlaps := !p.Span.Within(sp).Empty(); overlaps && len(t.positions) == 0 {
			if t.positions, err = p.AppendEntries(t.positions); err != nil {
				return nil, err
			}
		}
		if found := within(t.positions, sp); len(found) > 0 || order.Past(sp, p.Span).Empty() {
			return found, nil
		}
		t.ahead, t.positions = t.ahead[1:], t.positions[:0]
	}
	return nil, nil
}

func (t *termReader) read(s *Search, order schema.Order) error {
	statement, covered := s.SQL.Postings(t.term, t.unread, order, t.perRead, &t.ahead)
	if err := s.Run(statement); err != nil {
		return err
	}
	if len(t.ahead) == t.perRead {
		covered = t.ahead[t.perRead-1].Span
	}
	t.unread, t.perRead = order.Past(t.unread, covered), min(4*t.perRead, maxPostingsPerRead)
	return nil
}
