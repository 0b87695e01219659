package webhook

import "time"

// Scope is what a caller may see: one namespace, or one tenant in it.
type Scope struct {
	// Namespace may be empty only in lists, where it means every namespace.
	Namespace string
	// Tenant is empty for a caller who sees the whole namespace.
	Tenant string
}

// Sees reports whether something that belongs to namespace and tenant is in the scope.
func (s Scope) Sees(namespace, tenant string) bool {
	return s.Namespace == namespace && (s.Tenant == "" || s.Tenant == tenant)
}

// Event is an accepted publication.
type Event struct {
	ID             string
	Namespace      string
	Field          string
	Tenant         string
	Payload        []byte
	IdempotencyKey string
	Tags           []string
	// Internal hides the event from its tenant.
	Internal  bool
	CreatedAt time.Time
}

// Publication is a validated event on its way to the store, with the endpoints that it matched.
type Publication struct {
	Field          string
	Tenant         string
	Payload        []byte
	IdempotencyKey string
	// Tags are the publisher's. TypeTags come from the event's type, and may differ between repeats of one idempotency key.
	Tags, TypeTags []string
	// Internal says that the event's type was internal when it was published.
	Internal bool
	// Trace is the publisher's W3C traceparent, or empty.
	Trace   string
	Targets []Target
	// Unreadable is the only field set if a source's message could not be read as an event.
	Unreadable *Error
}

// Target is an endpoint that gets a delivery.
type Target struct {
	Endpoint *EndpointLifecycle
	// FilterPending postpones the endpoint's filter until just before the first attempt.
	FilterPending bool
	// Error, if set, fails the delivery at once.
	Error string
	// Digests are the endpoint's if Error comes from its filter, and otherwise nil.
	Digests *ExpressionDigests
}

// Receipt acknowledges a committed publication.
type Receipt struct {
	EventID     string
	CreatedAt   time.Time
	DeliveryIDs []string
	Tags        []string
	// Repeated is true when the idempotency key named an earlier event, and nothing was created.
	Repeated bool
	// Warnings say how the payload differs from its type's schema. They are not stored.
	Warnings []string
}
