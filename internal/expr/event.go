package expr

import (
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
)

const notJSON = "the payload is not JSON"

// Event is what schemas, tags and filters read. Its payload is decoded when the first of them reads it, and only then.
// It is not safe for concurrent use.
type Event struct{ variables event }

// NewEvent takes an empty tenant for an event without one.
func NewEvent(field, tenant string, payload []byte) *Event {
	return &Event{event{field: field, tenant: tenant, raw: payload}}
}

// ForTransform adds what only a transform reads, keeps the spelling of the payload's numbers, and returns the event.
func (e *Event) ForTransform(id string, createdAt time.Time) *Event {
	e.variables.id, e.variables.createdAt, e.variables.keepsSpelling = id, createdAt, true
	return e
}

func (e *Event) activation() interpreter.Activation { return &e.variables }

// Payload returns the payload as jsonvalue.Decode does, or false if it is not JSON. It must not be modified.
func (e *Event) Payload() (any, bool) {
	payload := e.variables.decodedPayload()
	if _, failed := payload.(*types.Err); failed {
		return payload, false
	}
	if e.variables.hasPublished {
		plain, err := jsonvalue.Decode(e.variables.raw)
		return plain, err == nil
	}
	return payload, true
}

// event supplies an evaluation's variables.
type event struct {
	field, tenant string
	id            string
	createdAt     time.Time
	raw           []byte
	payload       any
	decoded       bool
	// keepsSpelling makes each double a published one. Otherwise only those are that a double would round.
	keepsSpelling bool
	hasPublished  bool
}

func (e *event) Parent() interpreter.Activation { return nil }

func (e *event) ResolveName(name string) (any, bool) {
	switch name {
	case "field":
		return types.String(e.field), true
	case "tenant":
		return types.String(e.tenant), true
	case "id":
		return types.String(e.id), true
	case "createdAt":
		return types.Timestamp{Time: e.createdAt.UTC()}, true
	case "payload":
		return e.decodedPayload(), true
	}
	return nil, false
}

func (e *event) double(value float64, text string) any {
	if number := (published{types.Double(value), text}); e.keepsSpelling || number.isRounded() {
		e.hasPublished = true
		return number
	}
	return value
}

func (e *event) decodedPayload() any {
	if !e.decoded {
		var err error
		if e.payload, err = jsonvalue.DecodeWith(e.raw, e.double); err != nil {
			e.payload = types.NewErr(notJSON)
		}
		e.decoded = true
	}
	return e.payload
}
