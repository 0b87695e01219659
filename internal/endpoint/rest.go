package endpoint

import entregav1 "github.com/entrega-dev/entrega/api/v1"

const (
	// CreatedByLabel has the value CreatedByREST on the endpoints that REST may change and delete.
	CreatedByLabel = "entrega.dev/created-by"
	// CreatedByREST is that value.
	CreatedByREST = "rest"
	// MaxRESTEndpointsPerTenant is how many of those a tenant may have.
	MaxRESTEndpointsPerTenant = 100
)

// MadeByREST reports whether an endpoint was created through the REST API.
func MadeByREST(obj *entregav1.WebhookEndpoint) bool {
	return obj.Labels[CreatedByLabel] == CreatedByREST
}
