package rest

import (
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type me struct {
	Account   string   `json:"account" doc:"Opaque. It is the same for all credentials of one tenant, or of one whole namespace."`
	Tenant    *string  `json:"tenant"`
	Namespace *string  `json:"namespace" doc:"Null for a tenant."`
	Scopes    []string `json:"scopes" nullable:"false" enum:"publish,read,manage" doc:"Those in effect: at most read while the tenant is suspended."`
	Suspended bool     `json:"suspended"`
	ExpiresAt *string  `json:"expiresAt" format:"date-time"`
	ReturnURL *string  `json:"returnUrl"`
}

func getCaller(c *call, _, _ *none) (one[me], error) {
	caller := c.Caller()
	described := me{
		Account: c.Account(), Tenant: orNull(caller.Scope.Tenant), Scopes: caller.Scopes(), Suspended: caller.Suspended(),
		ExpiresAt: orNull(stamp(caller.ExpiresAt)), ReturnURL: orNull(caller.ReturnURL),
	}
	if caller.Scope.Tenant == "" {
		described.Namespace = &caller.Scope.Namespace
	}
	return one[me]{described}, nil
}

func signOut(c *call, _, _ *none) (none, error) { return none{}, c.SignOut(c.ctx) }

type newToken struct {
	Name      string   `json:"name,omitempty" maxLength:"200" doc:"A label for lists."`
	Scopes    []string `json:"scopes,omitempty" enum:"read,manage" doc:"The default is both, and never more than the caller's own."`
	ExpiresIn string   `json:"expiresIn,omitempty" example:"15m" doc:"The default is 1h, and the most 8760h."`
	ReturnURL string   `json:"returnUrl,omitempty" maxLength:"2048" doc:"Where the portal leads back to. It must be http or https."`
}

func (*newToken) optional() {}

type issuedToken struct {
	ID        string   `json:"id"`
	Token     string   `json:"token" doc:"It cannot be had again."`
	Scopes    []string `json:"scopes" nullable:"false" enum:"read,manage"`
	ExpiresAt string   `json:"expiresAt" format:"date-time"`
	PortalURL string   `json:"portalUrl" doc:"Only a path unless the dispatcher has --public-url."`
}

func createToken(c *call, _ *none, body *newToken) (one[issuedToken], error) {
	t, err := c.CreateToken(c.ctx, c.tenant, service.NewToken(*body))
	c.forbidCaching()
	return one[issuedToken]{issuedToken{ID: t.ID, Token: t.Text, Scopes: t.Scopes, ExpiresAt: stamp(t.ExpiresAt), PortalURL: t.PortalURL}}, err
}

type tenantToken struct {
	ID         string   `json:"id"`
	Name       *string  `json:"name"`
	Scopes     []string `json:"scopes" nullable:"false" enum:"read,manage"`
	ReturnURL  *string  `json:"returnUrl"`
	CreatedAt  string   `json:"createdAt" format:"date-time"`
	ExpiresAt  string   `json:"expiresAt" format:"date-time"`
	LastUsedAt *string  `json:"lastUsedAt" format:"date-time" doc:"Right to within about a minute."`
}

func tenantTokenOf(t *webhook.Token) tenantToken {
	return tenantToken{
		ID: t.ID, Name: orNull(t.Name), Scopes: t.Scopes, ReturnURL: orNull(t.ReturnURL),
		CreatedAt: stamp(t.CreatedAt), ExpiresAt: stamp(t.ExpiresAt), LastUsedAt: orNull(stamp(t.LastUsedAt)),
	}
}

// unfilteredQuery is that of a list without filters.
type unfilteredQuery struct {
	Limit  limit  `query:"limit"`
	Cursor string `query:"cursor"`
}

func listTokens(c *call, q *unfilteredQuery, _ *none) (list[tenantToken], error) {
	return streamList(c, tenantTokenOf, func(emit service.Emit[webhook.Token]) (service.PageEnd, error) {
		return c.Tokens(c.ctx, c.tenant, q.Limit.orDefault(), q.Cursor, emit)
	})
}

func revokeToken(c *call, _, _ *none) (none, error) {
	return none{}, c.RevokeToken(c.ctx, c.tenant, c.id)
}

type keyUse struct {
	Name       string `json:"name" doc:"The name of the key's Secret, which may since have been deleted."`
	LastUsedAt string `json:"lastUsedAt" format:"date-time" doc:"Right to within about a minute."`
}

func listKeyUses(c *call, q *unfilteredQuery, _ *none) (list[keyUse], error) {
	describe := func(use *service.KeyUse) keyUse { return keyUse{Name: use.Name, LastUsedAt: stamp(use.LastUsedAt)} }
	return streamList(c, describe, func(emit service.Emit[service.KeyUse]) (service.PageEnd, error) {
		return c.KeyUses(c.ctx, q.Limit.orDefault(), q.Cursor, emit)
	})
}
