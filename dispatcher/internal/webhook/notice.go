package webhook

import "strings"

// The fields of the events that Entrega itself sends.
const (
	FieldDegraded       = "entrega.endpoint.degraded"
	FieldHealthy        = "entrega.endpoint.healthy"
	FieldDisabled       = "entrega.endpoint.disabled"
	FieldReactivated    = "entrega.endpoint.reactivated"
	FieldExhausted      = "entrega.delivery.exhausted"
	FieldSourceRejected = "entrega.source.rejected"
	FieldTest           = "entrega.test"
)

// IsOperational reports whether field is reserved for Entrega's own events. Nobody else may publish it.
func IsOperational(field string) bool { return strings.HasPrefix(field, "entrega.") }

// Notice describes a change that Entrega publishes as an operational event.
type Notice struct {
	Field    string
	Endpoint EndpointState
	// Job and Attempt are set for FieldExhausted only.
	Job     Job
	Attempt Attempt
}
