package rest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/version"
)

// Schema implements huma.SchemaProvider.
func (instant) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"2026-07-27T14:02:11Z", "2026-07-27"}}
}

// Schema implements huma.SchemaProvider.
func (limit) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(float64(maxLimit)), Default: defaultLimit}
}

var pathVariable = regexp.MustCompile(`\{(\w+)\}`)

var document = sync.OnceValue(func() *huma.OpenAPI { return Document(version.String()) })

// Document describes the API.
func Document(release string) *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[metav1.Duration](), reflect.TypeFor[string]())
	doc := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "Entrega", Version: release, License: &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"}},
		Security: []map[string][]string{{"key": {}}},
		Components: &huma.Components{
			Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}},
		},
	}
	for i := range routes {
		doc.AddOperation(routes[i].describe(schemas))
	}
	doc.Webhooks = operationalEvents(schemas)
	// Replies may gain keys in a later release, and a generated client must not choke on them.
	for _, schema := range schemas.Map() {
		schema.AdditionalProperties = nil
	}
	return doc
}

func (r *route) describe(schemas huma.Registry) *huma.Operation {
	content := func(t reflect.Type) map[string]*huma.MediaType {
		if t == reflect.TypeFor[none]() {
			return nil
		}
		// Envelopes are written in place; what they hold gets a name.
		return map[string]*huma.MediaType{"application/json": {Schema: huma.SchemaFromType(schemas, t)}}
	}
	method, path, _ := strings.Cut(r.pattern, " ")
	op := &huma.Operation{
		Method: method, Path: path, OperationID: r.id, Summary: r.summary, Description: "Needs no scope.",
	}
	if r.needs != "" {
		op.Description = fmt.Sprintf("Needs the scope %s.", r.needs)
	}
	if r.anonymous {
		op.Description, op.Security = "Needs no key or token.", []map[string][]string{{}}
	}
	answer := content(r.reply)
	if answer != nil {
		answer["application/json"].Schema.AdditionalProperties = nil
	}
	op.Responses = map[string]*huma.Response{strconv.Itoa(r.status): {Description: "Success", Content: answer}}
	if r.unfinished != "" {
		op.Responses[strconv.Itoa(http.StatusAccepted)] = &huma.Response{Description: r.unfinished, Content: answer}
	}
	r.describeRefusals(op, schemas)
	if body := content(r.body); body != nil {
		op.RequestBody = &huma.RequestBody{Required: !isOptional(r.body), Content: body}
	}
	text := &huma.Schema{Type: huma.TypeString}
	for _, variable := range pathVariable.FindAllStringSubmatch(path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: variable[1], In: "path", Required: true, Schema: text})
	}
	for field := range r.query.Fields() {
		op.Parameters = append(op.Parameters, &huma.Param{Name: field.Tag.Get("query"), In: "query", Schema: huma.SchemaFromField(schemas, field, "")})
	}
	if r.idempotent {
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: idempotencyHeader, In: "header", Schema: text, Description: "A repeat returns the first result; other content under the same key is 409.",
		})
	}
	r.describeETags(op)
	if r.body == reflect.TypeFor[newEvent]() {
		describeCloudEvents(op, schemas)
	}
	return op
}

// refusalCauses says when a route answers with each kind of error. A kind without a cause is one that it never gives.
func (r *route) refusalCauses() map[webhook.Kind]string {
	causes := map[webhook.Kind]string{
		webhook.Malformed:    "The query or the body cannot be read.",
		webhook.Unauthorized: "The key or token is missing, unknown, revoked or expired.",
		webhook.Forbidden:    "The caller lacks the scope, is suspended, or may not do this as a tenant or from a browser.",
		webhook.Invalid:      "A parameter or a field breaks a rule. The message names it, and nothing has changed.",
		webhook.RateLimited:  "The caller is over a limit. Wait for Retry-After seconds.",
		webhook.Unavailable:  "The dispatcher is starting or busy, or cannot reach what it needs. Wait for Retry-After seconds.",
		webhook.Conflict:     r.conflict,
	}
	if r.anonymous {
		maps.Copy(causes, anonymousRefusals)
	}
	if r.conditional {
		causes[webhook.Stale] = "The endpoint no longer has the ETag that If-Match names, and nothing was done."
	}
	if strings.Contains(r.pattern, "{") {
		causes[webhook.NotFound] = "The path names nothing that the caller may see."
	}
	if r.body != reflect.TypeFor[none]() {
		causes[webhook.TooLarge] = "The body or a payload is over its limit, which the message names."
	}
	for field := range r.query.Fields() {
		if field.Tag.Get("query") == "cursor" {
			causes[webhook.Gone] = "The cursor can no longer be followed. Start again without one."
		}
	}
	return causes
}

