package rest

import (
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type tenant struct {
	ID               string            `json:"id"`
	Name             *string           `json:"name"`
	Metadata         map[string]string `json:"metadata" doc:"Your own pairs. The tenant sees them too."`
	Retention        *string           `json:"retention" doc:"How long its history is kept, unless the namespace's period is shorter. Null means the namespace's."`
	Contacts         []string          `json:"contacts" nullable:"false" doc:"They get mail when one of its endpoints is degraded, disabled or healthy again, if the dispatcher has --smtp-url."`
	Language         *string           `json:"language" doc:"That of its mail: en, pt-BR or es. Null means English."`
	Suspended        bool              `json:"suspended"`
	Offboarding      bool              `json:"offboarding" doc:"True while its removal is going on."`
	Offboarded       bool              `json:"offboarded" doc:"True from the end of its removal until its suspension is lifted."`
	Endpoints        int               `json:"endpoints"`
	FailingEndpoints int               `json:"failingEndpoints" doc:"Those that are failing, and those that Entrega has disabled."`
}

func tenantOf(t *tenancy.Tenant) tenant {
	return tenant{
		ID: t.ID, Name: orNull(t.Name), Suspended: t.Suspended, Offboarding: t.Offboarding, Offboarded: t.Offboarded,
		Contacts: append([]string{}, t.Contacts...), Language: orNull(string(t.Language)),
		Metadata: orEmptyMap(t.Metadata), Retention: orNull(tenancy.RetentionText(t.Retention)),
		Endpoints: t.Endpoints, FailingEndpoints: t.FailingEndpoints,
	}
}

type tenantQuery struct {
	Text   string `query:"q" doc:"Part of an id or a name. Case and accents do not count."`
	Status string `query:"status" enum:"failing,suspended"`
	Limit  limit  `query:"limit"`
	Cursor string `query:"cursor"`
}

func listTenants(c *call, q *tenantQuery, _ *none) (list[tenant], error) {
	return streamQuery(c, tenantOf, c.Tenancy.Tenants, tenancy.TenantQuery{
		Text: q.Text, Failing: q.Status == "failing", Suspended: q.Status == "suspended", Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	})
}

func getTenant(c *call, _, _ *none) (one[tenant], error) {
	t, err := c.Tenancy.Tenant(c.ctx, c.request, c.tenant)
	return one[tenant]{tenantOf(&t)}, err
}

// clearableText tells null, which clears a text, from a text that is left out.
type clearableText struct{ text *string }

// UnmarshalJSON implements json.Unmarshaler.
func (n *clearableText) UnmarshalJSON(text []byte) error {
	n.text = new("")
	return json.Unmarshal(text, n.text)
}

// Schema implements huma.SchemaProvider.
func (clearableText) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true, MaxLength: new(200)}
}

// contactList tells null, which clears the list, from a list that is left out.
type contactList struct{ addresses *[]string }

// UnmarshalJSON implements json.Unmarshaler.
func (l *contactList) UnmarshalJSON(text []byte) error {
	l.addresses = new([]string)
	return json.Unmarshal(text, l.addresses)
}

// Schema implements huma.SchemaProvider.
func (contactList) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeArray, Nullable: true, MaxItems: new(webhook.MaxContacts), Items: &huma.Schema{Type: huma.TypeString}}
}

// metadataPairs tells null, which clears the pairs, from pairs that are left out.
type metadataPairs struct{ pairs *map[string]string }

// UnmarshalJSON implements json.Unmarshaler.
func (m *metadataPairs) UnmarshalJSON(text []byte) error {
	m.pairs = new(map[string]string)
	return json.Unmarshal(text, m.pairs)
}

// Schema implements huma.SchemaProvider.
func (metadataPairs) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, Nullable: true, MaxProperties: new(tenancy.MaxMetadataPairs), AdditionalProperties: &huma.Schema{Type: huma.TypeString}}
}

type tenantChange struct {
	Name      clearableText `json:"name,omitempty" doc:"Null clears it."`
	Metadata  metadataPairs `json:"metadata,omitempty" doc:"Your own pairs, which replace the earlier ones. Null clears them."`
	Retention clearableText `json:"retention,omitempty" doc:"How long its history is kept, such as 168h, and no longer than the namespace's. Older history is removed for good. Null clears it."`
	Contacts  contactList   `json:"contacts,omitempty" doc:"Email addresses, which replace the earlier ones. Null or an empty list clears them."`
	Language  clearableText `json:"language,omitempty" doc:"That of its mail: en, pt-BR or es, in any case and with any region. Null clears it."`
	Suspended *bool         `json:"suspended,omitempty" doc:"While true, its endpoints act as paused, and its keys and tokens can only read."`
}

func changeTenant(c *call, _ *none, body *tenantChange) (one[tenant], error) {
	change := tenancy.TenantChange{
		Name: body.Name.text, Suspended: body.Suspended, Contacts: body.Contacts.addresses, Language: (*webhook.Language)(body.Language.text),
		Metadata: body.Metadata.pairs,
	}
	if text := body.Retention.text; text != nil {
		period, err := tenancy.ParseRetention(*text)
		if err != nil {
			return one[tenant]{}, err
		}
		change.Retention = &period
	}
	t, err := c.Tenancy.ChangeTenant(c.ctx, c.request, c.tenant, change)
	return one[tenant]{tenantOf(&t)}, err
}

