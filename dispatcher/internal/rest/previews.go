package rest

import (
	"encoding/json"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
)

type previewRequest struct {
	Field     string               `json:"field,omitempty" maxLength:"200"`
	Payload   json.RawMessage      `json:"payload,omitempty" doc:"Any JSON value. The default is the example of the field's type."`
	Filter    string               `json:"filter,omitempty" maxLength:"4096" doc:"CEL over payload, field and tenant. An error is 422, with its line and column."`
	Transform *entregav1.Transform `json:"transform,omitempty" doc:"As an endpoint has it. An error is 422 too."`
	Tenant    tenantID             `json:"tenant,omitempty" minLength:"1" maxLength:"200" doc:"What the expressions see as tenant. A tenant's key always has its own."`
}

type previewResult struct {
	Matches     bool              `json:"matches" doc:"True without a filter."`
	Body        *string           `json:"body" doc:"What would be sent. Null if the filter does not pass the event."`
	ContentType *string           `json:"contentType"`
	Headers     map[string]string `json:"headers" doc:"Those that the transform adds."`
}

func previewLimit(r *service.Request) (int, string) {
	return r.MaxPayloadBytes() + smallBody, "the limit for one payload"
}

func preview(c *call, _ *none, body *previewRequest) (one[previewResult], error) {
	job, err := c.Preview(c.ctx, service.Preview{Field: body.Field, Tenant: string(body.Tenant), Payload: body.Payload, Filter: body.Filter, Transform: body.Transform})
	result := previewResult{Matches: job != nil, Headers: map[string]string{}}
	if job != nil {
		result.Body, result.ContentType = new(string(job.Payload)), &job.ContentType
		for name := range job.Header {
			result.Headers[name] = job.Header.Get(name)
		}
	}
	return one[previewResult]{result}, err
}
