package webhook

import (
	"net/http"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/internal/signature"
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
	// Transform is nil likewise.
	Transform *transform.Transform
	// Blocked says why deliveries must wait without using attempts (paused, a missing Secret).
	// It is empty when they may go.
	Blocked     string
	Policy      Policy
	Credentials Credentials
}

// Filter decides whether an endpoint wants an event.
type Filter interface {
	Match(field, tenant string, payload []byte) (bool, error)
}

// Credentials is how an endpoint's requests are signed and authenticated.
type Credentials struct {
	// Secret is empty when the endpoint's Secrets could not be resolved.
	Secret string
	// Previous also signs until PreviousUntil, or without end if that is zero.
	Previous      string
	PreviousUntil time.Time
	// Ed25519 is true if both secrets are private keys.
	Ed25519 bool
	// Signatures are sent beside Entrega's own. It is nil for none.
	Signatures *signature.Set
	Headers    http.Header
	TLS        TLS
	// OAuth2 is nil unless the endpoint uses it.
	OAuth2 *OAuth2
	// Login is for a broker.
	Login Login
}

// Login is a user's name and password, or an access key's id and secret. The zero value is none.
type Login struct{ Name, Secret string }

// TLS holds PEM text. The zero value trusts the system's roots and presents no certificate.
type TLS struct {
	CA, Certificate, Key string
	// SystemRoots trusts the system's roots as well as CA.
	SystemRoots bool
}

// OAuth2 describes a client-credentials grant.
type OAuth2 struct {
	TokenURL     string
	ClientID     string
	ClientSecret string
	Scopes       []string
	// Params are extra form values of the token request.
	Params map[string]string
}

// Subscribes reports whether one of the endpoint's patterns matches field. A tenant's endpoint must name an
// operational event exactly, and every endpoint a rejected message, which may hold any tenant's data.
func (e *Endpoint) Subscribes(field string) bool {
	if e.Tenant != "" && IsOperational(field) || field == FieldSourceRejected {
		return slices.Contains(e.Events, field)
	}
	return slices.ContainsFunc(e.Events, func(pattern string) bool { return FieldPattern(pattern).Matches(field) })
}
