// Package display lays text out for a terminal. Much of that text was written by receivers and by
// other users, so nothing leaves this package with a control character in it.
package display

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// isControl reports whether a terminal would act on r rather than show it.
func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean turns line breaks and tabs into spaces, and spells out every other control character.
func Clean(text string) string {
	var clean strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
			clean.WriteByte(' ')
		case !isControl(r):
			clean.WriteRune(r)
		case r <= unicode.MaxASCII:
			fmt.Fprintf(&clean, `\x%02x`, r)
		default:
			fmt.Fprintf(&clean, `\u%04x`, r)
		}
	}
	return clean.String()
}

// Columns returns the width of clean text on a terminal.
func Columns(text string) int {
	total := 0
	for _, r := range text {
		total += runeColumns(r)
	}
	return total
}

func runeColumns(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

// cut splits text after at most that many columns.
func cut(text string, columns int) (head, tail string) {
	for i, r := range text {
		columns -= runeColumns(r)
		if columns < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// Clip makes one clean line of text, with an ellipsis in place of what does not fit.
func Clip(text string, columns int) string {
	text = strings.Join(strings.Fields(Clean(text)), " ")
	if Columns(text) <= columns {
		return text
	}
	head, _ := cut(text, columns-1)
	return head + "…"
}

// Cell is Clip, filled up with spaces.
func Cell(text string, columns int) string {
	text = Clip(text, columns)
	return text + strings.Repeat(" ", max(0, columns-Columns(text)))
}

// wrap breaks text into clean lines: between words, and inside one only if it is longer than a line.
func wrap(text string, columns int) []string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(Clean(text)) {
		if line != "" && Columns(line)+1+Columns(word) <= columns {
			line += " " + word
			continue
		}
		if line != "" {
			lines = append(lines, line)
		}
		for line, word = cut(word, columns); word != ""; line, word = cut(word, columns) {
			lines = append(lines, line)
		}
	}
	return append(lines, line)
}
