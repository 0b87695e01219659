package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// EndpointSettings are the keys of an endpoint that the plugin sets through REST. An empty one is not sent.
type EndpointSettings struct {
	Tenant         string                   `json:"tenant,omitempty"`
	URL            string                   `json:"url,omitempty"`
	Events         []string                 `json:"events,omitempty"`
	Secret         string                   `json:"secret,omitempty"`
	SigningKeyType entregav1.SigningKeyType `json:"signingKeyType,omitempty"`
	ExternalID     string                   `json:"externalId,omitempty"`
	Name           string                   `json:"name,omitempty"`
	Headers        map[string]string        `json:"headers,omitempty"`
}

func endpointPath(id string) string { return "/webhook-endpoints/" + url.PathEscape(id) }

func (c Client) writeREST(ctx context.Context, call restCall, settings EndpointSettings, dryRun bool) (id string, err error) {
	if call.body, err = json.Marshal(settings); err != nil {
		return "", err
	}
	if dryRun {
		call.query = url.Values{"dryRun": {"true"}}
	}
	r, err := callREST[struct{ ID string }](ctx, c, call)
	return r.Data.ID, err
}

// CreateEndpoint makes an endpoint that REST manages, and returns its id.
func (c Client) CreateEndpoint(ctx context.Context, settings EndpointSettings, idempotencyKey string, dryRun bool) (string, error) {
	return c.writeREST(ctx, restCall{method: http.MethodPost, path: "/webhook-endpoints", idempotencyKey: idempotencyKey}, settings, dryRun)
}

// ChangeEndpoint patches an endpoint that REST manages.
func (c Client) ChangeEndpoint(ctx context.Context, id string, settings EndpointSettings, dryRun bool) error {
	_, err := c.writeREST(ctx, restCall{method: http.MethodPatch, path: endpointPath(id)}, settings, dryRun)
	return err
}

// SetSecret rotates an endpoint's signing secret to the one given.
func (c Client) SetSecret(ctx context.Context, id, secret, idempotencyKey string, dryRun bool) error {
	call := restCall{method: http.MethodPost, path: endpointPath(id) + "/rotate-secret", idempotencyKey: idempotencyKey}
	_, err := c.writeREST(ctx, call, EndpointSettings{Secret: secret}, dryRun)
	return err
}
