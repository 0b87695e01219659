package rest

import (
	"encoding/json"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
)

type previewRequest struct {
	Field   string          `json:"field,omitempty" maxLength:"200"`
	Payload json.RawMessage `json:"payload,omitempty" doc:"Any JSON value. The default is the example of the field's type."`
	Filter  string          `json:"filter,omitempty" maxLength:"4096" doc:"CEL over payload, field and tenant. An error is 422, with its line and column."`
	Tenant  string          `json:"tenant,omitempty" maxLength:"200" doc:"What the filter sees as tenant. A tenant's key always has its own."`
}

type previewResult struct {
	Matches bool `json:"matches" doc:"True without a filter."`
}

func previewLimit(r *service.Request) (int, string) {
	return r.MaxPayloadBytes() + smallBody, "the limit for one payload"
}

func preview(c *call, _ *none, body *previewRequest) (one[previewResult], error) {
	matches, err := c.Preview(c.ctx, service.Preview{Field: body.Field, Tenant: body.Tenant, Payload: body.Payload, Filter: body.Filter})
	return one[previewResult]{previewResult{Matches: matches}}, err
}
