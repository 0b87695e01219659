package endpointfile

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// scalar is a string, or a number with the digits that were written. Null is empty.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	if jsontext.Value(value).Kind() == '0' {
		*s = scalar(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(s))
}

// jsonFile reads objects that follow each other, on one line each or on several, or in arrays.
type jsonFile struct {
	into    *reader
	text    string
	decoder *jsontext.Decoder
	lines   textfile.Lines
	// reported holds the unknown keys that a fault has named.
	reported map[string]bool
}

// readJSON stops at the first fault of syntax, since nothing says where the next object begins.
func (r *reader) readJSON(text string) {
	text = strings.TrimRightFunc(strings.TrimLeft(text, "\uFEFF"), isBlank)
	// A repeated key is the fault of one object only, which decoding that object finds.
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	f := &jsonFile{into: r, text: text, decoder: decoder, lines: textfile.Lines{Text: text}, reported: map[string]bool{}}
	for more := true; more && int(decoder.InputOffset()) < len(text); {
		if decoder.PeekKind() == '[' {
			more = f.readArray()
		} else {
			more = f.readValue()
		}
	}
}

// rest returns the text from the next value on.
func (f *jsonFile) rest() string {
	return strings.TrimLeft(f.text[f.decoder.InputOffset():], ", \t\n")
}

func (f *jsonFile) nextLine() int { return f.lines.At(len(f.text) - len(f.rest())) }

// readArray reads an array of objects, and reports whether its syntax was right.
func (f *jsonFile) readArray() bool {
	line := f.nextLine()
	_, _ = f.decoder.ReadToken() // The caller has seen the bracket.
	for f.decoder.PeekKind() != ']' {
		if f.rest() == "" {
			f.into.faultf(line, "the JSON array does not end, so the file was probably cut off")
			return false
		}
		if !f.readValue() {
			return false
		}
	}
	line = f.nextLine()
	_, err := f.decoder.ReadToken()
	if err != nil {
		f.into.faultf(line, "%s", describeJSONError(err))
	}
	return err == nil
}

// readValue reads one object, and reports whether its syntax was right.
func (f *jsonFile) readValue() bool {
	line := f.nextLine()
	value, err := f.decoder.ReadValue()
	if err != nil {
		f.into.faultf(line, "%s", describeJSONError(err))
		return false
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(value, &members); err != nil {
		f.into.faultf(line, "%s", describeJSONError(err))
	} else {
		f.into.readObject(members, line, f.reported)
	}
	return true
}

// describeJSONError leaves out the decoder's own words, which may quote a secret.
func describeJSONError(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the JSON object does not end"
	case ok && errors.Is(err, jsontext.ErrDuplicateName):
		return syntax.JSONPointer.LastToken() + ": is there twice"
	case ok && strings.Trim(syntax.JSONPointer.LastToken(), "0123456789") != "":
		return "not valid JSON, at or after the key " + syntax.JSONPointer.LastToken()
	case ok:
		return "not valid JSON; write one object on each line, or one array of objects with commas between them"
	default:
		return `not a JSON object, such as {"url": "https://example.com/hooks"}`
	}
}

// readObject names an unknown key only on the first line that has it.
func (r *reader) readObject(members map[string]jsontext.Value, line int, reported map[string]bool) {
	row, whole := Row{Line: line}, true
	var seen []column
	for _, key := range slices.Sorted(maps.Keys(members)) {
		c, err := r.column(key)
		if err != nil && !reported[key] {
			reported[key] = true
			r.faultf(line, "the key %s", err)
		}
		if c == "" {
			continue
		}
		if slices.Contains(seen, c) {
			err = errors.New("is there twice")
		} else {
			err = row.setJSON(c, members[key])
		}
		seen = append(seen, c)
		if err != nil {
			whole = false
			r.faultf(line, "%s: %s", c, err)
		}
	}
	if whole {
		r.add(row)
	}
}

func (r *Row) setJSON(c column, value jsontext.Value) error {
	var text scalar
	switch {
	case c.isList() && value.Kind() == '[':
		if json.Unmarshal(value, new([]string)) != nil {
			return errors.New("must be a list of strings")
		}
		return r.set(c, string(value))
	case c == headersColumn && value.Kind() == '{':
		return r.set(c, string(value))
	case c.isExact() && value.Kind() == '0' && bytes.ContainsAny(value, ".eE"):
		return errors.New("is a number with decimals or an exponent; write only its digits, or a string")
	case json.Unmarshal(value, &text) == nil:
		if c == tenantColumn && value.Kind() == '"' && trim(string(text)) == "" {
			return errors.New("is empty; for an endpoint without a tenant, leave it out or write null")
		}
		return r.set(c, string(text))
	case c.isList():
		return errors.New("must be a list of strings")
	case c == headersColumn:
		return errors.New("must be an object of strings")
	default:
		return errors.New("must be a string")
	}
}
