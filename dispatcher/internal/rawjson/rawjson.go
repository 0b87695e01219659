// Package rawjson takes JSON text apart without rewriting it, so that a payload stays byte for byte
// what its publisher sent. It accepts all that the grammar does, such as repeated keys and lone
// surrogates, and ignores a byte-order mark at the start.
//
// Errors are *webhook.Error, and read as what is wrong with the text: "is not UTF-8".
package rawjson

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Member is a key of an object and the text of its value, which shares the object's memory.
type Member struct {
	Name  string
	Value []byte
}

// Value checks that text is one JSON value, and returns it without a byte-order mark.
func Value(text []byte) (value []byte, err error) {
	err = read(text, func(r *reader) error {
		value = r.text
		return r.SkipValue()
	})
	return unless(value, err)
}

func unless[T any](items []T, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return items, nil
}

// Members checks that text is one JSON object, and returns its members in order.
func Members(text []byte) (members []Member, err error) {
	members = make([]Member, 0, 4)
	err = read(text, func(r *reader) error {
		return r.each('{', "a JSON object", func() error {
			key, err := r.ReadToken()
			if err != nil {
				return err
			}
			member := Member{Name: key.String()}
			member.Value, err = r.value()
			members = append(members, member)
			return err
		})
	})
	return unless(members, err)
}

// Elements checks that text is one JSON array, and returns the text of its elements.
func Elements(text []byte) (elements [][]byte, err error) {
	err = read(text, func(r *reader) error {
		return r.each('[', "an array", func() error {
			element, err := r.value()
			elements = append(elements, element)
			return err
		})
	})
	return unless(elements, err)
}

// maxItems is far above what any request may hold. It keeps a long array of small values from
// taking many times its size in memory.
const maxItems = 10_000

type reader struct {
	jsontext.Decoder

	buffer bytes.Buffer
	text   []byte
}

var (
	readers = sync.Pool{New: func() any { return new(reader) }}
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func read(text []byte, walk func(*reader) error) error {
	if !utf8.Valid(text) {
		return webhook.Errorf(webhook.Malformed, "is not UTF-8; save or send it as UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if len(bytes.TrimSpace(text)) == 0 {
		return webhook.Errorf(webhook.Malformed, "is empty, and must be JSON")
	}
	r := readers.Get().(*reader)
	defer r.recycle()
	// The decoder reads a bytes.Buffer in place.
	r.text, r.buffer = text, *bytes.NewBuffer(text)
	r.Reset(&r.buffer, lenient...)
	if err := walk(r); err != nil {
		return describe(err)
	}
	if end := r.InputOffset(); len(bytes.TrimLeft(text[end:], " \t\r\n")) > 0 {
		return webhook.Errorf(webhook.Malformed, "is not valid JSON: more follows the value that ends at byte %d", end)
	}
	return nil
}

// recycle lets go of the text, which the pool would keep after its request has given the memory back.
func (r *reader) recycle() {
	r.text, r.buffer = nil, bytes.Buffer{}
	r.Reset(&r.buffer, lenient...)
	readers.Put(r)
}

func (r *reader) each(open jsontext.Kind, what string, item func() error) error {
	if r.PeekKind() != open {
		if err := r.SkipValue(); err != nil {
			return err
		}
		return webhook.Errorf(webhook.Invalid, "must be %s", what)
	}
	_, err := r.ReadToken()
	for items := 0; err == nil && r.PeekKind() != '}' && r.PeekKind() != ']'; items++ {
		if items == maxItems {
			return webhook.Errorf(webhook.Invalid, "has more than %d items", maxItems)
		}
		err = item()
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	return err
}

func (r *reader) value() ([]byte, error) {
	value, err := r.ReadValue()
	end := int(r.InputOffset())
	return r.text[end-len(value) : end : end], err
}

// describe leaves out the decoder's path to the fault, which holds keys of the payload.
func describe(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return webhook.Errorf(webhook.Malformed, "is truncated JSON: it ends in the middle of a value")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return webhook.Errorf(webhook.Malformed, "is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	return err
}
