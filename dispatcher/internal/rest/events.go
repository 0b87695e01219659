package rest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const idempotencyHeader = "Idempotency-Key"

type newEvent struct {
	Field   string          `json:"field" maxLength:"200" doc:"The event's name, which endpoints subscribe to."`
	Payload json.RawMessage `json:"payload" doc:"Any JSON value. Receivers get it byte for byte."`
	Tenant  tenantID        `json:"tenant,omitempty" minLength:"1" maxLength:"200" doc:"Sends the event to that tenant's endpoints only."`
	Tags    tagList         `json:"tags,omitempty" maxItems:"8" doc:"Texts of up to 200 characters to find the event by, such as order:81723."`
}

type newBatchEvent struct {
	Field          string          `json:"field" maxLength:"200"`
	Payload        json.RawMessage `json:"payload"`
	Tenant         tenantID        `json:"tenant,omitempty" minLength:"1" maxLength:"200"`
	IdempotencyKey string          `json:"idempotencyKey,omitempty" maxLength:"255"`
	Tags           tagList         `json:"tags,omitempty" maxItems:"8"`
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
	Tags        []string `json:"tags" nullable:"false" doc:"Those given, and those that the event's type adds."`
	Warnings    []string `json:"warnings,omitempty" nullable:"false" doc:"How the payload differs from its type's schema."`
}

func receiptOf(p *webhook.Publication, r *webhook.Receipt) receipt {
	return receipt{
		ID: r.EventID, Field: p.Field, Tenant: orNull(p.Tenant), CreatedAt: stamp(r.CreatedAt),
		DeliveryIDs: r.DeliveryIDs, Tags: r.Tags, Warnings: r.Warnings,
	}
}

func (r *receipt) write(out output) {
	beginEvent(out, r.ID, r.Field, r.Tenant)
	out.raw(`,"createdAt":`)
	out.quoted(r.CreatedAt)
	out.raw(`,"deliveryIds":`)
	writeTexts(out, r.DeliveryIDs)
	out.raw(`,"tags":`)
	writeTexts(out, r.Tags)
	if len(r.Warnings) > 0 {
		out.raw(`,"warnings":`)
		writeTexts(out, r.Warnings)
	}
	out.raw("}")
}

// beginEvent opens an object with the keys that a receipt and an event share.
func beginEvent(out output, id, field string, tenant *string) {
	out.raw(`{"id":`)
	out.quoted(id)
	out.raw(`,"field":`)
	out.quoted(field)
	out.raw(`,"tenant":`)
	out.nullable(tenant)
}

func writeTexts(out output, texts []string) {
	out.raw("[")
	for i, text := range texts {
		if i > 0 {
			out.raw(",")
		}
		out.quoted(text)
	}
	out.raw("]")
}

func publishEvent(c *call, _ *none, body *newEvent) (one[receipt], error) {
	p := webhook.Publication{Field: body.Field, Tenant: string(body.Tenant), Payload: body.Payload, Tags: body.Tags, Trace: traceContext(c.header)}
	var err error
	if p.IdempotencyKey, err = c.idempotencyKey(); err != nil {
		return one[receipt]{}, err
	}
	r, err := c.Publishing.Publish(c.ctx, c.request, p)
	return one[receipt]{receiptOf(&p, &r)}, err
}

func publishBatch(c *call, _ *none, body *newBatch) (one[[]receipt], error) {
	if c.header[idempotencyHeader] != nil {
		return one[[]receipt]{}, webhook.Errorf(webhook.Invalid, "%s: in a batch, give each event its own idempotencyKey", idempotencyHeader)
	}
	events, trace := make([]webhook.Publication, len(body.Events)), traceContext(c.header)
	for i, e := range body.Events {
		events[i] = webhook.Publication{
			Field: e.Field, Tenant: string(e.Tenant), Payload: e.Payload, IdempotencyKey: e.IdempotencyKey, Tags: e.Tags, Trace: trace,
		}
	}
	stored, err := c.Publishing.PublishBatch(c.ctx, c.request, events)
	receipts := make([]receipt, len(stored))
	for i := range stored {
		receipts[i] = receiptOf(&events[i], &stored[i])
	}
	return one[[]receipt]{receipts}, err
}

type event struct {
	ID      string          `json:"id"`
	Field   string          `json:"field"`
	Tenant  *string         `json:"tenant"`
	Payload json.RawMessage `json:"payload" doc:"Byte for byte as published. A list leaves out its white space."`
	Tags    []string        `json:"tags" nullable:"false"`
	// IdempotencyKey is nil for a tenant, and points to nil for an event without one.
	IdempotencyKey **string `json:"idempotencyKey,omitempty" nullable:"true" doc:"Left out for a tenant."`
	CreatedAt      string   `json:"createdAt" format:"date-time"`
}

// write keeps the payload's white space, which encoding/json would drop.
func (e *event) write(out output) {
	beginEvent(out, e.ID, e.Field, e.Tenant)
	out.raw(`,"payload":`)
	_, _ = out.buffer.Write(e.Payload)
	out.raw(`,"tags":`)
	writeTexts(out, e.Tags)
	if e.IdempotencyKey != nil {
		out.raw(`,"idempotencyKey":`)
		out.nullable(*e.IdempotencyKey)
	}
	out.raw(`,"createdAt":`)
	out.quoted(e.CreatedAt)
	out.raw("}")
}

