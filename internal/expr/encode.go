package expr

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// ErrTooLarge is the error of a result whose encoding passes its limit. Encoding stops there.
var ErrTooLarge = errors.New("the result is too large")

// IsNull is true of null, and of an optional without a value.
func (r Result) IsNull() bool { return r.value == types.NullValue }

// AsString returns the result if it is a string.
func (r Result) AsString() (string, bool) {
	text, ok := r.value.(types.String)
	return string(text), ok
}

// TypeName is the result's type, as CEL calls it.
func (r Result) TypeName() string { return r.value.Type().TypeName() }

// Text spells out a string, a number, a bool, a time or a duration. A number is spelt by its value, so 7.0 and 7 are the same name.
func (r Result) Text() (string, error) {
	if number, ok := r.value.(published); ok && isFinite(number.Double) {
		return number.digits(), nil
	}
	return scalarText(r.value)
}

// Verbatim is Text, except that a number that comes straight from the payload is as it was published.
func (r Result) Verbatim() (string, error) { return scalarText(r.value) }

func scalarText(value ref.Val) (string, error) {
	switch v := value.(type) {
	case types.String:
		return string(v), nil
	case types.Int:
		return strconv.FormatInt(int64(v), 10), nil
	case types.Uint:
		return strconv.FormatUint(uint64(v), 10), nil
	case types.Bool:
		return strconv.FormatBool(bool(v)), nil
	case published:
		return v.text, nil
	case types.Double:
		if !isFinite(v) {
			return "", errors.New("the result holds a number that is not finite")
		}
		return jsontext.Float(float64(v)).String(), nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case types.Duration:
		return strconv.FormatFloat(v.Seconds(), 'f', -1, 64) + "s", nil
	}
	return "", fmt.Errorf("a value of type %s stands where text is needed", value.Type().TypeName())
}

// JSON encodes the result in at most limit bytes. Keys are sorted, so equal results give equal bytes.
func (r Result) JSON(limit int) ([]byte, error) {
	return appendJSON(make([]byte, 0, 256), r.value, limit)
}

func appendJSON(out []byte, value ref.Val, limit int) (_ []byte, err error) {
	switch v := unwrapped(value).(type) {
	case types.Null:
		out = append(out, "null"...)
	case traits.Mapper:
		out, err = appendObject(out, v, limit)
	case traits.Lister:
		out = append(out, '[')
		for i := 0; i < length(v) && err == nil; i++ {
			if i > 0 {
				out = append(out, ',')
			}
			out, err = appendJSON(out, v.Get(types.Int(i)), limit)
		}
		out = append(out, ']')
	case types.Int, types.Uint, types.Double, published, types.Bool:
		var text string
		text, err = scalarText(v)
		out = append(out, text...)
	default:
		var text string
		text, err = scalarText(v)
		out = AppendQuoted(out, text)
	}
	if err == nil && len(out) > limit {
		return nil, ErrTooLarge
	}
	return out, err
}

func appendObject(out []byte, m traits.Mapper, limit int) (_ []byte, err error) {
	out = append(out, '{')
	for i, key := range sortedKeys(m) {
		name, isString := key.(types.String)
		if !isString {
			return nil, fmt.Errorf("the keys of a map must be strings, not of type %s", key.Type().TypeName())
		}
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(append(AppendQuoted(out, string(name)), ':'), m.Get(key), limit); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// AppendQuoted appends text as a JSON string.
func AppendQuoted(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // Its error only reports a U+FFFD in place of a bad byte.
	return out
}

// Form encodes a map as application/x-www-form-urlencoded. A list repeats its key, and null leaves it out.
func (r Result) Form(limit int) ([]byte, error) {
	m, ok := r.value.(traits.Mapper)
	if !ok {
		return nil, fmt.Errorf("the result must be a map or a string, not of type %s", r.TypeName())
	}
	out, visited := []byte{}, 0
	for _, key := range sortedKeys(m) {
		values, isList := unwrapped(m.Get(key)).(traits.Lister)
		if !isList {
			values = types.NewRefValList(types.DefaultTypeAdapter, []ref.Val{m.Get(key)})
		}
		// A null is work too, though it adds nothing.
		if visited += length(values); visited > limit/2 {
			return nil, ErrTooLarge
		}
		for i := range length(values) {
			value := unwrapped(values.Get(types.Int(i)))
			if value == types.NullValue {
				continue
			}
			name, nameErr := scalarText(key)
			text, err := scalarText(value)
			if err = cmp.Or(nameErr, err); err != nil {
				return nil, err
			}
			if len(out) > 0 {
				out = append(out, '&')
			}
			if out = append(out, url.QueryEscape(name)+"="+url.QueryEscape(text)...); len(out) > limit {
				return nil, ErrTooLarge
			}
		}
	}
	return out, nil
}

// sortedKeys gives a map the order that Go's lack.
func sortedKeys(m traits.Mapper) []ref.Val {
	keys := make([]ref.Val, 0, length(m))
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if a, ok := a.(types.String); ok {
			if b, ok := b.(types.String); ok {
				return cmp.Compare(a, b)
			}
		}
		// A key that has no text makes no difference to any result that can be encoded.
		textA, _ := scalarText(a)
		textB, _ := scalarText(b)
		return cmp.Or(cmp.Compare(a.Type().TypeName(), b.Type().TypeName()), cmp.Compare(textA, textB))
	})
	return keys
}

// inKeyOrder makes a loop over a map give the same result each time. A map that is too large to loop over stays as it is.
func inKeyOrder(value ref.Val) ref.Val {
	if m, ok := value.(traits.Mapper); ok && length(m) <= costLimit {
		return types.NewRefValList(types.DefaultTypeAdapter, sortedKeys(m))
	}
	return value
}
