package entrega

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"

	"github.com/entrega-dev/entrega/clients/go/api"
)

// items asks for a page only when the loop gets to it, and ends after an error.
func items[Item, Params any](ctx context.Context, params Params,
	list func(context.Context, *Params, ...api.RequestEditorFn) (*http.Response, error),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var cursor string
		withCursor := func(_ context.Context, req *http.Request) error {
			if cursor != "" {
				query := req.URL.Query()
				query.Set("cursor", cursor)
				req.URL.RawQuery = query.Encode()
			}
			return nil
		}
		for {
			var page struct {
				Data       []Item
				HasMore    bool
				NextCursor string
			}
			resp, err := list(ctx, &params, withCursor)
			if err == nil {
				err = json.NewDecoder(resp.Body).Decode(&page)
				resp.Body.Close()
			}
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range page.Data {
				if !yield(item, nil) {
					return
				}
			}
			cursor = page.NextCursor
			if !page.HasMore {
				return
			}
		}
	}
}

// Events lists the events. Their payloads lack white space, which API.GetEventWithResponse keeps.
func (c *Client) Events(ctx context.Context, params api.ListEventsParams) iter.Seq2[api.Event, error] {
	return items[api.Event](ctx, params, c.API.ListEvents)
}

// Deliveries lists the deliveries.
func (c *Client) Deliveries(ctx context.Context, params api.ListDeliveriesParams) iter.Seq2[api.Delivery, error] {
	return items[api.Delivery](ctx, params, c.API.ListDeliveries)
}

// Endpoints lists the endpoints.
func (c *Client) Endpoints(ctx context.Context, params api.ListEndpointsParams) iter.Seq2[api.Endpoint, error] {
	return items[api.Endpoint](ctx, params, c.API.ListEndpoints)
}

// EventTypes lists the event types.
func (c *Client) EventTypes(ctx context.Context, params api.ListEventTypesParams) iter.Seq2[api.EventType, error] {
	return items[api.EventType](ctx, params, c.API.ListEventTypes)
}

// Tenants lists the tenants.
func (c *Client) Tenants(ctx context.Context, params api.ListTenantsParams) iter.Seq2[api.Tenant, error] {
	return items[api.Tenant](ctx, params, c.API.ListTenants)
}

// Tokens lists a tenant's tokens.
func (c *Client) Tokens(ctx context.Context, tenant string, params api.ListTokensParams) iter.Seq2[api.TenantToken, error] {
	return items[api.TenantToken](ctx, params, func(ctx context.Context, params *api.ListTokensParams, editors ...api.RequestEditorFn) (*http.Response, error) {
		return c.API.ListTokens(ctx, tenant, params, editors...)
	})
}

// Routing lists what each endpoint made of an event.
func (c *Client) Routing(ctx context.Context, eventID string, params api.GetEventRoutingParams) iter.Seq2[api.Routing, error] {
	return items[api.Routing](ctx, params, func(ctx context.Context, params *api.GetEventRoutingParams, editors ...api.RequestEditorFn) (*http.Response, error) {
		return c.API.GetEventRouting(ctx, eventID, params, editors...)
	})
}

// Usage lists the counts for each hour or day.
func (c *Client) Usage(ctx context.Context, params api.ListUsageParams) iter.Seq2[api.Usage, error] {
	return items[api.Usage](ctx, params, c.API.ListUsage)
}

// Audit lists the audit trail.
func (c *Client) Audit(ctx context.Context, params api.ListAuditParams) iter.Seq2[api.AuditLine, error] {
	return items[api.AuditLine](ctx, params, c.API.ListAudit)
}

// Sources lists the sources.
func (c *Client) Sources(ctx context.Context, params api.ListSourcesParams) iter.Seq2[api.Source, error] {
	return items[api.Source](ctx, params, c.API.ListSources)
}

// KeyUses lists when each key was last used.
func (c *Client) KeyUses(ctx context.Context, params api.ListKeyUsesParams) iter.Seq2[api.KeyUse, error] {
	return items[api.KeyUse](ctx, params, c.API.ListKeyUses)
}

// ConsoleTokens lists the live console tokens.
func (c *Client) ConsoleTokens(ctx context.Context, params api.ListConsoleTokensParams) iter.Seq2[api.ConsoleToken, error] {
	return items[api.ConsoleToken](ctx, params, c.API.ListConsoleTokens)
}
