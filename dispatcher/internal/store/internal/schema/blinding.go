package schema

import (
	"maps"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
)

// The plain hash of a tag or an idempotency key would confirm a guess, so an encrypted store keeps it blinded.
// Older rows may be plain, and a lookup therefore takes both forms.

// blindKeyHash keeps the tenant's bits.
func blindKeyHash(keys *crypt.Keys, hash int64) int64 {
	return keys.Blind('k', hash&^keyTenantMask)&^keyTenantMask | hash&keyTenantMask
}

// blindCopyHash keeps nothing of a RedeliveryKeyHash, all of whose bits come from the key. The result is not 0.
func blindCopyHash(keys *crypt.Keys, hash int64) int64 { return keys.Blind('r', hash) | 1 }

// keyHashForms returns all that the store may hold in place of some key hashes.
func (q SQL) keyHashForms(hashes []int64) []int64 {
	if q.Keys == nil {
		return hashes
	}
	forms := append(make([]int64, 0, 2*len(hashes)), hashes...)
	for _, hash := range hashes {
		forms = append(forms, blindKeyHash(q.Keys, hash))
	}
	return forms
}

// blindTagNumber keeps the bits of the namespace and the segment.
func blindTagNumber(keys *crypt.Keys, number int64) int64 {
	const hashMask = 1<<tagHashBits - 1
	return number&^hashMask | keys.Blind('g', number&hashMask)&hashMask
}

// tagBlinder returns what gives the numbers under which entries are listed by their tags. One batch of postings has
// one form of each tag, so the postings of the two forms do not overlap.
func (q SQL) tagBlinder(entries []Entry) func(number int64) int64 {
	if q.Keys == nil || q.Keys.Sealing() == nil && !slices.ContainsFunc(entries, func(e Entry) bool { return e.seal != nil }) {
		return func(number int64) int64 { return number }
	}
	return func(number int64) int64 { return blindTagNumber(q.Keys, number) }
}

// BlindPostings takes what TagPostings has read for some entries. It returns the statements that delete the postings
// which are under plain numbers, and the postings that replace them.
func (q SQL) BlindPostings(entries []Entry, postings []StoredPosting) (deletions []Statement, blinded []Posting, err error) {
	tagged := map[int64][]int64{}
	for i := range entries {
		entries[i].tagNumbers(func(number int64) { tagged[number] = append(tagged[number], entries[i].Position) })
	}
	// Two tags may have the same blinded number, and a term's postings must not overlap. So those of a term become one.
	groups, changed := map[int64][]*StoredPosting{}, map[int64]bool{}
	for i := range postings {
		p := &postings[i]
		term := p.term
		if slices.ContainsFunc(tagged[term], p.Span.Holds) {
			term = blindTagNumber(q.Keys, term)
			changed[term] = true
		}
		groups[term] = append(groups[term], p)
	}
	for _, term := range slices.Sorted(maps.Keys(changed)) {
		var listed []int64
		for _, p := range groups[term] {
			if listed, err = p.AppendEntries(listed); err != nil {
				return nil, nil, err
			}
			deletions = append(deletions, p.deletion())
		}
		slices.Sort(listed)
		blinded = append(blinded, Posting{term, slices.Compact(listed)})
	}
	return deletions, blinded, nil
}
