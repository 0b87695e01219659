package webhook

import (
	"slices"
	"time"

	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/transform"
)

// EndpointLifecycle is an endpoint's identity and lifecycle as read from Kubernetes. It may be stale.
type EndpointLifecycle struct {
	ID        string
	Namespace string
	Name      string
	// UID tells apart objects that had the same name at different times.
	UID string
	// Activation is status.activatedAt, or zero before the operator has seen the object.
	Activation time.Time
	// DisabledAt is set once this activation is known to have ended.
	DisabledAt     time.Time
	DisabledReason DisabledReason
	Deleted        bool
}

// Endpoint is a snapshot of an endpoint with its Secrets resolved. It is never modified: a change
// makes a new one.
type Endpoint struct {
	EndpointLifecycle

	Tenant string
	URL    string
	Events []string
	// Filter is nil when there is none, or when it does not compile and Blocked says so.
	Filter Filter
	// Transform is nil in the same cases.
	Transform *transform.Transform
	Digests   ExpressionDigests
	// Blocked says why deliveries must wait without using attempts (paused, a missing Secret).
	// It is empty when they may go.
	Blocked     string
	Policy      endpoint.Policy
	Credentials endpoint.Credentials
}

// Filter decides whether an endpoint wants an event.
type Filter interface {
	Match(field, tenant string, payload []byte) (bool, error)
}

// Subscribes reports whether one of the endpoint's patterns matches field. A tenant's endpoint must name an
// operational event exactly, and every endpoint a rejected message, which may hold any tenant's data.
func (e *Endpoint) Subscribes(field string) bool {
	if e.Tenant != "" && IsOperational(field) || field == FieldSourceRejected {
		return slices.Contains(e.Events, field)
	}
	return slices.ContainsFunc(e.Events, func(pattern string) bool { return FieldPattern(pattern).Matches(field) })
}