func (r *route) describeRefusals(op *huma.Operation, schemas huma.Registry) {
	content := map[string]*huma.MediaType{"application/json": {Schema: schemas.Schema(reflect.TypeFor[errorReply](), true, "")}}
	op.Responses["default"] = &huma.Response{Description: "`internal`: the dispatcher's log has the cause.", Content: content}
	for kind, cause := range r.refusalCauses() {
		if cause == "" {
			continue
		}
		response := &huma.Response{Description: "`" + refusals[kind].name + "`: " + cause, Content: content}
		if kind == webhook.RateLimited || kind == webhook.Unavailable {
			response.Headers = map[string]*huma.Param{"Retry-After": {Schema: &huma.Schema{Type: huma.TypeInteger}}}
		}
		op.Responses[strconv.Itoa(refusals[kind].status)] = response
	}
}

// cloudEvent describes a structured CloudEvent. The CloudEvents SDK reads the real one.
type cloudEvent struct {
	SpecVersion     string          `json:"specversion" doc:"1.0"`
	Type            string          `json:"type" maxLength:"200" doc:"The event's field."`
	Source          string          `json:"source" doc:"With id, the idempotency key."`
	ID              string          `json:"id" doc:"With source, the idempotency key."`
	Tenant          string          `json:"tenant,omitempty" maxLength:"200" doc:"Sends the event to that tenant's endpoints only."`
	Tags            string          `json:"tags,omitempty" doc:"Up to 8 tags, with commas between them."`
	DataContentType string          `json:"datacontenttype,omitempty" doc:"A JSON media type."`
	Data            json.RawMessage `json:"data,omitempty" doc:"The payload. Without data, it is null."`
	DataBase64      string          `json:"data_base64,omitempty" doc:"The payload, in place of data."`
}

// describeCloudEvents adds the two CloudEvents modes to the operation that publishes one event.
func describeCloudEvents(op *huma.Operation, schemas huma.Registry) {
	structured := schemas.Schema(reflect.TypeFor[cloudEvent](), true, "")
	op.RequestBody.Content["application/cloudevents+json"] = &huma.MediaType{Schema: structured}
	op.RequestBody.Description = "A plain event, or a CloudEvent in structured mode. " +
		"In binary mode, the ce- headers hold the attributes and the body is the payload: any JSON value."
	attributes := schemas.SchemaFromRef(structured.Ref).Properties
	for _, name := range []string{"specversion", "type", "source", "id", "tenant", "tags"} {
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: "ce-" + name, In: "header", Schema: &huma.Schema{Type: huma.TypeString},
			Description: "CloudEvents, binary mode. " + attributes[name].Description,
		})
	}
}

// operationalEvents describes what Entrega sends to an endpoint that names one of its own fields.
func operationalEvents(schemas huma.Registry) map[string]*huma.PathItem {
	var headers []*huma.Param
	for _, header := range webhookHeaders {
		headers = append(headers, &huma.Param{
			Name: header.name, In: "header", Required: true, Description: header.description, Schema: &huma.Schema{Type: huma.TypeString},
		})
	}
	events := map[string]*huma.PathItem{}
	for field, summary := range map[string]string{
		webhook.FieldDegraded:       "An endpoint keeps failing, and is on its way to being disabled",
		webhook.FieldHealthy:        "A degraded endpoint has succeeded again",
		webhook.FieldDisabled:       "An endpoint was disabled",
		webhook.FieldReactivated:    "An endpoint was turned back on",
		webhook.FieldExhausted:      "A delivery's last attempt failed",
		webhook.FieldSourceRejected: "A source has read a message that can never be published",
	} {
		payload := reflect.TypeFor[publishing.Notice]()
		if field == webhook.FieldSourceRejected {
			payload = reflect.TypeFor[publishing.RejectedMessage]()
		}
		content := map[string]*huma.MediaType{"application/json": {Schema: schemas.Schema(payload, true, "")}}
		events[field] = &huma.PathItem{Post: &huma.Operation{
			OperationID: field, Summary: summary, Parameters: headers, Security: []map[string][]string{{}},
			RequestBody: &huma.RequestBody{Required: true, Content: content},
			Responses:   map[string]*huma.Response{"2XX": {Description: "The event was received. Any other answer is a failure, and is retried."}},
		}}
	}
	return events
}
