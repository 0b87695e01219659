package rest

import (
	"encoding/json"
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/internal/eventtype"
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
	Tags        []string        `json:"tags" nullable:"false" doc:"CEL expressions, whose results are added to each event's tags."`
	Deprecated  bool            `json:"deprecated"`
	Internal    bool            `json:"internal" doc:"A tenant never sees such a type."`
}

func eventTypeOf(e *eventtype.Entry) eventType {
	spec := &e.Object.Spec
	return eventType{
		Field: e.Field, Description: spec.Description, Schema: e.Schema(), Example: e.Example(), Validation: string(spec.Validation),
		Tags: orEmpty(spec.Tags), Deprecated: spec.Deprecated, Internal: e.Internal,
	}
}

func listEventTypes(c *call, q *unfilteredQuery, _ *none) (list[eventType], error) {
	return streamList(c, eventTypeOf, func(emit service.Emit[eventtype.Entry]) (service.PageEnd, error) {
		return c.EventTypes(c.ctx, q.Limit.orDefault(), q.Cursor, emit)
	})
}

// testRequest is the optional body of an endpoint's test.
type testRequest struct {
	Field string `json:"field,omitempty" maxLength:"200" doc:"Sends that event type's example, in place of entrega.test."`
}

func (*testRequest) optional() {}
