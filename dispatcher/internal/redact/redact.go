// Package redact hides an endpoint's credentials in what its receiver has answered.
package redact

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// MinBytes is the length of the shortest value that is hidden.
	MinBytes = 4
	// A value of fewer than wordBytes is hidden only where it stands as a word.
	wordBytes = 8
	// The first startBytes of a value are enough to hide it, since receivers often shorten what they quote.
	startBytes = 16
	// maxEscapeBytes is the most that a cut can leave of one character's escape.
	maxEscapeBytes = 11
)

// Secrets are the values to hide. The zero value has none. No method changes its receiver.
type Secrets struct {
	values []secret
}

type secret struct {
	// text has been through foldPlus.
	text string
	// sent is true of a value that the receiver gets. Only those are recognised by their start: whoever writes the
	// response could otherwise find out any other value, one character at a time.
	sent bool
}

// foldPlus lets a space match the plus sign that a form encodes it as. It keeps every offset.
func foldPlus(text string) string { return strings.ReplaceAll(text, "+", " ") }

// Hide replaces each of the values in text, whether plain or escaped for JSON, a URL or HTML. If cut is true, the
// text may end in the middle of one.
func (s Secrets) Hide(text string, cut bool) string {
	if len(text) < MinBytes || len(s.values) == 0 {
		return text
	}
	found := findings{text: text, cut: cut}
	found.search(s.values, view{text: text}, maxEscapeDepth)
	return found.replaced()
}

// authorization matches the value of an Authorization header whose secret is not known.
var authorization = regexp.MustCompile(`(B(?:earer|asic)(?: |\+|%20))(?:[\w.~+/=%-]|\\+[/u]){16,}`)

// HideStored is Hide for an excerpt that may have been stored with credentials in it. Since those may have been
// replaced, it also hides whatever has the form of a Bearer or Basic credential.
func (s Secrets) HideStored(excerpt string) string {
	excerpt = s.Hide(excerpt, utf8.RuneCountInString(excerpt) == webhook.MaxResponseChars)
	return webhook.Excerpt(authorization.ReplaceAllString(excerpt, "${1}"+webhook.Hidden))
}

// findings are the parts of a text that hold secrets.
type findings struct {
	text string
	cut  bool
	// secret has an element for each byte of the text, or is nil while nothing has been found.
	secret []bool
}

// search looks at a view, and at what up to depth rounds of unescaping make of it.
func (f *findings) search(values []secret, v view, depth int) {
	text := foldPlus(v.text)
	for _, value := range values {
		f.find(value, text, v)
		if f.cut && value.sent {
			f.findCut(value.text, text, v)
		}
	}
	for i := 0; depth > 0 && i < len(escapings); i++ {
		if inner, changed := escapings[i].undo(v); changed {
			f.search(values, inner, depth-1)
		}
	}
}

func (f *findings) find(value secret, text string, v view) {
	sought := value.text
	if value.sent {
		sought = sought[:min(len(sought), startBytes)]
	}
	for end := 0; ; {
		i := strings.Index(text[end:], sought)
		if i < 0 {
			return
		}
		start := end + i
		end = start + commonPrefix(text[start:], value.text)
		if len(value.text) >= wordBytes || !isWordByte(text, start-1) && !isWordByte(text, end) {
			f.mark(v, start, end)
		}
	}
}

// findCut looks for the start of a value at the end of the text, where part of an escape may follow it.
func (f *findings) findCut(value, text string, v view) {
	for start := max(len(text)-startBytes-maxEscapeBytes, 0); start <= len(text)-MinBytes; start++ {
		end := start + commonPrefix(text[start:], value)
		if end-start >= MinBytes && end-start < len(value) && (end == len(text) || beginsEscape(text[end])) {
			f.mark(v, start, len(text))
			return
		}
	}
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func isWordByte(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	b := text[i]
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

func (f *findings) mark(v view, start, end int) {
	if f.secret == nil {
		f.secret = make([]bool, len(f.text))
	}
	for i := v.origin(start); i < v.origin(end); i++ {
		f.secret[i] = true
	}
}

func (f *findings) replaced() string {
	if f.secret == nil {
		return f.text
	}
	var out strings.Builder
	for i, secret := range f.secret {
		switch {
		case !secret:
			out.WriteByte(f.text[i])
		case i == 0 || !f.secret[i-1]:
			out.WriteString(webhook.Hidden)
		}
	}
	return out.String()
}
