package rest

import (
	"maps"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Delivery is exported only so that encoders see it where it is embedded.
type Delivery struct {
	ID             string  `json:"id"`
	EndpointID     string  `json:"endpointId"`
	EventID        string  `json:"eventId"`
	Field          string  `json:"field"`
	Tenant         *string `json:"tenant"`
	Status         string  `json:"status" enum:"pending,succeeded,failed"`
	Attempt        int     `json:"attempt" doc:"The number of attempts made."`
	ResponseStatus *int    `json:"responseStatus" doc:"Null when no response came, and for a broker."`
	ResponseBody   *string `json:"responseBody" doc:"The first 2,000 characters, with [hidden] for each credential."`
	Error          *string `json:"error" doc:"A transport failure, why the delivery failed without a request, or the repair that it waits for."`
	DurationMs     *int64  `json:"durationMs"`
	NextRetryAt    *string `json:"nextRetryAt" format:"date-time"`
	RedeliveryOf   *string `json:"redeliveryOf"`
	ResolvedBy     *string `json:"resolvedBy" doc:"For a failed delivery, the copy that has succeeded."`
	CreatedAt      string  `json:"createdAt" format:"date-time"`
}

type deliveryWithAttempts struct {
	Delivery

	Attempts []attempt `json:"attempts" nullable:"false"`
}

type attempt struct {
	Attempt         int               `json:"attempt" doc:"Counts from 1."`
	URL             *string           `json:"url" doc:"Where it went. Null for an attempt made before URLs were recorded."`
	StartedAt       string            `json:"startedAt" format:"date-time"`
	DurationMs      int64             `json:"durationMs"`
	ResponseStatus  *int              `json:"responseStatus"`
	ResponseBody    *string           `json:"responseBody"`
	ResponseHeaders map[string]string `json:"responseHeaders" doc:"Up to 2 KiB after a failure, and only request ids after a success. Names are in lower case. No cookie is kept, and a credential is [hidden]."`
	Error           *string           `json:"error"`
}

func attemptOf(a *webhook.Attempt) attempt {
	out := attempt{
		Attempt: a.Number, URL: orNull(a.URL), StartedAt: stamp(a.StartedAt), DurationMs: a.Duration.Milliseconds(),
		ResponseStatus: orNull(a.ResponseStatus), Error: orNull(a.Error), ResponseHeaders: maps.Collect(a.ResponseHeaders.All()),
	}
	if a.ResponseStatus != 0 {
		out.ResponseBody = &a.ResponseBody
	}
	return out
}

func deliveryOf(d *webhook.Delivery) Delivery {
	last := attemptOf(&d.Last)
	out := Delivery{
		ID: d.ID, EndpointID: d.EndpointID, EventID: d.EventID, Field: d.Field, Tenant: orNull(d.Tenant), Status: string(d.Status),
		Attempt: last.Attempt, ResponseStatus: last.ResponseStatus, ResponseBody: last.ResponseBody, Error: orNull(d.Error),
		NextRetryAt: orNull(stamp(d.NextRetryAt)), RedeliveryOf: orNull(d.RedeliveryOf), ResolvedBy: orNull(d.ResolvedBy), CreatedAt: stamp(d.CreatedAt),
	}
	if last.Attempt > 0 {
		out.DurationMs = &last.DurationMs
	}
	return out
}

type deliveryQuery struct {
	Status     string  `query:"status" enum:"pending,succeeded,failed"`
	EndpointID string  `query:"endpointId"`
	EventID    string  `query:"eventId"`
	Field      string  `query:"field" doc:"A name, or a pattern as endpoints have them: order.* or *."`
	Tenant     string  `query:"tenant"`
	Since      instant `query:"since" doc:"Inclusive."`
	Until      instant `query:"until" doc:"Exclusive."`
	Unresolved bool    `query:"unresolved" doc:"Only failed deliveries that have no pending or succeeded copy, and whose event was not cancelled."`
	Limit      limit   `query:"limit"`
	Cursor     string  `query:"cursor"`
}

func listDeliveries(c *call, q *deliveryQuery, _ *none) (list[Delivery], error) {
	return streamQuery(c, deliveryOf, c.History.Deliveries, history.DeliveryQuery{
		Period: history.Period{Since: q.Since.Time, Until: q.Until.Time}, Status: webhook.Status(q.Status), EndpointID: q.EndpointID, EventID: q.EventID,
		Field: q.Field, Tenant: q.Tenant, Unresolved: q.Unresolved, Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	})
}

func getDelivery(c *call, _, _ *none) (one[deliveryWithAttempts], error) {
	d, attempts, err := c.History.Delivery(c.ctx, c.request, webhook.Scope{}, c.id)
	out := deliveryWithAttempts{Delivery: deliveryOf(&d), Attempts: make([]attempt, len(attempts))}
	for i := range attempts {
		out.Attempts[i] = attemptOf(&attempts[i])
	}
	return one[deliveryWithAttempts]{out}, err
}

func redeliver(c *call, _, _ *none) (one[Delivery], error) {
	key, err := c.idempotencyKey()
	if err != nil {
		return one[Delivery]{}, err
	}
	d, err := c.History.Redeliver(c.ctx, c.request, c.id, key)
	return one[Delivery]{deliveryOf(&d)}, err
}
