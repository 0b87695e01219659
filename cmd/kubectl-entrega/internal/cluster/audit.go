package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// recordTimeout keeps a dispatcher that does not answer from holding up a command that works without it.
const recordTimeout = 10 * time.Second

// Act is something that the plugin does in Kubernetes, where the dispatcher cannot see who its user is.
type Act struct {
	Action     string   `json:"action"`
	Tenant     string   `json:"tenant,omitempty"`
	EndpointID string   `json:"endpointId,omitempty"`
	Name       string   `json:"name,omitempty"`
	Scopes     []string `json:"scopes,omitempty"`
	Endpoints  int      `json:"endpoints,omitempty"`
}

// Record puts an act in the audit trail, in the user's name.
func (c REST) Record(ctx context.Context, act Act) error {
	body, err := json.Marshal(act)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	_, err = callREST[struct{}](ctx, c, restCall{method: http.MethodPost, path: "/audit", body: body})
	return err
}
