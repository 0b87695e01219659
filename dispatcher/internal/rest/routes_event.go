package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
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
		pattern: "DELETE /tenants/{tenant}/data", id: "eraseTenant", summary: "Erase a tenant's events with their deliveries",
		needs: auth.Manage, status: http.StatusNoContent,
	}, eraseTenant),
}
