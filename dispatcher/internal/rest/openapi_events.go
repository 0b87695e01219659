package rest

import (
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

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
		webhook.FieldDisabled:       "An endpoint was disabled",
		webhook.FieldReactivated:    "An endpoint was turned back on",
		webhook.FieldExhausted:      "A delivery's last attempt failed",
		webhook.FieldSourceRejected: "A source has read a message that can never be published",
	} {
		payload := reflect.TypeFor[service.Notice]()
		if field == webhook.FieldSourceRejected {
			payload = reflect.TypeFor[service.RejectedMessage]()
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
