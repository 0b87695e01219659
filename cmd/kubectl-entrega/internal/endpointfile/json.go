package endpointfile

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// maxSyntaxFaults bounds how often the rest of a broken file is read again.
const maxSyntaxFaults = 100

// scalar is a string, or a number with the digits that were written. Null is empty.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	if jsontext.Value(value).Kind() == '0' {
		*s = scalar(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(s))
}

// readJSON takes objects that follow each other, on one line each or on several, or in an array.
func (r *reader) readJSON(text string) {
	lines, reported := textfile.Lines{Text: text}, map[string]bool{}
	for rest, broken := text, 0; broken < maxSyntaxFaults; {
		if rest = strings.TrimLeft(rest, " \t\n,[]\uFEFF\x1A\x1E"); rest == "" {
			return
		}
		line := lines.At(len(text) - len(rest))
		var members map[string]jsontext.Value
		decoder := jsontext.NewDecoder(strings.NewReader(rest))
		err := json.UnmarshalDecode(decoder, &members)
		if err == nil {
			r.readObject(members, line, reported)
			rest = rest[decoder.InputOffset():]
			continue
		}
		r.faultf(line, "%s", describeJSONError(err))
		broken++
		next := strings.Index(rest, "\n{")
		if next < 0 {
			return
		}
		rest = rest[next:]
	}
}

// describeJSONError leaves out the decoder's own words, which may quote a secret.
func describeJSONError(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the JSON object does not end"
	case ok && errors.Is(err, jsontext.ErrDuplicateName):
		return syntax.JSONPointer.LastToken() + ": is there twice"
	case ok && syntax.JSONPointer != "":
		return "not valid JSON, at or after the key " + syntax.JSONPointer.LastToken()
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
		if seen = append(seen, c); err != nil {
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
	case c == eventsColumn && value.Kind() == '[':
		if json.Unmarshal(value, new([]string)) != nil {
			return errors.New("must be a list of strings")
		}
		return r.set(c, string(value))
	case c == headersColumn && value.Kind() == '{':
		return r.set(c, string(value))
	case json.Unmarshal(value, &text) == nil:
		return r.set(c, string(text))
	case c == eventsColumn:
		return errors.New("must be a list of strings")
	case c == headersColumn:
		return errors.New("must be an object of strings")
	default:
		return errors.New("must be a string")
	}
}
