package rest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

var eventTypeRoutes = []route{
	newRoute(operation{
		pattern: "GET /event-types", id: "listEventTypes", summary: "List the event types, by field",
		needs: auth.Read, status: http.StatusOK,
	}, listEventTypes),
	newRoute(operation{
		pattern: "GET /event-types/openapi.json", id: "describeEventTypes", summary: "Get the event types as OpenAPI 3.1 webhooks",
		needs: auth.Read, status: http.StatusOK,
	}, describeEventTypes),
	newRoute(operation{
		pattern: "POST /previews", id: "preview", summary: "Try a filter and a transform on a payload; nothing is sent or stored",
		needs: auth.Read, status: http.StatusOK, bodyLimit: previewLimit,
	}, preview),
}

type eventType struct {
	Field       string          `json:"field"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema" doc:"The payload's JSON Schema, or null."`
	Example     json.RawMessage `json:"example" doc:"A payload, or null."`
	Validation  string          `json:"validation" enum:"None,Warn,Enforce"`
	Validated   bool            `json:"validated" doc:"Whether payloads are checked, which also takes a schema that compiles."`
	Problem     *string         `json:"problem" doc:"Why the type is not ready, and what that switches off. Always null for a tenant."`
	Tags        []string        `json:"tags" nullable:"false" doc:"CEL expressions, whose results are added to each event's tags."`
	Deprecated  bool            `json:"deprecated"`
	Internal    bool            `json:"internal" doc:"A tenant never sees such a type."`
}

func (c *call) eventTypeOf(e *eventtype.Entry) eventType {
	spec, report := &e.Object.Spec, e.Report()
	out := eventType{
		Field: e.Field, Description: spec.Description, Schema: e.Schema(), Example: e.Example(), Validation: string(spec.Validation),
		Tags: orEmpty(spec.Tags), Deprecated: spec.Deprecated, Internal: e.Internal,
		Validated: report.HasSchema && spec.Validation != entregav1.ValidationNone,
	}
	if report.Problem != nil && !c.request.IsTenant() {
		out.Problem = new(report.Problem.Message + " " + report.Consequence())
	}
	return out
}

func listEventTypes(c *call, q *unfilteredQuery, _ *none) (list[eventType], error) {
	return streamList(c, c.eventTypeOf, func(emit admission.Emit[eventtype.Entry]) (admission.PageEnd, error) {
		return c.Publishing.EventTypes(c.ctx, c.request, q.Limit.orDefault(), q.Cursor, emit)
	})
}

// testRequest is the optional body of an endpoint's test.
type testRequest struct {
	Field string `json:"field,omitempty" maxLength:"200" doc:"Sends that event type's example, in place of entrega.test."`
}

func (*testRequest) optional() {}

// webhooksDocument gives its route a type. The document itself is written one type at a time.
type webhooksDocument struct {
	OpenAPI    string                     `json:"openapi" enum:"3.1.0"`
	Info       json.RawMessage            `json:"info"`
	Webhooks   map[string]json.RawMessage `json:"webhooks" doc:"A path item for each field."`
	Components json.RawMessage            `json:"components" doc:"The payloads' schemas, and the headers of a request."`
}

func (webhooksDocument) streamed() {}

