package telemetry

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

const (
	maxCounted  = 128
	maxReported = 5
)

// heaviest counts the most frequent owners in bounded memory, by the method of Misra and Gries. A count is
// exact while there are no more than maxCounted owners, and is never short by more than 1/maxCounted of the total.
type heaviest map[fair.Owner]int

func (h heaviest) add(o fair.Owner) {
	if _, counted := h[o]; counted || len(h) < maxCounted {
		h[o]++
		return
	}
	for other := range h {
		h[other]--
		if h[other] == 0 {
			delete(h, other)
		}
	}
}

// top returns the heaviest first.
func (h heaviest) top() []fair.Owner {
	owners := slices.SortedFunc(maps.Keys(h), func(a, b fair.Owner) int {
		return cmp.Or(cmp.Compare(h[b], h[a]),
			strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Tenant, b.Tenant), strings.Compare(a.Member, b.Member))
	})
	return owners[:min(len(owners), maxReported)]
}
