package rest

import (
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	if r.body == reflect.TypeFor[newEvent]() {
		describeCloudEvents(op, schemas)
	}
	return op
}
