package eventtype

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxUnmatched is how many of an endpoint's patterns get a warning of their own.
const maxUnmatched = 3

// NeedsType reports whether a pattern of spec.events should match a type. Operational events have none.
func NeedsType(pattern string) bool { return pattern != "*" && !strings.HasPrefix(pattern, "entrega.") }

// SubscriptionWarnings has a sentence for each of an endpoint's patterns that matches none of the entries that
// it may see, unless there are none. To a tenant an internal type is thus the same as no type.
func SubscriptionWarnings(visible []Entry, patterns []string) (warnings []string) {
	if len(visible) == 0 {
		return nil
	}
	var unmatched []string
	for _, pattern := range patterns {
		if NeedsType(pattern) && !matchesAny(visible, pattern) && !slices.Contains(unmatched, pattern) {
			unmatched = append(unmatched, pattern)
		}
	}
	for _, pattern := range unmatched[:min(len(unmatched), maxUnmatched)] {
		warnings = append(warnings, fmt.Sprintf("The subscription to %q matches no event type. The nearest is %q.", pattern, Nearest(visible, pattern)))
	}
	if more := len(unmatched) - maxUnmatched; more > 0 {
		warnings = append(warnings, fmt.Sprintf("Further subscriptions that match no event type: %d.", more))
	}
	return warnings
}

// Search returns the index of the first entry whose field is not before name, and whether it is that name.
func Search(entries []Entry, name string) (int, bool) {
	return slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return cmp.Compare(e.Field, name) })
}

func matchesAny(entries []Entry, pattern string) bool {
	name, wildcard := strings.CutSuffix(pattern, "*")
	i, found := Search(entries, name)
	return found || wildcard && i < len(entries) && strings.HasPrefix(entries[i].Field, name)
}

// Nearest returns the field that takes the fewest edits to reach, or for a wildcard a field or a wildcard.
// Case does not count. It is empty only if there are no entries.
func Nearest(entries []Entry, pattern string) (nearest string) {
	// maxCompared bounds the work for each entry.
	const maxCompared = 64
	fold := func(name string) string { return strings.ToLower(name[:min(len(name), maxCompared)]) }
	wanted, least, row := fold(pattern), maxCompared+1, make([]int, maxCompared+1)
	consider := func(name string) {
		if d := distance(wanted, fold(name), least, row); d < least {
			nearest, least = name, d
		}
	}
	previous := ""
	for _, e := range entries {
		for i := range len(e.Field) {
			if prefix := e.Field[:i+1]; e.Field[i] == '.' && strings.HasSuffix(pattern, "*") && !strings.HasPrefix(previous, prefix) {
				consider(prefix + "*")
			}
		}
		consider(e.Field)
		previous = e.Field
	}
	return nearest
}

// distance is the Levenshtein distance in bytes, or limit if it is no less. row has room for len(b)+1 numbers.
func distance(a, b string, limit int, row []int) int {
	if max(len(a)-len(b), len(b)-len(a)) >= limit {
		return limit
	}
	row = row[:len(b)+1]
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
		if slices.Min(row) >= limit {
			return limit
		}
	}
	return row[len(b)]
}
