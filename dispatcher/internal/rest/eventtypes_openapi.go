package rest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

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
	entries, err := c.AllEventTypes(c.ctx)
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
		if separator = ","; encoder.Encode(value) != nil {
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
