package rest

import (
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
)

type tenant struct {
	ID               string  `json:"id"`
	Name             *string `json:"name"`
	Suspended        bool    `json:"suspended"`
	Offboarding      bool    `json:"offboarding" doc:"True while its removal is going on."`
	Endpoints        int     `json:"endpoints"`
	FailingEndpoints int     `json:"failingEndpoints" doc:"Those whose latest attempt has failed, and those that Entrega has disabled."`
}

func tenantOf(t *service.Tenant) tenant {
	return tenant{
		ID: t.ID, Name: orNull(t.Name), Suspended: t.Suspended, Offboarding: t.Offboarding,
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
	query := service.TenantQuery{
		Text: q.Text, Failing: q.Status == "failing", Suspended: q.Status == "suspended", Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	}
	return streamList(c, tenantOf, func(emit service.Emit[service.Tenant]) (service.PageEnd, error) { return c.Tenants(c.ctx, query, emit) })
}

func getTenant(c *call, _, _ *none) (one[tenant], error) {
	t, err := c.Tenant(c.ctx, c.tenant)
	return one[tenant]{tenantOf(&t)}, err
}

// tenantName tells null, which clears the name, from a name that is left out.
type tenantName struct{ text *string }

// UnmarshalJSON implements json.Unmarshaler.
func (n *tenantName) UnmarshalJSON(text []byte) error {
	n.text = new("")
	return json.Unmarshal(text, n.text)
}

// Schema implements huma.SchemaProvider.
func (tenantName) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true, MaxLength: new(200)}
}

type tenantChange struct {
	Name      tenantName `json:"name,omitempty" doc:"Null clears it."`
	Suspended *bool      `json:"suspended,omitempty" doc:"While true, its endpoints act as paused, and its keys and tokens can only read."`
}

func changeTenant(c *call, _ *none, body *tenantChange) (one[tenant], error) {
	t, err := c.ChangeTenant(c.ctx, c.tenant, service.TenantChange{Name: body.Name.text, Suspended: body.Suspended})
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
	counts, done, err := c.OffboardTenant(c.ctx, c.tenant)
	switch {
	case err != nil:
	case done:
		reply(c.w, http.StatusOK, one[removed]{removed(counts)})
	default:
		reply(c.w, http.StatusAccepted, one[removed]{removed(counts)})
	}
	return offboarding{}, err
}
