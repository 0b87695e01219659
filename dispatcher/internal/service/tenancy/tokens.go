package service

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	defaultTokenLife  = time.Hour
	maxTokenLife      = 8760 * time.Hour
	maxReturnURLBytes = 2048
)

// NewToken asks for a tenant's token. Every field may be left out.
type NewToken struct {
	Name      string
	Scopes    []string
	ExpiresIn string
	ReturnURL string
}

// IssuedToken is a new token. Its text cannot be had again.
type IssuedToken struct {
	ID, Text, PortalURL string
	Scopes              []string
	ExpiresAt           time.Time
}

// CreateToken issues a token that works as a tenant's key. One that a console token makes ends with that one at the latest.
func (r *Request) CreateToken(ctx context.Context, tenant string, n NewToken) (IssuedToken, error) {
	of, err := r.tenantScope(auth.Manage, tenant, "make tokens")
	if err != nil {
		return IssuedToken{}, err
	}
	if err := r.s.checkNewTenant(ctx, of); err != nil {
		return IssuedToken{}, err
	}
	token := webhook.Token{Scope: of, Name: strings.TrimSpace(n.Name)}
	if fault := textFault(token.Name, maxNameChars); fault != "" {
		return IssuedToken{}, webhook.Errorf(webhook.Invalid, "name: %s", fault)
	}
	if token.Scopes, err = tokenScopes(&r.caller, n.Scopes); err != nil {
		return IssuedToken{}, err
	}
	if token.ReturnURL, err = returnURL(n.ReturnURL); err != nil {
		return IssuedToken{}, err
	}
	life, err := tokenLife(n.ExpiresIn)
	if err != nil {
		return IssuedToken{}, err
	}
	return r.issue(ctx, &token, life)
}

// CreateConsoleToken issues a token for the whole namespace, with the scopes of a caller from auth.ScopedUser.
// Its PortalURL is empty unless the dispatcher knows its public URL.
func (r *Request) CreateConsoleToken(ctx context.Context) (IssuedToken, error) {
	if !r.caller.IsScopedUser() || r.caller.Scope.Namespace == "" {
		return IssuedToken{}, webhook.Errorf(webhook.Forbidden, "only a Kubernetes user can make a console token, and for one namespace")
	}
	if err := r.checkServed(); err != nil {
		return IssuedToken{}, err
	}
	scopes := r.caller.Scopes()
	if len(scopes) == 0 {
		return IssuedToken{}, r.caller.Require(auth.Read)
	}
	issued, err := r.issue(ctx, &webhook.Token{Scope: r.caller.Scope, Name: r.caller.Name, Scopes: scopes}, defaultTokenLife)
	if r.s.publicURL == "" {
		issued.PortalURL = ""
	}
	return issued, err
}

func (r *Request) issue(ctx context.Context, token *webhook.Token, life time.Duration) (IssuedToken, error) {
	token.CreatedAt = r.s.clock.Now().UTC().Truncate(time.Millisecond)
	token.ID, token.ExpiresAt = webhook.NewID(webhook.TokenIDPrefix, token.CreatedAt), token.CreatedAt.Add(life).Truncate(time.Millisecond)
	if r.caller.Kind == auth.ConsoleToken && token.ExpiresAt.After(r.caller.ExpiresAt) {
		token.ExpiresAt = r.caller.ExpiresAt
	}
	text, err := r.s.store.CreateToken(context.WithoutCancel(ctx), token)
	if err != nil {
		return IssuedToken{}, err
	}
	changes := webhook.Changes{}.With("tokenId", nil, token.ID).With("scopes", nil, token.Scopes).With("expiresAt", nil, token.ExpiresAt)
	// Nobody gets a token that the trail does not show.
	if err := r.audit(ctx, webhook.AuditLine{Action: webhook.TokenCreated, Tenant: token.Scope.Tenant, Changes: changes}); err != nil {
		return IssuedToken{}, err
	}
	return IssuedToken{ID: token.ID, Text: text, PortalURL: r.s.publicURL + "/portal/#token=" + text, Scopes: token.Scopes, ExpiresAt: token.ExpiresAt}, nil
}

