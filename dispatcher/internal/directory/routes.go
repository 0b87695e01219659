package directory

import (
	"cmp"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxScanned is the most endpoints that a tenant has without routes. Asking so few is as quick as an index, which
// would take 100 bytes for each pattern of each tenant.
const maxScanned = 4

// routes has one tenant's endpoints by the patterns that they subscribe to, each list sorted by name. A wildcard's key lacks its "*".
type routes struct{ fields, wildcards map[string][]*Entry }

func newRoutes(endpoints []*Entry) *routes {
	r := &routes{fields: map[string][]*Entry{}, wildcards: map[string][]*Entry{}}
	for _, e := range endpoints {
		r.add(e)
	}
	return r
}

func compareNames(a, b *Entry) int { return cmp.Compare(a.Name, b.Name) }

// placeOf returns the index that a pattern belongs in, and its key there.
func (r *routes) placeOf(pattern string) (index map[string][]*Entry, key string) {
	if prefix, wildcard := strings.CutSuffix(pattern, "*"); wildcard {
		return r.wildcards, prefix
	}
	return r.fields, pattern
}

func (r *routes) add(e *Entry) {
	for _, pattern := range e.Events {
		index, key := r.placeOf(pattern)
		putSorted(index, key, e, compareNames)
	}
}

func (r *routes) remove(e *Entry) {
	for _, pattern := range e.Events {
		index, key := r.placeOf(pattern)
		deleteSorted(index, key, e, compareNames)
	}
}

// appendMatching adds an endpoint once for each of its patterns that matches field.
func (r *routes) appendMatching(found []*Entry, field string) []*Entry {
	found = append(found, r.fields[field]...)
	if !webhook.IsOperational(field) {
		found = append(found, r.wildcards[""]...)
	}
	for i := range len(field) {
		if field[i] == '.' && field != webhook.FieldSourceRejected {
			found = append(found, r.wildcards[field[:i+1]]...)
		}
	}
	return found
}
