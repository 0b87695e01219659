package service

import (
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// parseFieldFilter tells an exact name, which the store has an index for, from a pattern. It refuses any other use
// of a star, whose empty list would read as "there are none".
func parseFieldFilter(text string) (exact string, pattern webhook.FieldPattern, err error) {
	switch stars := strings.Count(text, "*"); {
	case stars == 0:
		return text, "", nil
	case text == "*" || stars == 1 && strings.HasSuffix(text, ".*"):
		return "", webhook.FieldPattern(text), nil
	default:
		return "", "", invalid("field: must be an exact name, a pattern such as order.*, or *")
	}
}
