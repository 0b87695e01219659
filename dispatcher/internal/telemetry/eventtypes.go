package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/entrega-dev/entrega/internal/eventtype"
)

// TypeOutcome is the result of applying an event's type to the event.
type TypeOutcome string

// The outcomes of checking a payload against its schema, and of making a tag.
const (
	PayloadValid   TypeOutcome = "valid"
	PayloadWarned  TypeOutcome = "warned"
	PayloadRefused TypeOutcome = "refused"

	TagAdded   TypeOutcome = "added"
	TagFailed  TypeOutcome = "failed"
	TagDropped TypeOutcome = "dropped"
)

var (
	eventTypesDesc        = prometheus.NewDesc("entrega_event_types", "EventTypes that this replica knows.", nil, nil)
	eventTypesRefusedDesc = prometheus.NewDesc("entrega_event_types_forbidden", "1 while this replica may not list some namespace's EventTypes.", nil, nil)
)

// Validated counts a payload that was checked against a schema.
func (t *Telemetry) Validated(outcome TypeOutcome) { t.validations[string(outcome)].Inc() }

// Tagged counts a try at adding a type's tag to an event.
func (t *Telemetry) Tagged(outcome TypeOutcome) { t.typeTags[string(outcome)].Inc() }

func emitEventTypes(emit emitter, catalogue *eventtype.Catalogue) {
	types, refused := catalogue.Size()
	emit(eventTypesDesc, float64(types))
	emit(eventTypesRefusedDesc, float64(min(refused, 1)))
}
