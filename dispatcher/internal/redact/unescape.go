package redact

import (
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxEscapeDepth is how many times over a value may have been escaped, as it is in JSON within JSON.
const maxEscapeDepth = 2

// view is a text with some of its escapes undone.
type view struct {
	text string
	// origins has the offset in the original text of each byte, and of the end. It is nil for the original itself.
	origins []int32
}

func (v view) origin(offset int) int {
	if v.origins == nil {
		return offset
	}
	return int(v.origins[offset])
}

// escaping is one way to escape characters.
type escaping struct {
	marker byte
	// read takes a text that begins with the marker. It returns what the escape there stands for and its length, which
	// is 0 if it is no escape.
	read func(text string) (plain string, length int)
}

var escapings = []escaping{{'\\', readBackslash}, {'%', readPercent}, {'&', readEntity}}

func beginsEscape(b byte) bool {
	return slices.ContainsFunc(escapings, func(e escaping) bool { return e.marker == b })
}

// undo reports false if the view has no escape of this kind.
func (e escaping) undo(v view) (_ view, changed bool) {
	if strings.IndexByte(v.text, e.marker) < 0 {
		return v, false
	}
	text, origins := make([]byte, 0, len(v.text)), make([]int32, 0, len(v.text)+1)
	for i := 0; i < len(v.text); {
		plain, length := v.text[i:i+1], 1
		if v.text[i] == e.marker {
			if unescaped, n := e.read(v.text[i:]); n > 0 {
				plain, length, changed = unescaped, n, true
			}
		}
		text = append(text, plain...)
		for range len(plain) {
			origins = append(origins, int32(v.origin(i)))
		}
		i += length
	}
	return view{string(text), append(origins, int32(v.origin(len(v.text))))}, changed
}

// readBackslash reads the escapes of JSON, and those that programming languages print strings with.
func readBackslash(text string) (plain string, length int) {
	const unitBytes = len(`\u0000`)
	if len(text) >= 2 && strings.IndexByte(`/"'`, text[1]) >= 0 {
		return text[1:2], 2
	}
	if first, ok := readUTF16(text); ok && utf16.IsSurrogate(first) {
		second, _ := readUTF16(text[unitBytes:])
		if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
			return string(r), 2 * unitBytes
		}
	}
	r, multibyte, rest, err := strconv.UnquoteChar(text, 0)
	switch {
	case err != nil:
		return "", 0
	case multibyte:
		return string(r), len(text) - len(rest)
	default:
		return string([]byte{byte(r)}), len(text) - len(rest)
	}
}

func readUTF16(text string) (unit rune, ok bool) {
	digits, escaped := strings.CutPrefix(text, `\u`)
	if !escaped || len(digits) < 4 {
		return 0, false
	}
	n, err := strconv.ParseUint(digits[:4], 16, 16)
	return rune(n), err == nil
}

func readPercent(text string) (plain string, length int) {
	escape := text[:min(len(text), len("%00"))]
	plain, err := url.PathUnescape(escape)
	if err != nil {
		return "", 0
	}
	return plain, len(escape)
}

func readEntity(text string) (plain string, length int) {
	escape := text[:strings.IndexByte(text[:min(len(text), maxEscapeBytes)], ';')+1]
	if plain = html.UnescapeString(escape); utf8.RuneCountInString(plain) != 1 {
		return "", 0
	}
	return plain, len(escape)
}
