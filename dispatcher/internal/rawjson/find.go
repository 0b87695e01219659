package rawjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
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
		if folded, _ := fold(nil, f.typed, unescape); len(folded) > 0 {
			f.folded = append(f.folded, folded)
		}
	}
	f.folded = slices.CompactFunc(f.folded, bytes.Equal)
	return f
}

// In reports whether a document holds the text.
func (f *Finder) In(document []byte) bool {
	var simple bool
	f.buffer, simple = fold(slices.Grow(f.buffer[:0], len(document)), document, true)
	if len(f.typed) == 0 || slices.ContainsFunc(f.folded, f.bufferHolds) {
		return true
	}
	// The text may have been copied from the middle of an escape, or of a character.
	return !simple && bytes.Contains(document, f.typed)
}

// bufferHolds first looks for the text without its leading punctuation. A search stops at each occurrence
// of the first byte, and JSON is full of those.
func (f *Finder) bufferHolds(text []byte) bool {
	return bytes.Contains(f.buffer, bytes.TrimLeft(text, `"`+punctuation)) && bytes.Contains(f.buffer, text)
}

// Clone returns a Finder of the same text, for another goroutine.
func (f *Finder) Clone() *Finder { return &Finder{typed: f.typed, folded: f.folded} }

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

const punctuation = "{}[]:,"

func isPunctuation(c byte) bool { return strings.IndexByte(punctuation, c) >= 0 }

// fold writes text into an empty buffer, in the form in which it is compared. White space becomes one
// space, or none beside JSON's punctuation. That holds within strings too, since a fragment does not show
// where they begin. simple is true if the text has only ASCII, and no backslash.
func fold(out, text []byte, unescape bool) (folded []byte, simple bool) {
	spaced, ascii, backslash := false, true, false
	for i := 0; i < len(text); {
		if !spaced {
			before := len(out)
			out = appendPlainWords(out, text[i:])
			i += len(out) - before
			if i == len(text) {
				break
			}
		}
		if c := plain[text[i]]; c != 0 && !spaced {
			out = append(out, c)
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		ascii, backslash = ascii && r < utf8.RuneSelf, backslash || r == '\\'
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
		return out, !backslash
	}
	return norm.NFC.Bytes(out), false
}

// appendPlainWords appends the lower case of the plain characters with which text begins. It takes eight at a time,
// and leaves the last few of the text alone.
func appendPlainWords(out, text []byte) []byte {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		// Adding 0x80-c to seven bits sets the eighth if they are c or more, and carries nothing into the next byte.
		low := word &^ highBits
		upper := (low + (0x80-'A')*ones) &^ (low + (0x80-'Z'-1)*ones) & highBits
		printable := (low + (0x80-'!')*ones) &^ (low + (0x80-'~'-1)*ones) &^ word
		notBackslash := (low ^ '\\'*ones) + 0x7f*ones
		out = binary.LittleEndian.AppendUint64(out, word|upper>>2)
		if others := ^(printable & notBackslash) & highBits; others != 0 {
			return out[:len(out)-8+bits.TrailingZeros64(others)/8]
		}
	}
	return out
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