type removed struct {
	Endpoints int `json:"endpoints"`
	Tokens    int `json:"tokens"`
	Events    int `json:"events"`
}

// offboarding is a reply whose status depends on whether the work is done.
type offboarding struct {
	Data removed `json:"data"`
}

func (offboarding) streamed() {}

func offboardTenant(c *call, _, _ *none) (offboarding, error) {
	counts, done, err := c.Tenancy.OffboardTenant(c.ctx, c.request, c.tenant)
	switch {
	case err != nil:
	case done:
		reply(c.w, http.StatusOK, one[removed]{removed(counts)})
	default:
		reply(c.w, http.StatusAccepted, one[removed]{removed(counts)})
	}
	return offboarding{}, err
}

type me struct {
	Account     string   `json:"account" doc:"Opaque. It is the same for all credentials of one tenant, or of one whole namespace."`
	Tenant      *string  `json:"tenant"`
	Namespace   *string  `json:"namespace" doc:"Null for a tenant."`
	User        string   `json:"user,omitempty" doc:"Only for a console token."`
	DisplayName string   `json:"displayName,omitempty" doc:"What the OpenID provider calls that user, if they have signed in there."`
	Scopes      []string `json:"scopes" nullable:"false" enum:"publish,read,manage" doc:"Those in effect: at most read while the tenant is suspended."`
	Suspended   bool     `json:"suspended"`
	ExpiresAt   *string  `json:"expiresAt" format:"date-time"`
	ReturnURL   *string  `json:"returnUrl"`

	DefaultTransform bool `json:"defaultTransform,omitempty" doc:"True if the namespace has a transform for the endpoints that have none."`
}

func getCaller(c *call, _, _ *none) (one[me], error) {
	caller := c.request.Caller
	described := me{
		Account: c.Tenancy.Account(c.request), Tenant: orNull(caller.Scope.Tenant), Scopes: caller.Scopes(), Suspended: caller.Suspended(),
		ExpiresAt: orNull(stamp(caller.ExpiresAt)), ReturnURL: orNull(caller.ReturnURL),
		DefaultTransform: c.Settings.Of(caller.Scope.Namespace).Defaults.Transform != nil,
	}
	if caller.Scope.Tenant == "" {
		described.Namespace = &caller.Scope.Namespace
	}
	if caller.Kind == auth.ConsoleToken {
		described.User = caller.Name
		if caller.User != nil {
			described.DisplayName = caller.User.DisplayName
		}
	}
	return one[me]{described}, nil
}

func signOut(c *call, _, _ *none) (none, error) { return none{}, c.Tenancy.SignOut(c.ctx, c.request) }

type newToken struct {
	Name      string    `json:"name,omitempty" maxLength:"200" doc:"A label for lists."`
	Scopes    scopeList `json:"scopes,omitempty" enum:"read,manage" doc:"The default is both, and never more than the caller's own."`
	ExpiresIn string    `json:"expiresIn,omitempty" example:"15m" doc:"The default is 1h, and the most 8760h."`
	ReturnURL string    `json:"returnUrl,omitempty" maxLength:"2048" doc:"Where the portal leads back to. It must be http or https."`
}

func (*newToken) optional() {}

// scopeList is refused as a whole if it is not an array of strings.
type scopeList []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *scopeList) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, (*[]string)(l)) }

type issuedToken struct {
	ID        string   `json:"id"`
	Token     string   `json:"token" doc:"It cannot be had again."`
	Scopes    []string `json:"scopes" nullable:"false" enum:"read,manage"`
	ExpiresAt string   `json:"expiresAt" format:"date-time"`
	PortalURL string   `json:"portalUrl" doc:"Only a path unless the dispatcher has --public-url."`
}

func createToken(c *call, _ *none, body *newToken) (one[issuedToken], error) {
	t, err := c.Tenancy.CreateToken(c.ctx, c.request, c.tenant, tenancy.NewToken{Name: body.Name, Scopes: body.Scopes, ExpiresIn: body.ExpiresIn, ReturnURL: body.ReturnURL})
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
	return streamList(c, tenantTokenOf, func(emit admission.Emit[webhook.Token]) (admission.PageEnd, error) {
		return c.Tenancy.Tokens(c.ctx, c.request, c.tenant, q.Limit.orDefault(), q.Cursor, emit)
	})
}

func revokeToken(c *call, _, _ *none) (none, error) {
	return none{}, c.Tenancy.RevokeToken(c.ctx, c.request, c.tenant, c.id)
}

type keyUse struct {
	Name       string `json:"name" doc:"The name of the key's Secret, which may since have been deleted."`
	LastUsedAt string `json:"lastUsedAt" format:"date-time" doc:"Right to within about a minute."`
}

func listKeyUses(c *call, q *unfilteredQuery, _ *none) (list[keyUse], error) {
	describe := func(use *tenancy.KeyUse) keyUse { return keyUse{Name: use.Name, LastUsedAt: stamp(use.LastUsedAt)} }
	return streamList(c, describe, func(emit admission.Emit[tenancy.KeyUse]) (admission.PageEnd, error) {
		return c.Tenancy.KeyUses(c.ctx, c.request, q.Limit.orDefault(), q.Cursor, emit)
	})
}
