package transform

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/entrega-dev/entrega/internal/expr"
)

// These keep a message within the 4,000 characters that Slack shows whole.
const (
	maxSlackLines                   = 15
	maxSlackKey, maxSlackValueChars = 50, 180
)

// slackEscaper has the three characters with which Slack makes links and mentions.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessage gives the event's name, and then a line for each of the payload's first keys.
func slackMessage(e *Event) []byte {
	lines := []string{"*" + slackEscaper.Replace(e.Field) + "*"}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(e.Payload), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		lines = append(lines, slackText(bytes.TrimSpace(e.Payload), maxSlackValueChars))
	} else if _, err := decoder.ReadToken(); err == nil {
		lines = append(lines, slackLines(decoder)...)
	}
	return append(expr.AppendQuoted([]byte(`{"text":`), strings.Join(lines, "\n")), '}')
}

func slackLines(object *jsontext.Decoder) (lines []string) {
	more := 0
	for object.PeekKind() == '"' {
		// The payload is known to be JSON, and after an error no further key is seen.
		key, _ := object.ReadValue()
		name := slackText(key, maxSlackKey)
		value, _ := object.ReadValue()
		if len(lines) == maxSlackLines {
			more++
		} else {
			lines = append(lines, "• "+name+": "+slackText(value, maxSlackValueChars))
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Sprintf("… and %d more", more))
	}
	return lines
}

// slackText puts the beginning of a JSON value on one line, a string without its quotes.
func slackText(value jsontext.Value, maxChars int) string {
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // Its error only reports a U+FFFD.
	}
	var chars []rune
	for word := range bytes.FieldsFuncSeq(value, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		if len(chars) > 0 {
			chars = append(chars, ' ')
		}
		if chars = append(chars, bytes.Runes(word[:min(len(word), 4*(maxChars+1))])...); len(chars) > maxChars {
			chars = append(chars[:maxChars], '…')
			break
		}
	}
	return slackEscaper.Replace(string(chars))
}