// tokenScopes takes nil for all that both a tenant and the maker can have.
func tokenScopes(maker *auth.Principal, asked []string) ([]string, error) {
	if asked != nil && len(asked) == 0 {
		return nil, webhook.Errorf(webhook.Invalid, "scopes: is empty; list read, manage or both, or leave it out")
	}
	wanted := make([]auth.Permission, len(asked))
	for i, word := range asked {
		if wanted[i] = auth.Permission(strings.ToLower(strings.TrimSpace(word))); wanted[i] != auth.Read && wanted[i] != auth.Manage {
			return nil, webhook.Errorf(webhook.Invalid, "scopes[%d]: must be read or manage", i)
		}
	}
	var scopes []string
	for _, scope := range [...]auth.Permission{auth.Read, auth.Manage} {
		switch {
		case asked != nil && !slices.Contains(wanted, scope):
		case maker.Has(scope):
			scopes = append(scopes, string(scope))
		case asked != nil:
			return nil, webhook.Errorf(webhook.Forbidden, "scopes: this %s lacks the scope %s, so it cannot give it", maker.Credential(), scope)
		}
	}
	return scopes, nil
}

func tokenLife(text string) (time.Duration, error) {
	if text = strings.ToLower(strings.Join(strings.Fields(text), "")); text == "" {
		return defaultTokenLife, nil
	}
	life, err := time.ParseDuration(text)
	if err != nil || life < time.Millisecond || life > maxTokenLife {
		return 0, webhook.Errorf(webhook.Invalid, "expiresIn: must be a duration such as 15m or 720h, above zero and at most 8760h")
	}
	return life, nil
}

func returnURL(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	if len(text) > maxReturnURLBytes {
		return "", webhook.Errorf(webhook.Invalid, "returnUrl: is longer than %d bytes", maxReturnURLBytes)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || textFault(text, len(text)) != "" {
		return "", webhook.Errorf(webhook.Invalid, "returnUrl: must be an http or https URL without a password, such as https://app.example.com/settings")
	}
	return text, nil
}

// Tokens emits a page of a tenant's live tokens, newest first.
func (r *Request) Tokens(ctx context.Context, tenant string, limit int, cursor string, emit Emit[webhook.Token]) (PageEnd, error) {
	of, err := r.tenantScope(auth.Read, tenant, "list tokens")
	if err != nil {
		return PageEnd{}, err
	}
	r.showOwnUses(ctx)
	return namedPager[webhook.Token]{
		list: "tokens", limit: limit, cursor: cursor, itemBytes: 2*rowBytes + maxReturnURLBytes, name: func(t *webhook.Token) string { return t.ID },
		read: func(below string, rows int) ([]webhook.Token, error) { return r.s.store.Tokens(ctx, of, below, rows) },
	}.stream(ctx, r, emit)
}

// RevokeToken holds at once on this replica, and within a second on the others.
func (r *Request) RevokeToken(ctx context.Context, tenant, id string) error {
	of, err := r.tenantScope(auth.Manage, tenant, "revoke tokens")
	if err != nil {
		return err
	}
	id, ok := webhook.ParseID(webhook.TokenIDPrefix, id)
	if !ok {
		// The text is not quoted, since it may be the token itself.
		return webhook.Errorf(webhook.NotFound, "token not found; name it by its id, which begins with %s", webhook.TokenIDPrefix)
	}
	return r.revoke(ctx, of, id)
}

func (r *Request) revoke(ctx context.Context, of webhook.Scope, id string) error {
	hash, err := r.s.store.RevokeToken(context.WithoutCancel(ctx), of, id)
	if err != nil {
		return err
	}
	r.s.tenancy.tokens.Revoked(hash)
	r.auditDone(ctx, webhook.AuditLine{Action: webhook.TokenRevoked, Tenant: of.Tenant, Changes: webhook.Changes{}.With("tokenId", id, nil)})
	return nil
}
