// Package textfile turns the bytes of a file that a user has saved into text.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEncoding marks a file that holds bytes which its encoding does not have.
var ErrEncoding = errors.New("the text is not UTF-8")

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode returns text whose lines end in \n. A byte-order mark overrides the encoding, whose default is UTF-8.
func Decode(data []byte, encoding string) (string, error) {
	var decoder transform.Transformer = transform.Nop
	if encoding != "" {
		named, err := htmlindex.Get(encoding)
		if err != nil {
			return "", fmt.Errorf("the encoding %q is unknown; use a name such as windows-1252, shift_jis or utf-16le", encoding)
		}
		decoder = named.NewDecoder()
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0")) {
		return "", errors.New("this is a workbook or an archive, not text; in a spreadsheet, save it as CSV UTF-8")
	}
	decoded, _, err := transform.Bytes(xunicode.BOMOverride(decoder), data)
	if err != nil {
		return "", err
	}
	text := lineEnds.Replace(string(decoded))
	if bad := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 }); bad >= 0 {
		return "", fmt.Errorf("line %d: %w", Line(text, bad), ErrEncoding)
	}
	return text, nil
}

// Line returns the number of the line that holds a byte of the text.
func Line(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

// Lines numbers the lines of a text in one pass, for offsets that never go back.
type Lines struct {
	Text string

	offset, breaks int
}

// At is Line for an offset at or after the last one.
func (l *Lines) At(offset int) int {
	offset = min(max(offset, l.offset), len(l.Text))
	l.breaks += strings.Count(l.Text[l.offset:offset], "\n")
	l.offset = offset
	return l.breaks + 1
}

// Fold drops case and punctuation, so that "External ID" and "external_id" are one name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