func (c *call) eventOf(e *webhook.Event) event {
	out := event{ID: e.ID, Field: e.Field, Tenant: orNull(e.Tenant), Payload: e.Payload, Tags: orEmpty(e.Tags), CreatedAt: stamp(e.CreatedAt)}
	if history.SeesIdempotencyKeys(c.request) {
		out.IdempotencyKey = new(orNull(e.IdempotencyKey))
	}
	return out
}

type eventQuery struct {
	Field          string  `query:"field" doc:"A name, or a pattern as endpoints have them: order.* or *."`
	Tenant         string  `query:"tenant"`
	Tag            string  `query:"tag"`
	IdempotencyKey string  `query:"idempotencyKey" doc:"Not for a tenant."`
	EndpointID     string  `query:"endpointId" doc:"Only events that have a delivery to it."`
	Text           string  `query:"q" doc:"Only payloads that hold this text. A call searches for 2 s, so a page may be empty and still have more."`
	Since          instant `query:"since" doc:"Inclusive."`
	Until          instant `query:"until" doc:"Exclusive."`
	Order          string  `query:"order" enum:"asc,desc" doc:"With asc there is always a nextCursor, and polling from it shows every event once."`
	Wait           wait    `query:"wait" doc:"With order=asc, how long to wait for an event if there is none: at most 25s."`
	Payloads       *bool   `query:"payloads" nullable:"false" doc:"With false, each payload is null."`
	Limit          limit   `query:"limit"`
	Cursor         string  `query:"cursor" doc:"A page's nextCursor. With order=asc, now starts after the latest event."`
}

func listEvents(c *call, q *eventQuery, _ *none) (list[event], error) {
	query := history.EventQuery{
		Period: history.Period{Since: q.Since.Time, Until: q.Until.Time}, EndpointID: q.EndpointID,
		Field: q.Field, Tenant: q.Tenant, Tag: q.Tag, IdempotencyKey: q.IdempotencyKey, Text: q.Text,
		WithoutPayloads: q.Payloads != nil && !*q.Payloads, Ascending: q.Order == "asc", Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	}
	return streamList(c, c.eventOf, func(emit admission.Emit[webhook.Event]) (admission.PageEnd, error) {
		if q.Wait == 0 {
			return c.History.Events(c.ctx, c.request, query, emit)
		}
		return c.History.AwaitEvents(c.ctx, c.request, query, history.Wait{Timeout: time.Duration(q.Wait), Authenticate: c.authenticateAgain}, emit)
	})
}

func getEvent(c *call, _, _ *none) (one[event], error) {
	e, err := c.History.Event(c.ctx, c.request, webhook.Scope{}, c.id)
	return one[event]{c.eventOf(&e)}, err
}

func eraseEvent(c *call, _, _ *none) (none, error) {
	return none{}, c.Tenancy.EraseEvent(c.ctx, c.request, c.id)
}

type tagQuery struct {
	Tag    string `query:"tag" doc:"Required. The events that have it now are erased."`
	Tenant string `query:"tenant" doc:"Only this tenant's. The default is all."`
}

func eraseTag(c *call, q *tagQuery, _ *none) (none, error) {
	return none{}, c.Tenancy.EraseTag(c.ctx, c.request, q.Tag, q.Tenant)
}

func eraseTenant(c *call, _, _ *none) (none, error) {
	return none{}, c.Tenancy.EraseTenant(c.ctx, c.request, c.tenant)
}

// idempotencyKey is empty for a request that has none.
func (c *call) idempotencyKey() (string, error) {
	keys := c.header[idempotencyHeader]
	if keys == nil {
		return "", nil
	}
	if len(keys) > 1 || keys[0] == "" {
		return "", webhook.Errorf(webhook.Invalid, "%s: must be given once, and not be empty", idempotencyHeader)
	}
	return keys[0], nil
}

const maxTraceStateBytes = 512

// traceContext is a Publication's Trace: the traceparent, and after a space the tracestate, if any.
// One that is too long loses whole entries from its end.
func traceContext(header http.Header) string {
	parent := header.Get("Traceparent")
	if parent == "" || strings.Contains(parent, " ") {
		return ""
	}
	state := strings.Join(header["Tracestate"], ",")
	if len(state) > maxTraceStateBytes {
		state = state[:max(strings.LastIndexByte(state[:maxTraceStateBytes+1], ','), 0)]
	}
	if state == "" {
		return parent
	}
	return parent + " " + state
}

type routing struct {
	EndpointID  string   `json:"endpointId"`
	DeliveryIDs []string `json:"deliveryIds" nullable:"false" doc:"Oldest first, with redeliveries and recoveries."`
	Reason      *string  `json:"reason" enum:"created_later,not_subscribed,filtered,internal,settings_changed,unknown" doc:"Why there is no delivery. settings_changed stands for a reason that today's settings do not give. Null if there is one."`
	MatchesNow  bool     `json:"matchesNow" doc:"There is no delivery, but today's settings would make one. A recovery with includeMissed sends it."`
}

func routingOf(r *webhook.Routing) routing {
	return routing{EndpointID: r.EndpointID, DeliveryIDs: orEmpty(r.DeliveryIDs), Reason: orNull(string(r.Reason)), MatchesNow: r.MatchesNow}
}

type routingQuery struct {
	EndpointID string `query:"endpointId"`
	Limit      limit  `query:"limit" default:"1000"`
	Cursor     string `query:"cursor"`
}

func listRouting(c *call, q *routingQuery, _ *none) (list[routing], error) {
	return streamQuery(c, routingOf, c.History.Routing, history.RoutingQuery{EventID: c.id, EndpointID: q.EndpointID, Limit: cmp.Or(int(q.Limit), maxLimit), Cursor: q.Cursor})
}
