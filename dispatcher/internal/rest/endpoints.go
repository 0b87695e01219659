package rest

import (
	"slices"

	"github.com/danielgtaylor/huma/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

// oneEndpoint gives no ETag for a dry run, since the endpoint would never have that one.
func (c *call) oneEndpoint(e *endpoints.Endpoint, dryRun bool) one[Endpoint] {
	if !dryRun {
		c.setETag(e)
	}
	return one[Endpoint]{endpointOf(e)}
}

// uncleared are the keys for which null is the same as leaving them out.
var uncleared = []string{"active", "name", "url", "events", "tenant", "secret", "keep"}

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
	setting.Settings

	Tenant string  `json:"tenant,omitempty" minLength:"1" maxLength:"200" doc:"The default is the key's tenant."`
	Secret *string `json:"secret,omitempty" minLength:"1" maxLength:"256" doc:"The signing secret that the receiver already holds. By default one is generated."`
}

func (*newEndpoint) inspect(members []rawjson.Member) error {
	if slices.ContainsFunc(members, func(m rawjson.Member) bool { return m.Name == "tenant" && isEmptyString(m.Value) }) {
		return webhook.EmptyTenant("tenant")
	}
	return nil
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

// settingsQuery is the writeQuery of a request that may set a URL.
type settingsQuery struct {
	DryRun   bool `query:"dryRun" doc:"Makes every check and writes nothing. The reply has the settings as they would be, and no secret."`
	Verified bool `query:"verified" doc:"A new URL counts as verified, as for an import. Not for a tenant."`
}

func createEndpoint(c *call, q *settingsQuery, body *newEndpoint) (out one[endpointWithSecret], err error) {
	n := endpoints.NewEndpoint{Settings: body.Settings, Tenant: body.Tenant, DryRun: q.DryRun, Verified: q.Verified}
	if n.IdempotencyKey, err = c.idempotencyKey(); err != nil {
		return out, err
	}
	if n.Secret, err = givenSecret(body.Secret); err != nil {
		return out, err
	}
	created, err := c.Endpoints.Create(c.ctx, c.request, n)
	if err != nil {
		return out, err
	}
	c.forbidCaching()
	return one[endpointWithSecret]{endpointWithSecret{c.oneEndpoint(&created.Endpoint, q.DryRun).Data, orNull(created.Secret)}}, nil
}

func (c *call) forbidCaching() { c.w.Header().Set("Cache-Control", "no-store") }

type endpointQuery struct {
	Tenant     string `query:"tenant"`
	ExternalID string `query:"externalId"`
	Text       string `query:"q" doc:"Part of the name, URL, tenant or externalId, in any case; or a whole id or object name."`
	Health     string `query:"health" enum:"disabled,not_ready,failing,paused,healthy,unhealthy" doc:"unhealthy is any of the first three. paused also finds one that is failing and paused."`
	Limit      limit  `query:"limit"`
	Cursor     string `query:"cursor"`
}

func listEndpoints(c *call, q *endpointQuery, _ *none) (list[Endpoint], error) {
	return streamQuery(c, endpointOf, c.Endpoints.List, endpoints.Query{
		Tenant: q.Tenant, ExternalID: q.ExternalID, Text: q.Text, Health: endpoint.Health(q.Health), Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	})
}

func getEndpoint(c *call, _, _ *none) (one[Endpoint], error) {
	e, err := c.Endpoints.Get(c.ctx, c.request, endpoints.ByID(c.id))
	if err != nil {
		return one[Endpoint]{}, err
	}
	return c.oneEndpoint(&e, false), nil
}

type endpointChange struct {
	setting.Settings

	Active *bool    `json:"active,omitempty"`
	Keep   []string `json:"keep,omitempty" doc:"The stored secret values that the credentials in this patch take over: headers.NAME, oauth2.clientSecret, tls.ca, tls.certificate, tls.key, or a key of credentials. None goes to another origin."`
	keys   []string
}

func (b *endpointChange) inspect(members []rawjson.Member) error { //nolint:unparam // other bodies refuse what they inspect
	for _, member := range members {
		if member.Name != "active" && member.Name != "keep" && (!isNull(member.Value) || !slices.Contains(uncleared, member.Name)) {
			b.keys = append(b.keys, member.Name)
		}
	}
	return nil
}

// TransformSchema implements huma.SchemaTransformer.
func (*endpointChange) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return allowClearing(s)
}

