package webhook

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/internal/endpoint"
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
	DeliveryRedelivered  Action = "delivery.redelivered"
	DeliveryRetried      Action = "delivery.retried"
	DeliveryCancelled    Action = "delivery.cancelled"
	SecretRead           Action = "secret.read"
	SecretRotated        Action = "secret.rotated"
	SecretExported       Action = "secret.exported"
	KeyCreated           Action = "key.created"
	KeyRevoked           Action = "key.revoked"
	PayloadsRead         Action = "payloads.read"
	TokenCreated         Action = "token.created"
	TokenRevoked         Action = "token.revoked"
	TenantUpdated        Action = "tenant.updated"
	TenantErased         Action = "tenant.erased"
	TenantOffboarded     Action = "tenant.offboarded"
	EventErased          Action = "event.erased"
)

const (
	// ProviderActor is what a tenant sees of every actor but its own keys and tokens.
	ProviderActor = "provider"
	// PluginActor has made a change in Kubernetes with the plugin, and is not known by name.
	PluginActor = "kubernetes:" + endpoint.PluginManager
)

// AuditLine says who did what.
type AuditLine struct {
	At     time.Time
	Actor  string
	Action Action
	// ActorLabel is the name that a tenant's token had, or what a signed-in user's provider calls them.
	ActorLabel string
	// Tenant and EndpointID are empty where the action concerns none.
	Tenant, EndpointID string
	Changes            Changes
	// ByTenant is true if the actor is one of the tenant's own keys or tokens.
	ByTenant bool
}

// ActorName is what people call the actor. It is empty for the provider, and for a token without a label.
func (l *AuditLine) ActorName() string {
	kind, name, _ := strings.Cut(l.Actor, ":")
	if l.ActorLabel != "" || kind == "token" || l.Actor == UnknownActor {
		return l.ActorLabel
	}
	return name
}

// Erase removes what could tell who the line's tenant is, and reports whether it has removed anything.
func (l *AuditLine) Erase() bool {
	named := l.ByTenant && l.ActorLabel != ""
	if named {
		l.ActorLabel = ""
	}
	return l.Changes.Erase() || named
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
	"since", "until", "includeMissed", "includeSucceeded", "created", "retried", "deliveryId", "redeliveryOf", "retention", "endpoints",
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
		l.Actor, l.ActorLabel = ProviderActor, ""
	}
	l.Changes = maps.Clone(l.Changes)
	setByTenant := l.ByTenant && l.Action != EndpointDeleted
	maps.DeleteFunc(l.Changes, func(key string, _ Change) bool {
		return strings.HasSuffix(strings.ToLower(key), "secretname") || strings.HasPrefix(key, "oauth2.") && !setByTenant
	})
	return l
}
