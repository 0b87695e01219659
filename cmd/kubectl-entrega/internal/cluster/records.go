package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"time"
)

// Filter narrows a list of the REST API. Every field may be empty.
type Filter struct {
	Tenant, EndpointID string
	Since, Until       time.Time
}

// query takes further parameters, and leaves out those that are empty.
func (f Filter) query(more map[string]string) url.Values {
	all := map[string]string{"tenant": f.Tenant, "endpointId": f.EndpointID}
	maps.Copy(all, more)
	for name, at := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !at.IsZero() {
			all[name] = at.UTC().Format(time.RFC3339Nano)
		}
	}
	query := url.Values{}
	for name, value := range all {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// Event is a published event.
type Event struct {
	ID             string          `json:"id"`
	Field          string          `json:"field"`
	Tenant         string          `json:"tenant,omitempty"`
	Tags           []string        `json:"tags,omitempty"`
	IdempotencyKey string          `json:"idempotencyKey,omitempty"`
	CreatedAt      time.Time       `json:"createdAt"`
	Payload        json.RawMessage `json:"payload"`
}

// EventQuery selects events. Text is looked for in payloads.
type EventQuery struct {
	Filter
	Text, Tag, IdempotencyKey, Field string
	WithoutPayloads                  bool
}

// Events lists events, newest first, and reports whether there may be more than limit.
func (c Client) Events(ctx context.Context, q EventQuery, limit int) ([]Event, bool, error) {
	query := q.query(map[string]string{"q": q.Text, "tag": q.Tag, "idempotencyKey": q.IdempotencyKey, "field": q.Field})
	if q.WithoutPayloads {
		query.Set("payloads", "false")
	}
	return listREST[Event](ctx, c, "/events", query, limit)
}

// Event gets an event.
func (c Client) Event(ctx context.Context, id string) (Event, error) {
	r, err := callREST[Event](ctx, c, restCall{method: http.MethodGet, path: "/events/" + url.PathEscape(id)})
	return r.Data, err
}

// Outcome is where a delivery stands.
type Outcome struct {
	ID             string `json:"id"`
	EndpointID     string `json:"endpointId"`
	Status         string `json:"status"`
	Attempt        int    `json:"attempt"`
	ResponseStatus int    `json:"responseStatus,omitempty"`
	Error          string `json:"error,omitempty"`
}

// Outcomes lists up to limit of an event's deliveries, and reports whether it has more.
func (c Client) Outcomes(ctx context.Context, eventID string, f Filter, limit int) ([]Outcome, bool, error) {
	return listREST[Outcome](ctx, c, "/webhook-endpoints/deliveries", f.query(map[string]string{"eventId": eventID}), limit)
}

// Routing says why an endpoint has no delivery of an event. Reason is empty if it has one.
type Routing struct {
	EndpointID string `json:"endpointId"`
	Reason     string `json:"reason"`
}

// Routings lists up to limit of the endpoints of an event's tenant, and reports whether it has more.
func (c Client) Routings(ctx context.Context, eventID string, f Filter, limit int) ([]Routing, bool, error) {
	return listREST[Routing](ctx, c, "/events/"+url.PathEscape(eventID)+"/routing", f.query(nil), limit)
}

// EndpointLabel returns an endpoint's display name, or else its object's name.
func (c Client) EndpointLabel(ctx context.Context, id string) (string, error) {
	r, err := callREST[struct{ Name string }](ctx, c, restCall{method: http.MethodGet, path: endpointPath(id)})
	return r.Data.Name, err
}

// Usage is what a tenant used in a period.
type Usage struct {
	Start      time.Time `json:"start,omitzero"`
	Tenant     string    `json:"tenant"`
	Events     int64     `json:"events"`
	Deliveries int64     `json:"deliveries"`
	Succeeded  int64     `json:"succeeded"`
	Failed     int64     `json:"failed"`
	Attempts   int64     `json:"attempts"`
	Bytes      int64     `json:"bytes"`
}

// Usage lists usage by tenant and by "hour" or "day", oldest first.
func (c Client) Usage(ctx context.Context, f Filter, interval string) ([]Usage, error) {
	all, _, err := listREST[Usage](ctx, c, "/usage", f.query(map[string]string{"interval": interval}), 0)
	return all, err
}

// AuditEntry is one line of the audit trail.
type AuditEntry struct {
	At         time.Time         `json:"at"`
	Actor      string            `json:"actor"`
	Action     string            `json:"action"`
	Tenant     string            `json:"tenant,omitempty"`
	EndpointID string            `json:"endpointId,omitempty"`
	Changes    map[string]Change `json:"changes"`
}

// Change is a value before and after.
type Change struct {
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

// Audit lists the audit trail, newest first, and reports whether there is more than limit.
func (c Client) Audit(ctx context.Context, f Filter, limit int) ([]AuditEntry, bool, error) {
	return listREST[AuditEntry](ctx, c, "/audit", f.query(nil), limit)
}

// KeyUse is when a key was last used.
type KeyUse struct {
	Name       string    `json:"name"`
	LastUsedAt time.Time `json:"lastUsedAt"`
}

// KeyUses lists the keys that have been used, by the names of their Secrets.
func (c Client) KeyUses(ctx context.Context) ([]KeyUse, error) {
	all, _, err := listREST[KeyUse](ctx, c, "/keys", url.Values{}, 0)
	return all, err
}