func changeEndpoint(c *call, q *settingsQuery, body *endpointChange) (out one[Endpoint], err error) {
	change := endpoints.Change{Settings: body.Settings, Keys: body.keys, Keep: body.Keep, Active: body.Active, DryRun: q.DryRun, Verified: q.Verified}
	only, err := c.precondition()
	if err != nil {
		return out, err
	}
	e, err := c.Endpoints.Change(c.ctx, c.request, endpoints.ByID(c.id).If(only), change)
	if err != nil {
		return out, err
	}
	return c.oneEndpoint(&e, q.DryRun), nil
}

func deleteEndpoint(c *call, _, _ *none) (none, error) {
	only, err := c.precondition()
	if err != nil {
		return none{}, err
	}
	return none{}, c.Endpoints.Delete(c.ctx, c.request, endpoints.ByID(c.id).If(only))
}

type testOutcome struct {
	Status          string            `json:"status" enum:"succeeded,failed"`
	ResponseStatus  *int              `json:"responseStatus"`
	ResponseBody    *string           `json:"responseBody"`
	ResponseHeaders map[string]string `json:"responseHeaders" doc:"As an attempt of a delivery has them."`
	Error           *string           `json:"error"`
	DurationMs      int64             `json:"durationMs"`
}

func testEndpoint(c *call, _ *none, body *testRequest) (one[testOutcome], error) {
	made, err := c.Endpoints.Test(c.ctx, c.request, endpoints.ByID(c.id), body.Field)
	return one[testOutcome]{testOutcomeOf(&made, made.Succeeded())}, err
}

func testOutcomeOf(made *webhook.Attempt, succeeded bool) testOutcome {
	a := attemptOf(made)
	outcome := testOutcome{
		Status: "failed", ResponseStatus: a.ResponseStatus, ResponseBody: a.ResponseBody, ResponseHeaders: a.ResponseHeaders, Error: a.Error, DurationMs: a.DurationMs,
	}
	if succeeded {
		outcome.Status = "succeeded"
	}
	return outcome
}

type secret struct {
	Secret *string `json:"secret" doc:"Null for an Ed25519 endpoint."`
}

func (c *call) oneSecret(value string, err error) (one[secret], error) {
	c.forbidCaching()
	return one[secret]{secret{orNull(value)}}, err
}

func getSecret(c *call, _, _ *none) (one[secret], error) {
	return c.oneSecret(c.Endpoints.Secret(c.ctx, c.request, endpoints.ByID(c.id)))
}

type rotation struct {
	Secret  *string          `json:"secret,omitempty" minLength:"1" maxLength:"256" doc:"The new secret, for an endpoint that REST made. By default one is generated."`
	Overlap *metav1.Duration `json:"overlap,omitempty" doc:"How long the old secret signs too, from 0s to 720h. The default is 24h."`
}

func (*rotation) optional() {}

func rotateSecret(c *call, q *writeQuery, body *rotation) (out one[secret], err error) {
	asked := endpoints.Rotation{Overlap: body.Overlap, DryRun: q.DryRun}
	if asked.Secret, err = givenSecret(body.Secret); err != nil {
		return out, err
	}
	if asked.IdempotencyKey, err = c.idempotencyKey(); err != nil {
		return out, err
	}
	return c.oneSecret(c.Endpoints.RotateSecret(c.ctx, c.request, endpoints.ByID(c.id), asked))
}

