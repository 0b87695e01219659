package rest

import (
	"net/http"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

var routes = slices.Concat(
	eventRoutes,
	endpointRoutes,
	verificationRoutes,
	deliveryRoutes,
	requestRoutes,
	recoveryRoutes,
	auditRoutes,
	tenantRoutes,
	consoleRoutes,
	themeRoutes,
	usageRoutes,
	eventTypeRoutes,
	sourceRoutes,
)

var eventRoutes = []route{
	newRoute(operation{
		pattern: "POST /events", id: "publishEvent", summary: "Publish an event, plain or as a CloudEvent",
		needs: auth.Publish, status: http.StatusAccepted, bodyLimit: eventLimit,
		idempotent: true, conflict: "The idempotency key was used with other content.",
	}, publishEvent),
	newRoute(operation{
		pattern: "POST /events/batch", id: "publishBatch", summary: "Publish up to 500 events, all or none",
		needs: auth.Publish, status: http.StatusAccepted, bodyLimit: batchLimit,
		conflict: "An idempotency key was used with other content.",
	}, publishBatch),
	newRoute(operation{
		pattern: "GET /events", id: "listEvents", summary: "Find events, or follow them with order=asc",
		needs: auth.Read, status: http.StatusOK,
	}, listEvents),
	newRoute(operation{
		pattern: "GET /events/{id}", id: "getEvent", summary: "Get an event",
		needs: auth.Read, status: http.StatusOK,
	}, getEvent),
	newRoute(operation{
		pattern: "GET /events/{id}/routing", id: "getEventRouting", summary: "See which endpoints got an event, and why the others did not",
		needs: auth.Read, status: http.StatusOK,
	}, listRouting),
	newRoute(operation{
		pattern: "DELETE /events/{id}", id: "eraseEvent", summary: "Erase an event with its deliveries",
		needs: auth.Manage, status: http.StatusNoContent,
	}, eraseEvent),
	newRoute(operation{
		pattern: "DELETE /events", id: "eraseTag", summary: "Erase the events that have a tag, with their deliveries",
		needs: auth.Manage, status: http.StatusNoContent,
	}, eraseTag),
	newRoute(operation{
		pattern: "DELETE /tenants/{tenant}/data", id: "eraseTenant", summary: "Erase a tenant's events with their deliveries",
		needs: auth.Manage, status: http.StatusNoContent,
	}, eraseTenant),
}

var endpointRoutes = []route{
	newRoute(operation{
		pattern: "POST /webhook-endpoints", id: "createEndpoint", summary: "Create an endpoint; the reply has its secret",
		needs: auth.Manage, status: http.StatusCreated, tagged: true,
		idempotent: true, conflict: "The idempotency key was used with other content, or another endpoint of the tenant has the externalId.",
	}, createEndpoint),
	newRoute(operation{
		pattern: "GET /webhook-endpoints", id: "listEndpoints", summary: "List endpoints, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listEndpoints),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}", id: "getEndpoint", summary: "Get an endpoint",
		needs: auth.Read, status: http.StatusOK, tagged: true,
	}, getEndpoint),
	newRoute(operation{
		pattern: "PATCH /webhook-endpoints/{id}", id: "changeEndpoint", summary: "Change, disable or reactivate an endpoint",
		needs: auth.Manage, status: http.StatusOK, tagged: true, conditional: true,
		conflict: "Another endpoint of the tenant has the externalId.",
	}, changeEndpoint),
	newRoute(operation{
		pattern: "DELETE /webhook-endpoints/{id}", id: "deleteEndpoint", summary: "Delete an endpoint; its history stays",
		needs: auth.Manage, status: http.StatusNoContent, conditional: true,
	}, deleteEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/test", id: "testEndpoint", summary: "Send one request now: entrega.test, or an event type's example",
		needs: auth.Manage, status: http.StatusOK,
		conflict: "The endpoint is not ready.",
	}, testEndpoint),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}/secret", id: "getSecret", summary: "Read the signing secret of an endpoint that REST made; this is audited",
		needs: auth.Manage, status: http.StatusOK, conflict: "The secret is lost, and must be restored or rotated.",
	}, getSecret),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/rotate-secret", id: "rotateSecret", summary: "Replace the signing secret; the old one signs too for a while",
		needs: auth.Manage, status: http.StatusOK,
		idempotent: true, conflict: "The secret is managed in Kubernetes, or the idempotency key was used for another rotation.",
	}, rotateSecret),
}

