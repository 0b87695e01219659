package transform

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/entrega-dev/entrega/internal/expr"
)

// These keep a message within the 4,000 characters that Slack shows whole.
const (
	maxSlackChars                   = 3900
	maxSlackLines                   = 15
	maxSlackKey, maxSlackValueChars = 50, 180
)

var (
	// slackEscaper has the three characters with which Slack makes links and mentions.
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	link         = regexp.MustCompile(`(?i)(?:[a-z][a-z0-9+.-]*://|mailto:|www\.)[^ "]+`)
)

// slackLine is a value and what comes before it.
type slackLine struct {
	label string
	excerpt
}

// excerpt is the beginning of a text. A link that is cut would lead elsewhere, so short ends before such a link, and long after it.
type excerpt struct{ short, long string }

// slackMessage gives the event's name, and then a line for each of the payload's first keys.
func slackMessage(e *Event) []byte {
	lines := []slackLine{{label: "*" + e.Field + "*"}}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(e.Payload), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		lines = append(lines, slackLine{excerpt: excerptOf(bytes.TrimSpace(e.Payload), maxSlackValueChars)})
	} else if _, err := decoder.ReadToken(); err == nil {
		lines = append(lines, slackLines(decoder)...)
	}
	return append(expr.AppendQuoted([]byte(`{"text":`), slackEscaper.Replace(joinLines(lines))), '}')
}

// joinLines takes the long form of each line, from the top, while the message has room for it.
func joinLines(lines []slackLine) string {
	room := maxSlackChars
	for _, line := range lines {
		room -= utf8.RuneCountInString(line.label+line.short) + 1
	}
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.label + line.short
		if extra := utf8.RuneCountInString(line.long) - utf8.RuneCountInString(line.short); extra <= room {
			texts[i], room = line.label+line.long, room-extra
		}
	}
	return strings.Join(texts, "\n")
}

func slackLines(object *jsontext.Decoder) (lines []slackLine) {
	more := 0
	for object.PeekKind() == '"' {
		// The payload is known to be JSON, and after an error no further key is seen.
		key, _ := object.ReadValue()
		if len(lines) == maxSlackLines {
			more++
			_ = object.SkipValue()
			continue
		}
		label := "• " + excerptOf(key, maxSlackKey).short + ": "
		value, _ := object.ReadValue()
		lines = append(lines, slackLine{label, excerptOf(value, maxSlackValueChars)})
	}
	if more > 0 {
		lines = append(lines, slackLine{label: fmt.Sprintf("… and %d more", more)})
	}
	return lines
}

func excerptOf(value jsontext.Value, maxChars int) excerpt {
	chars := oneLine(unescaped(value))
	text := string(chars)
	if len(chars) <= maxChars {
		return excerpt{text, text}
	}
	cut := len(string(chars[:maxChars]))
	for _, at := range link.FindAllStringIndex(text, -1) {
		if at[0] < cut && cut < at[1] {
			if at[1] == len(text) {
				return excerpt{text[:at[0]] + "…", text}
			}
			// Without the space, Slack would take the ellipsis for a part of the link.
			return excerpt{text[:at[0]] + "…", text[:at[1]] + " …"}
		}
		if at[1] == cut {
			return excerpt{text[:cut] + " …", text[:cut] + " …"}
		}
	}
	return excerpt{text[:cut] + "…", text[:cut] + "…"}
}

// unescaped returns a string without its quotes, or the JSON of any other value with its strings as people read them.
func unescaped(value jsontext.Value) []byte {
	// An error of AppendUnquote only reports a U+FFFD.
	if value.Kind() == '"' {
		text, _ := jsontext.AppendUnquote(nil, value)
		return text
	}
	var text []byte
	copied := 0
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for tokens := 0; tokens <= maxSlackChars; tokens++ {
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
		} else if quoted, err := decoder.ReadValue(); err == nil {
			end := int(decoder.InputOffset())
			text, _ = jsontext.AppendUnquote(append(text, value[copied:end-len(quoted)+1]...), quoted)
			copied = end - 1
		}
	}
	return append(text, value[copied:]...)
}

// oneLine joins a text's words with spaces. It stops once it has more than any message holds.
func oneLine(text []byte) (chars []rune) {
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		if len(chars) > 0 {
			chars = append(chars, ' ')
		}
		chars = append(chars, bytes.Runes(word[:min(len(word), utf8.UTFMax*(maxSlackChars+1))])...)
		if len(chars) > maxSlackChars {
			return chars[:maxSlackChars+1]
		}
	}
	return chars
}