// Endpoint is exported only so that encoders see it where it is embedded. A setting that is null has the installation's default.
type Endpoint struct {
	ID         string            `json:"id"`
	Name       string            `json:"name" doc:"The display name. Without one it is the URL's host or, for one that is managed in Kubernetes, the object's name."`
	ObjectName string            `json:"objectName" doc:"The WebhookEndpoint's name."`
	ManagedBy  string            `json:"managedBy" enum:"rest,kubernetes" doc:"On one that is managed in Kubernetes, REST changes only active."`
	URL        string            `json:"url"`
	Events     []string          `json:"events" nullable:"false"`
	Tenant     *string           `json:"tenant"`
	ExternalID *string           `json:"externalId"`
	Metadata   map[string]string `json:"metadata"`
	CreatedAt  string            `json:"createdAt" format:"date-time"`

	Active            bool               `json:"active"`
	Health            endpoint.Health    `json:"health" enum:"disabled,not_ready,failing,paused,healthy" doc:"The first of these that applies."`
	Ready             bool               `json:"ready" doc:"False while it is disabled, or waits for a repair."`
	Problem           *string            `json:"problem" doc:"Why it is not ready."`
	Diagnosis         *endpointDiagnosis `json:"diagnosis" doc:"Null while it is healthy."`
	Warnings          []string           `json:"warnings" nullable:"false" doc:"What is legal but probably a mistake."`
	Degraded          bool               `json:"degraded" doc:"True from 60% of the auto-disable threshold."`
	FailureCount      int                `json:"failureCount"`
	FailingSince      *string            `json:"failingSince" format:"date-time" doc:"The first failure of the current run. It is kept while the endpoint is disabled."`
	LastFailure       *endpointFailure   `json:"lastFailure" doc:"It is kept after a success."`
	SlowedSince       *string            `json:"slowedSince" format:"date-time" doc:"Since when it gets one attempt at a time, with growing gaps, while its other deliveries wait."`
	NextAttemptAt     *string            `json:"nextAttemptAt" format:"date-time" doc:"While it is slowed, the earliest time of the next attempt. It is past if no delivery is due, and null while the endpoint is sent nothing."`
	ExpressionFailure *expressionFailure `json:"expressionFailure" doc:"Set while deliveries fail in its filter or transform: until one succeeds, or the expression is changed."`
	TenantSuspended   bool               `json:"tenantSuspended" doc:"While true, it acts as paused."`
	DisabledAt        *string            `json:"disabledAt" format:"date-time"`
	DisabledReason    *string            `json:"disabledReason" enum:"TooManyFailures,Manual,Gone"`

	setting.Shown
	PublicKey *string           `json:"publicKey" doc:"What receivers of an Ed25519 endpoint verify with."`
	Rotation  *endpointRotation `json:"rotation" doc:"Null unless the previous secret signs too."`

	HeaderNames    []string        `json:"headerNames" nullable:"false"`
	OAuth2         *endpointOAuth2 `json:"oauth2"`
	TLS            *endpointTLS    `json:"tls"`
	HasCredentials bool            `json:"hasCredentials" doc:"Whether it has a broker's."`
}

type endpointDiagnosis struct {
	Code        diagnosis.Code `json:"code" doc:"Stable, for translating. A later release may add codes."`
	Cause       string         `json:"cause"`
	NextStep    string         `json:"nextStep"`
	FailureCode diagnosis.Code `json:"failureCode,omitempty" doc:"With the code slowed, the code of the failure behind it."`
}

type expressionFailure struct {
	Since string `json:"since" format:"date-time"`
	Error string `json:"error" doc:"That of the first such delivery."`
}

type endpointFailure struct {
	At             string  `json:"at" format:"date-time"`
	ResponseStatus *int    `json:"responseStatus"`
	Error          *string `json:"error"`
}

type endpointRotation struct {
	Until *string `json:"until" format:"date-time" doc:"When the previous secret stops signing. Null if it is in a Secret of the owner's that sets no end."`
}

