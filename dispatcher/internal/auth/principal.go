// Package auth turns each kind of caller into a Principal: an API key, a ServiceAccount token, or a
// Kubernetes user of the history API.
package auth

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Permission is one of a caller's scopes.
type Permission = registry.Permission

// The scopes.
const (
	Publish = registry.Publish
	Read    = registry.Read
	Manage  = registry.Manage
)

// Kind is how a caller has proved who it is.
type Kind int

// The kinds of caller.
const (
	APIKey Kind = iota
	ServiceAccount
	KubernetesUser
)

// Principal is a caller and what it may do. The zero value may do nothing.
type Principal struct {
	Kind Kind
	// Name is the name of the key's Secret, or the Kubernetes user name.
	Name  string
	Scope webhook.Scope
	// RateLimit is in requests a second. Zero means none.
	RateLimit float64

	grants map[Permission]bool
}

var allGrants = map[Permission]bool{Publish: true, Read: true, Manage: true}

// AuthorizedUser is a Kubernetes user whom RBAC has already allowed the one request at hand. The
// namespace is empty in a list across all.
func AuthorizedUser(name, namespace string) Principal {
	return Principal{Kind: KubernetesUser, Name: name, Scope: webhook.Scope{Namespace: namespace}, grants: allGrants}
}

// Owner is whose share the caller's requests are charged to.
func (p *Principal) Owner() fair.Owner {
	return fair.Owner{Namespace: p.Scope.Namespace, Tenant: p.Scope.Tenant, Member: p.Name}
}

// Require returns a Forbidden error unless the caller has the scope.
func (p *Principal) Require(needed Permission) error {
	switch {
	case p.grants[needed]:
		return nil
	case p.Kind == ServiceAccount:
		return webhook.Errorf(webhook.Forbidden, "this ServiceAccount lacks the scope %s, which RBAC gives with %s", needed, rules[needed])
	case needed == Publish && p.Scope.Tenant != "":
		return webhook.Errorf(webhook.Forbidden, "a tenant's key cannot publish")
	default:
		return webhook.Errorf(webhook.Forbidden, "this key lacks the scope %s", needed)
	}
}

// ErrUnknown is the refusal of a token that is neither a key nor a ServiceAccount's.
var ErrUnknown = webhook.Errorf(webhook.Unauthorized,
	"send a valid API key, or a ServiceAccount token with the audience entrega, as Authorization: Bearer KEY")

// Authenticator judges bearer tokens. It is safe for concurrent use.
type Authenticator struct {
	key      func(token string) *registry.Key
	accounts *serviceAccounts
}

// New does not contact the API server. key returns nil for a token that is no API key.
func New(cluster *rest.Config, key func(token string) *registry.Key, clk clock.PassiveClock) (*Authenticator, error) {
	accounts, err := newServiceAccounts(cluster, clk)
	return &Authenticator{key: key, accounts: accounts}, err
}

// Authenticate returns an Unauthorized error for a bad token, and an Unavailable one if it cannot tell.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (Principal, error) {
	if key := a.key(token); key != nil {
		return Principal{Kind: APIKey, Name: key.Name, Scope: key.Scope, RateLimit: key.RateLimit, grants: key.Grants}, nil
	}
	return a.accounts.authenticate(ctx, token)
}
