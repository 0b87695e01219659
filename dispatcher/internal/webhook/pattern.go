package webhook

import "strings"

// FieldPattern selects events by their field. It is an exact name, "prefix.*", or "*" for all but operational events.
type FieldPattern string

// Matches reports whether the pattern selects a field.
func (p FieldPattern) Matches(field string) bool {
	switch pattern := string(p); {
	case pattern == "*":
		return !IsOperational(field)
	case strings.HasSuffix(pattern, ".*"):
		return strings.HasPrefix(field, pattern[:len(pattern)-1])
	default:
		return pattern == field
	}
}
