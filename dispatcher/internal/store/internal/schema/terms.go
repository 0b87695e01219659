package schema

import "math"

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
