package historyapi

import (
	"fmt"
	"regexp"
	"unicode/utf8"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// unescapedControls are those that JSON leaves as they are. kubectl passes them to the terminal with -o json, and
// with -o yaml most of them make it refuse the whole object.
var unescapedControls = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}\x{fffe}\x{ffff}]`)

// printable spells those characters out.
func printable(text string) string {
	return unescapedControls.ReplaceAllStringFunc(text, func(control string) string {
		r, _ := utf8.DecodeRuneInString(control)
		return fmt.Sprintf(`\u%04x`, r)
	})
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
