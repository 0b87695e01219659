package webhook

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

// AuditRetention is how long the audit trail keeps a line.
const AuditRetention = 400 * 24 * time.Hour

// Action is what a line of the audit trail records.
type Action string

// The actions.
const (
	EndpointCreated Action = "endpoint.created"
	EndpointUpdated Action = "endpoint.updated"
	EndpointDeleted Action = "endpoint.deleted"
	// EndpointAutoDisabled is a disable by Entrega itself. A disable by hand is an update.
	EndpointAutoDisabled Action = "endpoint.disabled"
	EndpointRecovered    Action = "endpoint.recovered"
	EndpointRetried      Action = "endpoint.retried"
	EndpointDismissed    Action = "endpoint.dismissed"
	DeliveryRetried      Action = "delivery.retried"
	DeliveryCancelled    Action = "delivery.cancelled"
	SecretRead           Action = "secret.read"
	SecretRotated        Action = "secret.rotated"
	TokenCreated         Action = "token.created"
	TokenRevoked         Action = "token.revoked"
	TenantUpdated        Action = "tenant.updated"
	TenantErased         Action = "tenant.erased"
	TenantOffboarded     Action = "tenant.offboarded"
	EventErased          Action = "event.erased"
)

// AuditLine says who did what.
type AuditLine struct {
	At     time.Time
	Actor  string
	Action Action
	// Tenant and EndpointID are empty where the action concerns none.
	Tenant, EndpointID string
	Changes            Changes
	// ByTenant is true if the actor is one of the tenant's own keys or tokens.
	ByTenant bool
}

// Change has a value before and after, in JSON. Nil is null: there was none, or it has been erased.
type Change struct {
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

// Changes are a line's details, by the name of what changed. They never hold a secret.
type Changes map[string]Change

// With adds a change of values that encode as JSON, and returns the changes.
func (c Changes) With(key string, from, to any) Changes {
	var change Change
	change.From, _ = json.Marshal(from) // What does not encode is left null.
	change.To, _ = json.Marshal(to)
	c[key] = change
	return c
}

// impersonalKeys have values that cannot tell who a tenant is, and that its erasure keeps. Any other key's
// values go, so a setting that is added later is erased without being listed.
var impersonalKeys = []string{
	"active", "paused", "suspended", "disabledReason", "tokenId", "scopes", "expiresAt",
	"since", "until", "includeMissed", "includeSucceeded", "created", "retried", "deliveryId",
}

func isSet(value json.RawMessage) bool { return value != nil && string(value) != "null" }

// Erase removes the values of all changes but the impersonal ones, keeps their keys, and reports whether it has removed anything.
func (c Changes) Erase() (erased bool) {
	for key, change := range c {
		if !slices.Contains(impersonalKeys, key) && (isSet(change.From) || isSet(change.To)) {
			c[key], erased = Change{}, true
		}
	}
	return erased
}

// ForTenant returns the line as its tenant may see it: without the provider's actors, the names of its Secrets,
// or an OAuth2 grant that the provider may have set.
func (l AuditLine) ForTenant() AuditLine {
	if !l.ByTenant {
		l.Actor = "provider"
	}
	l.Changes = maps.Clone(l.Changes)
	setByTenant := l.ByTenant && l.Action != EndpointDeleted
	maps.DeleteFunc(l.Changes, func(key string, _ Change) bool {
		return strings.HasSuffix(strings.ToLower(key), "secretname") || strings.HasPrefix(key, "oauth2.") && !setByTenant
	})
	return l
}
