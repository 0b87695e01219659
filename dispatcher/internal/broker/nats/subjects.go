package nats

import "strings"

// covers is true if a filter matches every subject that another filter, or a plain subject, does.
func covers(filter, other string) bool {
	for {
		want, filterRest, filterGoesOn := strings.Cut(filter, ".")
		got, otherRest, otherGoesOn := strings.Cut(other, ".")
		switch {
		case want == ">":
			return true
		case got == ">" || want != "*" && want != got:
			return false
		case !filterGoesOn || !otherGoesOn:
			return filterGoesOn == otherGoesOn
		}
		filter, other = filterRest, otherRest
	}
}

// overlaps is true if some subject matches both filters.
func overlaps(a, b string) bool {
	for {
		first, aRest, aGoesOn := strings.Cut(a, ".")
		second, bRest, bGoesOn := strings.Cut(b, ".")
		switch {
		case first == ">" || second == ">":
			return true
		case first != "*" && second != "*" && first != second:
			return false
		case !aGoesOn || !bGoesOn:
			return aGoesOn == bGoesOn
		}
		a, b = aRest, bRest
	}
}

// filterOf returns a filter that matches whatever the destination of a stream's subject transform can give.
func filterOf(destination string) string {
	tokens := strings.Split(destination, ".")
	for i, token := range tokens {
		// A function may give several tokens.
		if strings.HasPrefix(token, "$") || strings.Contains(token, "{{") {
			return strings.Join(append(tokens[:i], ">"), ".")
		}
	}
	return destination
}
