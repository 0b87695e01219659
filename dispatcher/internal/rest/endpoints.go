package rest

import (
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func oneEndpoint(e service.Endpoint, err error) (one[Endpoint], error) {
	if err != nil {
		return one[Endpoint]{}, err
	}
	return one[Endpoint]{endpointOf(&e)}, nil
}

// uncleared are the keys for which null is the same as leaving them out.
var uncleared = []string{"active", "name", "url", "events", "tenant", "secret"}

// allowClearing lets every other key of a body be null.
func allowClearing(s *huma.Schema) *huma.Schema {
	for name, property := range s.Properties {
		if !slices.Contains(uncleared, name) {
			s.Properties[name] = nullable(property)
		}
	}
	return s
}

// givenSecret refuses an empty secret, which is more likely a variable that was not set than a wish for a new one.
func givenSecret(secret *string) (string, error) {
	if secret == nil {
		return "", nil
	}
	if *secret == "" {
		return "", webhook.Errorf(webhook.Invalid, "secret: is empty; leave it out to have one generated")
	}
	return *secret, nil
}

type newEndpoint struct {
	service.Settings

	Tenant string  `json:"tenant,omitempty" minLength:"1" maxLength:"200" doc:"The default is the key's tenant."`
	Secret *string `json:"secret,omitempty" minLength:"1" maxLength:"256" doc:"The signing secret that the receiver already holds. By default one is generated."`
}

func (b *newEndpoint) decode(members []rawjson.Member) error {
	if slices.ContainsFunc(members, func(m rawjson.Member) bool { return m.Name == "tenant" && isEmptyString(m.Value) }) {
		return webhook.EmptyTenant("tenant")
	}
	return decodeObject("", members, reflect.ValueOf(b).Elem())
}

// TransformSchema implements huma.SchemaTransformer.
func (*newEndpoint) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	s.Required = []string{"url"}
	return allowClearing(s)
}

type endpointWithSecret struct {
	Endpoint

	Secret *string `json:"secret" doc:"Null for an Ed25519 endpoint."`
}

type writeQuery struct {
	DryRun bool `query:"dryRun" doc:"Makes every check and writes nothing. The reply has the settings as they would be, and no secret."`
}

func createEndpoint(c *call, q *writeQuery, body *newEndpoint) (out one[endpointWithSecret], err error) {
	n := service.NewEndpoint{Settings: body.Settings, Tenant: body.Tenant, DryRun: q.DryRun}
	if n.IdempotencyKey, err = c.idempotencyKey(); err != nil {
		return out, err
	}
	if n.Secret, err = givenSecret(body.Secret); err != nil {
		return out, err
	}
	created, err := c.CreateEndpoint(c.ctx, n)
	if err != nil {
		return out, err
	}
	c.forbidCaching()
	return one[endpointWithSecret]{endpointWithSecret{endpointOf(&created.Endpoint), orNull(created.Secret)}}, nil
}

func (c *call) forbidCaching() { c.w.Header().Set("Cache-Control", "no-store") }

type endpointQuery struct {
	Tenant     string `query:"tenant"`
	ExternalID string `query:"externalId"`
	Text       string `query:"q" doc:"Part of the name, host, tenant or externalId, in any case; or a whole id or object name."`
	Health     string `query:"health" enum:"disabled,not_ready,failing,paused,healthy,unhealthy" doc:"unhealthy is any of the first three. An endpoint is found once its status shows the state."`
	Limit      limit  `query:"limit"`
	Cursor     string `query:"cursor"`
}

func listEndpoints(c *call, q *endpointQuery, _ *none) (list[Endpoint], error) {
	query := service.EndpointQuery{
		Tenant: q.Tenant, ExternalID: q.ExternalID, Text: q.Text, Health: service.Health(q.Health), Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	}
	return streamList(c, endpointOf, func(emit service.Emit[service.Endpoint]) (service.PageEnd, error) {
		return c.Endpoints(c.ctx, query, emit)
	})
}

func getEndpoint(c *call, _, _ *none) (one[Endpoint], error) {
	return oneEndpoint(c.Endpoint(c.ctx, service.ByID(c.id)))
}

type endpointChange struct {
	service.Settings

	Active *bool `json:"active,omitempty"`
	keys   []string
}

