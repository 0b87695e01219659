package rawjson

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Finder looks for text in JSON as people see it: whatever the case, however characters are escaped or
// composed, and however the document is indented. It is not safe for concurrent use.
type Finder struct {
	typed []byte
	// folded has the text with its backslashes taken as they are, and as escapes.
	folded [][]byte
	buffer []byte
}

// NewFinder ignores white space around the text.
func NewFinder(text string) *Finder {
	f := &Finder{typed: []byte(strings.TrimSpace(text))}
	for _, unescape := range []bool{false, true} {
		if folded := fold(nil, f.typed, unescape); len(folded) > 0 {
			f.folded = append(f.folded, folded)
		}
	}
	f.folded = slices.CompactFunc(f.folded, bytes.Equal)
	return f
}

// In reports whether a document holds the text.
func (f *Finder) In(document []byte) bool {
	if bytes.Contains(document, f.typed) {
		return true
	}
	f.buffer = fold(slices.Grow(f.buffer[:0], len(document)), document, true)
	return slices.ContainsFunc(f.folded, func(text []byte) bool { return bytes.Contains(f.buffer, text) })
}

// Release frees the memory that In keeps for its next call.
func (f *Finder) Release() { f.buffer = nil }

// plain has the lower case of each ASCII character that needs no other care, and 0 for the rest.
var plain = func() (table [256]byte) {
	for c := '!'; c <= '~'; c++ {
		table[c] = byte(unicode.ToLower(c))
	}
	table['\\'] = 0
	return table
}()

func isPunctuation(c byte) bool { return strings.IndexByte("{}[]:,", c) >= 0 }

// fold writes text into an empty buffer, in the form in which it is compared. White space becomes one
// space, or none beside JSON's punctuation. That holds within strings too, since a fragment does not show
// where they begin.
func fold(out, text []byte, unescape bool) []byte {
	spaced, ascii := false, true
	for i := 0; i < len(text); {
		if c := plain[text[i]]; c != 0 && !spaced {
			out = append(out, c)
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r == '\\' && unescape {
			r, size = escaped(text[i:])
		}
		i += size
		if unicode.IsSpace(r) {
			spaced = true
			continue
		}
		if spaced && len(out) > 0 && !isPunctuation(out[len(out)-1]) && (r >= utf8.RuneSelf || !isPunctuation(byte(r))) {
			out = append(out, ' ')
		}
		out, spaced, ascii = utf8.AppendRune(out, foldRune(r)), false, ascii && r < utf8.RuneSelf
	}
	if ascii {
		return out
	}
	return norm.NFC.Bytes(out)
}

// foldRune also straightens the quotes that phones and editors curl.
func foldRune(r rune) rune {
	switch r {
	case '‘', '’':
		return '\''
	case '“', '”':
		return '"'
	default:
		return unicode.ToLower(unicode.ToUpper(r))
	}
}

// escaped reads the escape with which text begins. A backslash that begins none stands for itself.
func escaped(text []byte) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	first, ok := codeUnit(text)
	if !ok {
		return '\\', 1
	}
	if second, ok := codeUnit(text[codeUnitSize:]); ok {
		if pair := utf16.DecodeRune(first, second); pair != unicode.ReplacementChar {
			return pair, 2 * codeUnitSize
		}
	}
	return first, codeUnitSize
}

const codeUnitSize = len(`\u0000`)

func codeUnit(text []byte) (rune, bool) {
	if len(text) < codeUnitSize || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:codeUnitSize]), 16, 16)
	return rune(unit), err == nil
}