type endpointOAuth2 struct {
	TokenURL *string           `json:"tokenURL" doc:"Null for a tenant if it was set in Kubernetes."`
	ClientID *string           `json:"clientID" doc:"Null if it was set in Kubernetes."`
	Scopes   []string          `json:"scopes" nullable:"false"`
	Params   map[string]string `json:"params"`
}

type endpointTLS struct {
	HasCA          bool `json:"hasCa"`
	HasCertificate bool `json:"hasCertificate"`
	SystemRoots    bool `json:"systemRoots"`
}

func orEmptyMap(pairs map[string]string) map[string]string {
	if pairs == nil {
		return map[string]string{}
	}
	return pairs
}

func endpointOf(e *endpoints.Endpoint) Endpoint {
	spec, problem := e.Spec(), e.Problem()
	out := Endpoint{
		ID: e.ID, Name: e.DisplayName(), ObjectName: e.Name, ManagedBy: "kubernetes", URL: e.URL, Events: e.Events,
		Tenant: orNull(e.Tenant), ExternalID: orNull(spec.ExternalID), Metadata: orEmptyMap(spec.Metadata), CreatedAt: stamp(e.CreatedAt()),

		Active: e.InactiveSince.IsZero(), Health: e.Health(), Ready: problem == "", Problem: orNull(problem), Warnings: e.Warnings(),
		Degraded: e.Degraded(), FailureCount: e.FailureCount, FailingSince: orNull(stamp(e.FailingSince)),
		SlowedSince: orNull(stamp(e.SlowedSince)), NextAttemptAt: orNull(stamp(e.NextAttemptAt)), TenantSuspended: e.TenantSuspended,
		DisabledAt: orNull(stamp(e.InactiveSince)), DisabledReason: orNull(string(e.InactiveReason)),

		Shown: setting.Show(spec), PublicKey: orNull(e.PublicKey()), HeaderNames: e.HeaderNames(), HasCredentials: spec.CredentialsSecretName != "",
	}
	if e.MadeByREST {
		out.ManagedBy = "rest"
	}
	if d := e.Diagnosis(); d != nil {
		out.Diagnosis = new(endpointDiagnosis(*d))
	}
	if last := e.LastFailure; !last.At.IsZero() {
		out.LastFailure = &endpointFailure{At: stamp(last.At), ResponseStatus: orNull(last.ResponseStatus), Error: orNull(last.Error)}
	}
	if e.Rotating {
		out.Rotation = &endpointRotation{Until: orNull(stamp(e.Credentials.PreviousUntil))}
	}
	if failure := e.ExpressionFailure; !failure.Since.IsZero() {
		out.ExpressionFailure = &expressionFailure{Since: stamp(failure.Since), Error: failure.Error}
	}
	if grant := e.OAuth2(); grant != nil {
		out.OAuth2 = &endpointOAuth2{
			TokenURL: orNull(grant.TokenURL), ClientID: orNull(grant.ClientID), Scopes: orEmpty(grant.Scopes), Params: orEmptyMap(grant.Params),
		}
	}
	if pem := e.Credentials.TLS; spec.TLS != nil {
		out.TLS = &endpointTLS{HasCA: pem.CA != "", HasCertificate: pem.Certificate != "", SystemRoots: spec.TLS.SystemRoots}
	}
	return out
}

// TransformSchema implements huma.SchemaTransformer. Every object that a reply names may be null.
func (Endpoint) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	for name, property := range s.Properties {
		if property.Ref != "" || property.Nullable {
			s.Properties[name] = nullable(property)
		}
	}
	return s
}

// TransformSchema implements huma.SchemaTransformer.
func (endpointDiagnosis) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	code := s.Properties["code"]
	for _, value := range diagnosis.Codes() {
		code.Enum = append(code.Enum, string(value))
	}
	return s
}

// nullable also covers what huma's tag does not: references and enums.
func nullable(s *huma.Schema) *huma.Schema {
	if s.Ref != "" {
		return &huma.Schema{Description: s.Description, AnyOf: []*huma.Schema{{Ref: s.Ref}, {Type: "null"}}}
	}
	s.Nullable = true
	if s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
	return s
}
