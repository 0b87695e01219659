package historyapi

import (
	"fmt"
	"slices"
	"strings"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// isUnescapedControl is true of the controls that JSON leaves as they are. kubectl passes them to the terminal with
// -o json, and with -o yaml most of them make it refuse the whole object.
func isUnescapedControl(r rune) bool {
	return r >= 0x7f && (r <= 0x9f || 0x202a <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069 || r == 0xfffe || r == 0xffff)
}

// printable spells those characters out. JSON text keeps its meaning, since they can stand only in its strings.
func printable(text string) string {
	if !strings.ContainsFunc(text, isUnescapedControl) {
		return text
	}
	var spelt strings.Builder
	for _, r := range text {
		if isUnescapedControl(r) {
			fmt.Fprintf(&spelt, `\u%04x`, r)
		} else {
			spelt.WriteRune(r)
		}
	}
	return spelt.String()
}

// printableEvent leaves the field and the tenant alone, since selectors match them.
func printableEvent(spec historyv1.WebhookEventSpec) historyv1.WebhookEventSpec {
	spec.Payload, spec.IdempotencyKey, spec.Tags = printable(spec.Payload), printable(spec.IdempotencyKey), slices.Clone(spec.Tags)
	for i, tag := range spec.Tags {
		spec.Tags[i] = printable(tag)
	}
	return spec
}

// printableAttempt is attemptOf for a Delivery, which kubectl prints itself.
func printableAttempt(a *webhook.Attempt) historyv1.Attempt {
	out := attemptOf(a)
	out.ResponseBody, out.Error = printable(out.ResponseBody), printable(out.Error)
	for name, value := range out.ResponseHeaders {
		out.ResponseHeaders[name] = printable(value)
	}
	return out
}
