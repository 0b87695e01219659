// Package jsonvalue decodes JSON into the one form that schemas and expressions share: nil, bool, string,
// []any, map[string]any, and a number as the first of int64, uint64 and float64 that holds it. Whole
// numbers stay integers because a float cannot tell large ids apart.
package jsonvalue

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

type decoder struct {
	jsontext.Decoder

	buffer bytes.Buffer
	// text is a copy of the input. Strings without escapes are parts of it.
	text string
	utf8 bool
	// float may be nil.
	float func(value float64, text string) any
}

var (
	decoders = sync.Pool{New: func() any { return new(decoder) }}
	lenient  = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// Decode reads the first value of raw. The last of two equal keys wins, and what is not Unicode becomes U+FFFD.
// The result's strings share one copy of raw, so clone any that will outlive it.
func Decode(raw []byte) (any, error) { return DecodeWith(raw, nil) }

// DecodeWith is Decode with what float returns in place of each float64. Its text is the number as raw spells it.
func DecodeWith(raw []byte, float func(value float64, text string) any) (any, error) {
	d := decoders.Get().(*decoder)
	defer d.recycle()
	d.float = float
	// The decoder reads a bytes.Buffer in place.
	d.buffer, d.text, d.utf8 = *bytes.NewBuffer(raw), string(raw), utf8.Valid(raw)
	d.Reset(&d.buffer, lenient...)
	return d.value()
}

func (d *decoder) recycle() {
	d.buffer, d.text, d.float = bytes.Buffer{}, "", nil
	d.Reset(&d.buffer, lenient...)
	decoders.Put(d)
}

func (d *decoder) value() (any, error) {
	switch d.PeekKind() {
	case '{':
		return d.object()
	case '[':
		return d.array()
	case '"':
		return d.string()
	}
	raw, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	switch raw[0] {
	case 'n':
		return nil, nil
	case 't', 'f':
		return raw[0] == 't', nil
	}
	return d.number(d.last(len(raw))), nil
}

func (d *decoder) object() (any, error) {
	object := map[string]any{}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != '}' {
		var key string
		if key, err = d.string(); err == nil {
			object[key], err = d.value()
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return object, err
}

func (d *decoder) array() (any, error) {
	array := []any{}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		var item any
		item, err = d.value()
		array = append(array, item)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return array, err
}

func (d *decoder) string() (string, error) {
	raw, err := d.ReadValue()
	if err != nil {
		return "", err
	}
	if d.utf8 && bytes.IndexByte(raw, '\\') < 0 {
		return d.last(len(raw))[1 : len(raw)-1], nil
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw) // The syntax is checked, so an error only reports a U+FFFD.
	return string(unquoted), nil
}

// last returns the n bytes that were just read.
func (d *decoder) last(n int) string {
	end := int(d.InputOffset())
	return d.text[end-n : end]
}

func (d *decoder) number(text string) any {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return n
		}
	}
	n, _ := strconv.ParseFloat(text, 64) // The only possible error is a range error, which comes with the right infinity.
	if d.float != nil {
		return d.float(n, text)
	}
	return n
}
