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

// query joins the filter with further parameters, and leaves out those that are empty.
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
func (c REST) Events(ctx context.Context, q EventQuery, limit int) ([]Event, bool, error) {
	query := q.query(map[string]string{"q": q.Text, "tag": q.Tag, "idempotencyKey": q.IdempotencyKey, "field": q.Field})
	if q.WithoutPayloads {
		query.Set("payloads", "false")
	}
	return listREST[Event](ctx, c, "/events", query, limit)
}

// Event gets an event.
func (c REST) Event(ctx context.Context, id string) (Event, error) {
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
func (c REST) Outcomes(ctx context.Context, eventID string, f Filter, limit int) ([]Outcome, bool, error) {
	return listREST[Outcome](ctx, c, "/webhook-endpoints/deliveries", f.query(map[string]string{"eventId": eventID}), limit)
}

// Routing says why an endpoint has no delivery of an event. Reason is empty if it has one.
type Routing struct {
	EndpointID string `json:"endpointId"`
	Reason     string `json:"reason"`
}

// Routings lists up to limit of the endpoints of an event's tenant, and reports whether it has more.
func (c REST) Routings(ctx context.Context, eventID string, f Filter, limit int) ([]Routing, bool, error) {
	return listREST[Routing](ctx, c, "/events/"+url.PathEscape(eventID)+"/routing", f.query(nil), limit)
}

// EndpointLabel returns an endpoint's display name, or else its object's name.
func (c REST) EndpointLabel(ctx context.Context, id string) (string, error) {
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

// Usage lists usage by tenant and by the "hour", "day" or "month" of a zone, oldest first.
func (c REST) Usage(ctx context.Context, f Filter, interval string, zone *time.Location) ([]Usage, error) {
	all, _, err := listREST[Usage](ctx, c, "/usage", f.query(map[string]string{"interval": interval, "timeZone": zone.String()}), 0)
	return all, err
}

// AuditEntry is one line of the audit trail.
type AuditEntry struct {
	At         time.Time         `json:"at"`
	Actor      string            `json:"actor"`
	ActorName  string            `json:"actorName,omitempty"`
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

// AuditQuery selects lines of the audit trail. Order is asc, or empty for the newest first.
type AuditQuery struct {
	Filter
	Actor, Action, Order string
}

// Audit lists the audit trail, and reports whether there may be more than limit.
func (c REST) Audit(ctx context.Context, q AuditQuery, limit int) ([]AuditEntry, bool, error) {
	return listREST[AuditEntry](ctx, c, "/audit", q.query(map[string]string{"actor": q.Actor, "action": q.Action, "order": q.Order}), limit)
}

// KeyUse is when a key was last used.
type KeyUse struct {
	Name       string    `json:"name"`
	LastUsedAt time.Time `json:"lastUsedAt"`
}

// KeyUses lists the keys that have been used, by the names of their Secrets.
func (c REST) KeyUses(ctx context.Context) ([]KeyUse, error) {
	all, _, err := listREST[KeyUse](ctx, c, "/keys", url.Values{}, 0)
	return all, err
}

func endpointPath(id string) string { return "/webhook-endpoints/" + url.PathEscape(id) }

func (c REST) writeREST(ctx context.Context, call restCall, settings any, dryRun bool) (id string, err error) {
	if call.body, err = json.Marshal(settings); err != nil {
		return "", err
	}
	if dryRun {
		call.query.Set("dryRun", "true")
	}
	r, err := callREST[struct{ ID string }](ctx, c, call)
	return r.Data.ID, err
}

// imported is the query with which a URL counts as verified.
func imported() url.Values { return url.Values{"verified": {"true"}} }

// CreateEndpoint makes an endpoint that REST manages, and returns its id. The settings are sent as JSON.
func (c REST) CreateEndpoint(ctx context.Context, settings any, idempotencyKey string, dryRun bool) (string, error) {
	return c.writeREST(ctx, restCall{method: http.MethodPost, path: "/webhook-endpoints", query: imported(), idempotencyKey: idempotencyKey}, settings, dryRun)
}

// ChangeEndpoint patches an endpoint that REST manages.
func (c REST) ChangeEndpoint(ctx context.Context, id string, settings any, dryRun bool) error {
	_, err := c.writeREST(ctx, restCall{method: http.MethodPatch, path: endpointPath(id), query: imported()}, settings, dryRun)
	return err
}

// SetSecret rotates an endpoint's signing secret to the one given.
func (c REST) SetSecret(ctx context.Context, id, secret, idempotencyKey string, dryRun bool) error {
	call := restCall{method: http.MethodPost, path: endpointPath(id) + "/rotate-secret", query: url.Values{}, idempotencyKey: idempotencyKey}
	_, err := c.writeREST(ctx, call, map[string]string{"secret": secret}, dryRun)
	return err
}

// Verification is the result of a challenge.
type Verification struct {
	Verified bool `json:"verified"`
	// Attempt is nil if the URL needed no challenge.
	Attempt *struct {
		ResponseStatus int    `json:"responseStatus,omitempty"`
		ResponseBody   string `json:"responseBody,omitempty"`
		Error          string `json:"error,omitempty"`
	} `json:"attempt,omitempty"`
}

// Verify sends an endpoint a new challenge, unless its URL is verified.
func (c REST) Verify(ctx context.Context, id string) (Verification, error) {
	r, err := callREST[Verification](ctx, c, restCall{method: http.MethodPost, path: endpointPath(id) + "/verify"})
	return r.Data, err
}

// DismissMissed dismisses the events that an endpoint has missed so far.
func (c REST) DismissMissed(ctx context.Context, id string) error {
	_, err := callREST[struct{}](ctx, c, restCall{method: http.MethodDelete, path: endpointPath(id) + "/missed"})
	return err
}