var deliveryRoutes = []route{
	newRoute(operation{
		pattern: "GET /webhook-endpoints/deliveries", id: "listDeliveries", summary: "List deliveries, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listDeliveries),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/deliveries/{id}", id: "getDelivery", summary: "Get a delivery with every attempt",
		needs: auth.Read, status: http.StatusOK,
	}, getDelivery),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/deliveries/{id}/redeliver", id: "redeliver", summary: "Make a new delivery from an old one",
		needs: auth.Manage, status: http.StatusCreated,
		idempotent: true, conflict: "The endpoint is inactive or deleted, the event is internal, or the idempotency key was used for another delivery.",
	}, redeliver),
}

var tenantRoutes = []route{
	newRoute(operation{
		pattern: "GET /me", id: "getCaller", summary: "Describe the caller's key or token",
		status: http.StatusOK,
	}, getCaller),
	newRoute(operation{
		pattern: "DELETE /me/token", id: "signOut", summary: "Revoke the token that makes this call",
		status: http.StatusNoContent,
	}, signOut),
	newRoute(operation{
		pattern: "GET /keys", id: "listKeyUses", summary: "List the API keys that have been used, with their last use",
		needs: auth.Read, status: http.StatusOK,
	}, listKeyUses),
	newRoute(operation{
		pattern: "GET /tenants", id: "listTenants", summary: "List or search tenants, by id",
		needs: auth.Read, status: http.StatusOK,
	}, listTenants),
	newRoute(operation{
		pattern: "GET /tenants/{tenant}", id: "getTenant", summary: "Get a tenant",
		needs: auth.Read, status: http.StatusOK,
	}, getTenant),
	newRoute(operation{
		pattern: "PATCH /tenants/{tenant}", id: "changeTenant", summary: "Name, suspend or resume a tenant, or set its contacts, metadata or retention",
		needs: auth.Manage, status: http.StatusOK,
		conflict: "The tenant is still being offboarded.",
	}, changeTenant),
	newRoute(operation{
		pattern: "DELETE /tenants/{tenant}", id: "offboardTenant",
		summary: "Suspend a tenant, and remove its endpoints, tokens and events",
		needs:   auth.Manage, status: http.StatusOK,
		unfinished: "The removal is still going on. It finishes whoever disconnects or restarts.",
	}, offboardTenant),
	newRoute(operation{
		pattern: "POST /tenants/{tenant}/tokens", id: "createToken", summary: "Issue a token for a tenant; the reply has it, this once",
		needs: auth.Manage, status: http.StatusCreated,
	}, createToken),
	newRoute(operation{
		pattern: "GET /tenants/{tenant}/tokens", id: "listTokens", summary: "List a tenant's live tokens, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listTokens),
	newRoute(operation{
		pattern: "DELETE /tenants/{tenant}/tokens/{id}", id: "revokeToken", summary: "Revoke a token",
		needs: auth.Manage, status: http.StatusNoContent,
	}, revokeToken),
}

var usageRoutes = []route{
	newRoute(operation{
		pattern: "GET /usage", id: "listUsage", summary: "List exact counts for each tenant and each hour, day or month, oldest first",
		needs: auth.Read, status: http.StatusOK,
	}, listUsage),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}/signatures", id: "getSignatures", summary: "Get the layouts of the signatures that an endpoint is sent",
		needs: auth.Read, status: http.StatusOK,
	}, getSignatures),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}/stats", id: "getEndpointStats", summary: "Get an endpoint's traffic, latency and backlog",
		needs: auth.Read, status: http.StatusOK,
	}, getEndpointStats),
	newRoute(operation{
		pattern: "GET /overview", id: "getOverview", summary: "Get the traffic, the backlog and the health of all endpoints",
		needs: auth.Read, status: http.StatusOK,
	}, getOverview),
}
