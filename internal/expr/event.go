package expr

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
)

const notJSON = "the payload is not JSON"

// Event is what filters judge. Its payload is decoded when the first of them reads it, and only then.
// It is not safe for concurrent use.
type Event struct{ variables event }

// NewEvent takes an empty tenant for an event without one.
func NewEvent(field, tenant string, payload []byte) *Event {
	return &Event{event{field: field, tenant: tenant, raw: payload}}
}

// event supplies an evaluation's variables.
type event struct {
	field, tenant string
	raw           []byte
	payload       any
	decoded       bool
}

func (e *event) Parent() interpreter.Activation { return nil }

func (e *event) ResolveName(name string) (any, bool) {
	switch name {
	case "field":
		return types.String(e.field), true
	case "tenant":
		return types.String(e.tenant), true
	case "payload":
		if !e.decoded {
			e.payload, e.decoded = decode(e.raw), true
		}
		return e.payload, true
	}
	return nil, false
}

func decode(raw []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return types.NewErr(notJSON)
	}
	return exactNumbers(value)
}

// exactNumbers keeps whole numbers as integers, since a double cannot tell large ids apart.
func exactNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = exactNumbers(item)
		}
	case []any:
		for i, item := range v {
			v[i] = exactNumbers(item)
		}
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(v.String(), 10, 64); err == nil {
			return n
		}
		// The only possible error is a range error, which comes with the right infinity.
		n, _ := v.Float64()
		return n
	}
	return value
}