func (b *endpointChange) decode(members []rawjson.Member) error {
	for _, member := range members {
		if member.Name != "active" && (!isNull(member.Value) || !slices.Contains(uncleared, member.Name)) {
			b.keys = append(b.keys, member.Name)
		}
	}
	return decodeObject("", members, reflect.ValueOf(b).Elem())
}

// TransformSchema implements huma.SchemaTransformer.
func (*endpointChange) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return allowClearing(s)
}

func changeEndpoint(c *call, q *writeQuery, body *endpointChange) (one[Endpoint], error) {
	change := service.Change{Settings: body.Settings, Keys: body.keys, Active: body.Active, DryRun: q.DryRun}
	return oneEndpoint(c.ChangeEndpoint(c.ctx, service.ByID(c.id), change))
}

func deleteEndpoint(c *call, _, _ *none) (none, error) {
	return none{}, c.DeleteEndpoint(c.ctx, service.ByID(c.id))
}

type testOutcome struct {
	Status         string  `json:"status" enum:"succeeded,failed"`
	ResponseStatus *int    `json:"responseStatus"`
	ResponseBody   *string `json:"responseBody"`
	Error          *string `json:"error"`
	DurationMs     int64   `json:"durationMs"`
}

func testEndpoint(c *call, _ *none, body *testRequest) (one[testOutcome], error) {
	made, err := c.Test(c.ctx, service.ByID(c.id), body.Field)
	a := attemptOf(&made)
	outcome := testOutcome{Status: "failed", ResponseStatus: a.ResponseStatus, ResponseBody: a.ResponseBody, Error: a.Error, DurationMs: a.DurationMs}
	if made.Succeeded() {
		outcome.Status = "succeeded"
	}
	return one[testOutcome]{outcome}, err
}

type recovery struct {
	Since         instant `json:"since,omitempty" doc:"Inclusive. The default is the first failure of the latest outage."`
	Until         instant `json:"until,omitempty" doc:"Exclusive. The default is now."`
	IncludeMissed bool    `json:"includeMissed,omitempty" doc:"Adds matching events that never had a delivery to the endpoint."`
	DryRun        bool    `json:"dryRun,omitempty" doc:"Counts without creating, even while the endpoint is inactive."`
}

func (*recovery) optional() {}

type recovered struct {
	Created int  `json:"created" doc:"At most 10,000."`
	HasMore bool `json:"hasMore"`
}

func recoverEndpoint(c *call, _ *none, body *recovery) (out one[recovered], err error) {
	out.Data.Created, out.Data.HasMore, err = c.Recover(c.ctx, service.ByID(c.id), service.Recovery{
		Period: service.Period{Since: body.Since.Time, Until: body.Until.Time}, IncludeMissed: body.IncludeMissed, DryRun: body.DryRun,
	})
	return out, err
}

type secret struct {
	Secret *string `json:"secret" doc:"Null for an Ed25519 endpoint."`
}

func (c *call) oneSecret(value string, err error) (one[secret], error) {
	c.forbidCaching()
	return one[secret]{secret{orNull(value)}}, err
}

func getSecret(c *call, _, _ *none) (one[secret], error) {
	return c.oneSecret(c.Secret(c.ctx, service.ByID(c.id)))
}

type rotation struct {
	Secret  *string          `json:"secret,omitempty" minLength:"1" maxLength:"256" doc:"The new secret, for an endpoint that REST made. By default one is generated."`
	Overlap *metav1.Duration `json:"overlap,omitempty" doc:"How long the old secret signs too, from 0s to 720h. The default is 24h."`
}

func (*rotation) optional() {}

func (b *rotation) decode(members []rawjson.Member) error {
	return decodeObject("", members, reflect.ValueOf(b).Elem())
}

func rotateSecret(c *call, q *writeQuery, body *rotation) (out one[secret], err error) {
	asked := service.Rotation{Overlap: body.Overlap, DryRun: q.DryRun}
	if asked.Secret, err = givenSecret(body.Secret); err != nil {
		return out, err
	}
	if asked.IdempotencyKey, err = c.idempotencyKey(); err != nil {
		return out, err
	}
	return c.oneSecret(c.RotateSecret(c.ctx, service.ByID(c.id), asked))
}
