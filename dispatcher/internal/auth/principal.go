// Package auth turns each kind of caller into a Principal: an API key, a token that Entrega has issued,
// a ServiceAccount token, or a Kubernetes user of the history API.
package auth

import (
	"cmp"
	"context"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Permission is one of a caller's scopes.
type Permission = apikeys.Permission

// The scopes.
const (
	Publish = apikeys.Publish
	Read    = apikeys.Read
	Manage  = apikeys.Manage
)

// Kind is how a caller has proved who it is.
type Kind int

// The kinds of caller.
const (
	APIKey Kind = iota
	ServiceAccount
	KubernetesUser
	// TenantToken is a token for one tenant, and ConsoleToken one for a Kubernetes user in a whole namespace.
	TenantToken
	ConsoleToken
	// source is an EventSource.
	source
	// recorded is a caller who has left, and is known only by its Actor.
	recorded
)

// Principal is a caller and what it may do. The zero value may do nothing.
type Principal struct {
	Kind Kind
	// Name is the name of the key's Secret, the id of a tenant's token, or the Kubernetes user name.
	Name  string
	Scope webhook.Scope
	// RateLimit is in requests a second. Zero means none.
	RateLimit float64
	// Burst is how many requests may come at once. Zero means twice the rate.
	Burst float64
	// ExpiresAt is zero for a caller whose proof does not expire.
	ExpiresAt time.Time
	// TokenID and ReturnURL are set only for a token that Entrega has issued.
	TokenID, ReturnURL string
	// TokenName is the label of a tenant's token.
	TokenName string
	// User is set for a user who has signed in, and for each token that stems from that.
	User *webhook.User

	grants map[Permission]bool
	// byRBAC is true if grants are all that RBAC allows the caller, whatever the request.
	byRBAC    bool
	suspended bool
}

var allGrants = map[Permission]bool{Publish: true, Read: true, Manage: true}

// AuthorizedUser is a Kubernetes user whom RBAC has already allowed the one request at hand. The
// namespace is empty in a list across all.
func AuthorizedUser(name, namespace string) Principal {
	return Principal{Kind: KubernetesUser, Name: name, Scope: webhook.Scope{Namespace: namespace}, grants: allGrants}
}

// ScopedUser is a Kubernetes user with the scopes that a ServiceAccount would have under the same RBAC.
func ScopedUser(name, namespace string, allows func(group, resource, verb string) (bool, error)) (Principal, error) {
	p := Principal{Kind: KubernetesUser, Name: name, Scope: webhook.Scope{Namespace: namespace}, grants: map[Permission]bool{}, byRBAC: true}
	for permission, r := range rules {
		allowed, err := r.allowedBy(allows)
		if err != nil {
			return Principal{}, err
		}
		p.grants[permission] = allowed
	}
	return p, nil
}

// Recorded stands for a caller who has left, so that work which goes on is audited in its name. It may do nothing.
func Recorded(namespace, actor string) Principal {
	return Principal{Kind: recorded, Name: actor, Scope: webhook.Scope{Namespace: namespace}}
}

// Source is an EventSource, which may publish into its namespace.
func Source(namespace, name string) Principal {
	return Principal{Kind: source, Name: "source/" + name, Scope: webhook.Scope{Namespace: namespace}, grants: map[Permission]bool{Publish: true}}
}

// IsScopedUser reports whether the caller is a Kubernetes user whose scopes may be handed on in a token.
func (p *Principal) IsScopedUser() bool { return p.Kind == KubernetesUser && p.byRBAC }

// Owner is whose share the caller's requests are charged to.
func (p *Principal) Owner() fair.Owner {
	return fair.Owner{Namespace: p.Scope.Namespace, Tenant: p.Scope.Tenant, Member: cmp.Or(p.TokenID, p.Name)}
}

// Actor names the caller in the audit trail.
func (p *Principal) Actor() string {
	switch p.Kind {
	case recorded:
		return p.Name
	case APIKey:
		return "key:" + p.Name
	case TenantToken:
		return "token:" + p.Name
	case ServiceAccount:
		return "serviceaccount:" + p.Name[strings.LastIndexByte(p.Name, ':')+1:]
	default:
		return "user:" + p.Name
	}
}

// Suspend leaves the caller only reading, because its tenant is suspended.
func (p *Principal) Suspend() { p.suspended = true }

// Suspended reports whether Suspend has been called.
func (p *Principal) Suspended() bool { return p.suspended }

// Has reports whether a scope is in effect for the caller.
func (p *Principal) Has(scope Permission) bool {
	return p.grants[scope] && (scope == Read || !p.suspended)
}

// Scopes lists those that are in effect. It is never nil.
func (p *Principal) Scopes() []string {
	scopes := []string{}
	for _, scope := range [...]Permission{Publish, Read, Manage} {
		if p.Has(scope) {
			scopes = append(scopes, string(scope))
		}
	}
	return scopes
}

// Credential is what the caller has sent, in a word for messages.
func (p *Principal) Credential() string {
	if p.Kind == APIKey {
		return "key"
	}
	return "token"
}

// Require returns a Forbidden error unless the caller has the scope. The empty one needs nothing.
func (p *Principal) Require(needed Permission) error {
	switch {
	case needed == "" || p.Has(needed):
		return nil
	case p.grants[needed]:
		return webhook.Errorf(webhook.Forbidden, "the tenant is suspended, so this %s can only read", p.Credential())
	case p.Kind == ServiceAccount:
		return webhook.Errorf(webhook.Forbidden, "this ServiceAccount lacks the scope %s, which RBAC gives with %s", needed, rules[needed])
	case p.Kind == KubernetesUser || p.Kind == ConsoleToken:
		return webhook.Errorf(webhook.Forbidden, "this user lacks the scope %s, which RBAC gives with %s", needed, rules[needed])
	case needed == Publish && p.Scope.Tenant != "":
		return webhook.Errorf(webhook.Forbidden, "a tenant's %s cannot publish", p.Credential())
	default:
		return webhook.Errorf(webhook.Forbidden, "this %s lacks the scope %s", p.Credential(), needed)
	}
}

// ErrUnknown is the refusal of a token that is neither a key nor a ServiceAccount's.
var ErrUnknown = webhook.Errorf(webhook.Unauthorized,
	"send a valid API key, or a ServiceAccount token with the audience entrega, as Authorization: Bearer KEY")

// Credentials is the keys and the issued tokens.
type Credentials interface {
	// Key returns nil for a token that is no API key.
	Key(token string) *apikeys.Key
	Token(ctx context.Context, text string) (Principal, error)
}

// Authenticator judges bearer tokens. It is safe for concurrent use.
type Authenticator struct {
	known    Credentials
	accounts *serviceAccounts
}

// New does not contact the API server.
func New(cluster *rest.Config, known Credentials, clk clock.PassiveClock) (*Authenticator, error) {
	accounts, err := newServiceAccounts(cluster, clk)
	return &Authenticator{known: known, accounts: accounts}, err
}

// Authenticate returns an Unauthorized error for a bad token, and an Unavailable one if it cannot tell.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (Principal, error) {
	if key := a.known.Key(token); key != nil {
		return Principal{Kind: APIKey, Name: key.Name, Scope: key.Scope, RateLimit: key.RateLimit, grants: key.Grants}, nil
	}
	if strings.HasPrefix(token, webhook.TokenPrefix) {
		return a.known.Token(ctx, token)
	}
	return a.accounts.authenticate(ctx, token)
}

type relayedKey struct{}

// WithRelayedCaller marks a REST request that came through the history API. identify says who makes it.
func WithRelayedCaller(ctx context.Context, identify func() (Principal, error)) context.Context {
	return context.WithValue(ctx, relayedKey{}, identify)
}

// RelayedCaller returns ErrUnknown for a request that did not come through the history API.
func RelayedCaller(ctx context.Context) (Principal, error) {
	if identify, relayed := ctx.Value(relayedKey{}).(func() (Principal, error)); relayed {
		return identify()
	}
	return Principal{}, ErrUnknown
}
