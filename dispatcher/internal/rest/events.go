package rest

import (
	"encoding/json"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const idempotencyHeader = "Idempotency-Key"

type newEvent struct {
	Field   string          `json:"field" maxLength:"200" doc:"The event's name, which endpoints subscribe to."`
	Payload json.RawMessage `json:"payload" doc:"Any JSON value. Receivers get it byte for byte."`
	Tenant  string          `json:"tenant,omitempty" maxLength:"200" doc:"Sends the event to that tenant's endpoints only."`
}

type newBatchEvent struct {
	Field          string          `json:"field" maxLength:"200"`
	Payload        json.RawMessage `json:"payload"`
	Tenant         string          `json:"tenant,omitempty" maxLength:"200"`
	IdempotencyKey string          `json:"idempotencyKey,omitempty" maxLength:"255"`
}

type newBatch struct {
	Events []newBatchEvent `json:"events" minItems:"1" maxItems:"500" nullable:"false"`
}

type receipt struct {
	ID          string   `json:"id"`
	Field       string   `json:"field"`
	Tenant      *string  `json:"tenant"`
	CreatedAt   string   `json:"createdAt" format:"date-time"`
	DeliveryIDs []string `json:"deliveryIds" nullable:"false"`
}

func receiptOf(p *webhook.Publication, r *webhook.Receipt) receipt {
	return receipt{ID: r.EventID, Field: p.Field, Tenant: orNull(p.Tenant), CreatedAt: stamp(r.CreatedAt), DeliveryIDs: r.DeliveryIDs}
}

func (r *receipt) write(out output) {
	out.raw(`{"id":`)
	out.quoted(r.ID)
	out.raw(`,"field":`)
	out.quoted(r.Field)
	out.raw(`,"tenant":`)
	out.nullable(r.Tenant)
	out.raw(`,"createdAt":`)
	out.quoted(r.CreatedAt)
	out.raw(`,"deliveryIds":[`)
	for i, id := range r.DeliveryIDs {
		if i > 0 {
			out.raw(",")
		}
		out.quoted(id)
	}
	out.raw("]}")
}

func publishEvent(c *call, _ *none, body *newEvent) (one[receipt], error) {
	p := webhook.Publication{Field: body.Field, Tenant: body.Tenant, Payload: body.Payload, Trace: traceContext(c.header)}
	if keys := c.header[idempotencyHeader]; keys != nil {
		if p.IdempotencyKey = keys[0]; len(keys) > 1 || keys[0] == "" {
			return one[receipt]{}, webhook.Errorf(webhook.Invalid, "%s: must be given once, and not be empty", idempotencyHeader)
		}
	}
	r, err := c.Publish(c.ctx, p)
	return one[receipt]{receiptOf(&p, &r)}, err
}

func publishBatch(c *call, _ *none, body *newBatch) (one[[]receipt], error) {
	if c.header[idempotencyHeader] != nil {
		return one[[]receipt]{}, webhook.Errorf(webhook.Invalid, "%s: in a batch, give each event its own idempotencyKey", idempotencyHeader)
	}
	events, trace := make([]webhook.Publication, len(body.Events)), traceContext(c.header)
	for i, e := range body.Events {
		events[i] = webhook.Publication{
			Field: e.Field, Tenant: e.Tenant, Payload: e.Payload, IdempotencyKey: e.IdempotencyKey, Trace: trace,
		}
	}
	stored, err := c.PublishBatch(c.ctx, events)
	receipts := make([]receipt, len(stored))
	for i := range stored {
		receipts[i] = receiptOf(&events[i], &stored[i])
	}
	return one[[]receipt]{receipts}, err
}

type event struct {
	ID        string          `json:"id"`
	Field     string          `json:"field"`
	Tenant    *string         `json:"tenant"`
	Payload   json.RawMessage `json:"payload"`
	CreatedAt string          `json:"createdAt" format:"date-time"`
}

func eventOf(e *webhook.Event) event {
	return event{ID: e.ID, Field: e.Field, Tenant: orNull(e.Tenant), Payload: e.Payload, CreatedAt: stamp(e.CreatedAt)}
}

type eventQuery struct {
	Field  string  `query:"field"`
	Tenant string  `query:"tenant"`
	Since  instant `query:"since" doc:"Inclusive."`
	Until  instant `query:"until" doc:"Exclusive."`
	Order  string  `query:"order" enum:"asc,desc" doc:"With asc there is always a nextCursor, and polling from it shows every event once."`
	Limit  limit   `query:"limit"`
	Cursor string  `query:"cursor"`
}

func listEvents(c *call, q *eventQuery, _ *none) (list[event], error) {
	query := service.EventQuery{
		Period: service.Period{Since: q.Since.Time, Until: q.Until.Time},
		Field:  q.Field, Tenant: q.Tenant, Ascending: q.Order == "asc", Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	}
	return streamList(c, eventOf, func(emit service.Emit[webhook.Event]) (service.PageEnd, error) { return c.Events(c.ctx, query, emit) })
}

func getEvent(c *call, _, _ *none) (one[event], error) {
	e, err := c.Event(c.ctx, webhook.Scope{}, c.id)
	return one[event]{eventOf(&e)}, err
}

func eraseEvent(c *call, _, _ *none) (none, error) { return none{}, c.EraseEvent(c.ctx, c.id) }

func eraseTenant(c *call, _, _ *none) (none, error) { return none{}, c.EraseTenant(c.ctx, c.tenant) }
