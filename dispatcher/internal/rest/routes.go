package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

var routes = []route{
	newRoute(operation{
		pattern: "POST /events", id: "publishEvent", summary: "Publish an event, plain or as a CloudEvent",
		needs: auth.Publish, status: http.StatusAccepted, bodyLimit: eventLimit,
	}, publishEvent),
	newRoute(operation{
		pattern: "POST /events/batch", id: "publishBatch", summary: "Publish up to 500 events, all or none",
		needs: auth.Publish, status: http.StatusAccepted, bodyLimit: batchLimit,
	}, publishBatch),
	newRoute(operation{
		pattern: "GET /events", id: "listEvents", summary: "List events, or follow them with order=asc",
		needs: auth.Read, status: http.StatusOK,
	}, listEvents),
	newRoute(operation{
		pattern: "GET /events/{id}", id: "getEvent", summary: "Get an event",
		needs: auth.Read, status: http.StatusOK,
	}, getEvent),
	newRoute(operation{
		pattern: "DELETE /events/{id}", id: "eraseEvent", summary: "Erase an event with its deliveries",
		needs: auth.Manage, status: http.StatusNoContent,
	}, eraseEvent),
	newRoute(operation{
		pattern: "DELETE /tenants/{tenant}/data", id: "eraseTenant", summary: "Erase a tenant's events with their deliveries",
		needs: auth.Manage, status: http.StatusNoContent,
	}, eraseTenant),

	newRoute(operation{
		pattern: "POST /webhook-endpoints", id: "createEndpoint", summary: "Create an endpoint; the reply has its secret, this once",
		needs: auth.Manage, status: http.StatusCreated,
	}, createEndpoint),
	newRoute(operation{
		pattern: "GET /webhook-endpoints", id: "listEndpoints", summary: "List endpoints, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listEndpoints),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}", id: "getEndpoint", summary: "Get an endpoint",
		needs: auth.Read, status: http.StatusOK,
	}, getEndpoint),
	newRoute(operation{
		pattern: "PATCH /webhook-endpoints/{id}", id: "changeEndpoint", summary: "Change, disable or reactivate an endpoint",
		needs: auth.Manage, status: http.StatusOK,
	}, changeEndpoint),
	newRoute(operation{
		pattern: "DELETE /webhook-endpoints/{id}", id: "deleteEndpoint", summary: "Delete an endpoint; its history stays",
		needs: auth.Manage, status: http.StatusNoContent,
	}, deleteEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/test", id: "testEndpoint", summary: "Send one entrega.test request now",
		needs: auth.Manage, status: http.StatusOK,
	}, testEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/recover", id: "recoverEndpoint", summary: "Deliver again what the endpoint has not received",
		needs: auth.Manage, status: http.StatusOK,
	}, recoverEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/rotate-secret", id: "rotateSecret", summary: "Replace the signing secret; the old one signs too for 24 hours",
		needs: auth.Manage, status: http.StatusOK,
	}, rotateSecret),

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
	}, redeliver),
}