type webhookOperation struct {
	OperationID string          `json:"operationId"`
	Summary     string          `json:"summary"`
	Description string          `json:"description,omitempty"`
	Deprecated  bool            `json:"deprecated,omitempty"`
	Internal    bool            `json:"x-internal,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	RequestBody struct {
		Required bool                    `json:"required"`
		Content  map[string]webhookMedia `json:"content"`
	} `json:"requestBody"`
	Responses json.RawMessage `json:"responses"`
}

type webhookMedia struct {
	// Schema is empty, which allows any JSON, for a type without a schema that compiles.
	Schema struct {
		Ref string `json:"$ref,omitempty"`
	} `json:"schema"`
	Example json.RawMessage `json:"example,omitempty"`
}

const (
	schemasPointer    = "#/components/schemas/"
	webhookResponses  = `{"2XX":{"description":"The event was received. Any other answer is a failure, and is retried."}}`
	webhookParameters = `[{"$ref":"#/components/parameters/webhook-id"},{"$ref":"#/components/parameters/webhook-timestamp"},` +
		`{"$ref":"#/components/parameters/webhook-signature"}]`
)

var webhookHeaders = [...]struct{ name, description string }{
	{"webhook-id", "The event's id. It is the same in every attempt, so use it to ignore repeats."},
	{"webhook-timestamp", "The time of this attempt, in Unix seconds."},
	{"webhook-signature", "Signatures as in Standard Webhooks 1.0, separated by spaces."},
}

func describeEventTypes(c *call, _, _ *none) (webhooksDocument, error) {
	entries, err := c.Publishing.AllEventTypes(c.ctx, c.request)
	if err != nil {
		return webhooksDocument{}, err
	}
	out := begin(c.w, http.StatusOK)
	defer out.end()
	encoder, separator := out.encoder(), ""
	member := func(name string, value any) {
		out.raw(separator)
		out.quoted(name)
		out.raw(":")
		separator = ","
		if encoder.Encode(value) != nil {
			// Part of a document must not look like a document.
			panic(http.ErrAbortHandler)
		}
	}
	out.raw(`{"openapi":"3.1.0","info":{"title":"Webhooks","version":"1"},"webhooks":{`)
	for _, e := range entries {
		member(e.Field, map[string]webhookOperation{"post": operationOf(e)})
	}
	out.raw(`},"components":{"schemas":{`)
	separator = ""
	for _, e := range entries {
		if report, name := e.Report(), componentName(e.Field); report.HasSchema {
			// It has compiled, so it parses.
			schema, _ := payloadschema.Embed(e.Schema(), schemasPointer+name, "urn:entrega:event-type:"+name, report.IsDraft7)
			member(name, schema)
		}
	}
	out.raw(`},"parameters":{`)
	separator = ""
	for _, header := range webhookHeaders {
		member(header.name, json.RawMessage(fmt.Sprintf(
			`{"name":%q,"in":"header","required":true,"description":%q,"schema":{"type":"string"}}`, header.name, header.description)))
	}
	out.raw("}}}")
	return webhooksDocument{}, nil
}

func operationOf(e eventtype.Entry) webhookOperation {
	spec, name := &e.Object.Spec, componentName(e.Field)
	firstLine, _, _ := strings.Cut(strings.TrimSpace(spec.Description), "\n")
	op := webhookOperation{
		OperationID: name, Summary: cmp.Or(strings.TrimSpace(firstLine), e.Field), Description: spec.Description,
		Deprecated: spec.Deprecated, Internal: e.Internal, Parameters: json.RawMessage(webhookParameters), Responses: json.RawMessage(webhookResponses),
	}
	media := webhookMedia{Example: e.Example()}
	if e.Report().HasSchema {
		media.Schema.Ref = schemasPointer + name
	}
	op.RequestBody.Required, op.RequestBody.Content = true, map[string]webhookMedia{"application/json": media}
	return op
}

var notInComponentName = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// componentName is the field, if OpenAPI allows that as a name. Any other ends in a digest, so that no two are equal.
func componentName(field string) string {
	if !notInComponentName.MatchString(field) {
		return field
	}
	digest := sha256.Sum256([]byte(field))
	return fmt.Sprintf("%s-%x", notInComponentName.ReplaceAllString(field, "_"), digest[:6])
}

type previewRequest struct {
	Field     string               `json:"field,omitempty" maxLength:"200"`
	Payload   json.RawMessage      `json:"payload,omitempty" doc:"Any JSON value. The default is the example of the field's type."`
	Filter    string               `json:"filter,omitempty" maxLength:"4096" doc:"CEL over payload, field and tenant. An error is 422, with its line and column."`
	Transform *entregav1.Transform `json:"transform,omitempty" doc:"As an endpoint has it. An error is 422 too."`
	Events    []string             `json:"events,omitempty" doc:"As an endpoint has them. Without them, the event is taken to be subscribed to."`
	Batch     *entregav1.Batch     `json:"batch,omitempty" doc:"As an endpoint has it. The body is then that of a batch with this one event."`
	Tenant    tenantID             `json:"tenant,omitempty" minLength:"1" maxLength:"200" doc:"What the expressions see as tenant. A tenant's key always has its own."`
}

func (b *previewRequest) inspect(members []rawjson.Member) error { //nolint:unparam // other bodies refuse what they inspect
	for _, member := range members {
		if member.Name == "payload" {
			b.Payload = member.Value
		}
	}
	return nil
}

type previewResult struct {
	Matches     bool              `json:"matches" doc:"Whether the event would be sent."`
	Reason      string            `json:"reason,omitempty" enum:"not_subscribed,filtered,internal" doc:"Why it would not be."`
	Body        *string           `json:"body" doc:"What would be sent. Null if nothing would be."`
	ContentType *string           `json:"contentType"`
	Headers     map[string]string `json:"headers" doc:"Those that the transform adds."`
}

func previewLimit(maxPayloadBytes int) (int, string) {
	return maxPayloadBytes + smallBody, "the limit for one payload"
}

func preview(c *call, _ *none, body *previewRequest) (one[previewResult], error) {
	previewed, err := c.Endpoints.Preview(c.ctx, c.request, endpoints.Preview{
		Field: body.Field, Tenant: string(body.Tenant), Payload: body.Payload,
		Events: body.Events, Filter: body.Filter, Transform: body.Transform, Batched: body.Batch != nil,
	})
	job := previewed.Job
	result := previewResult{Matches: job != nil, Reason: string(previewed.Unsent), Headers: map[string]string{}}
	if job != nil {
		result.Body, result.ContentType = new(string(job.Payload)), &job.ContentType
		for name := range job.Header {
			result.Headers[name] = job.Header.Get(name)
		}
	}
	return one[previewResult]{result}, err
}
