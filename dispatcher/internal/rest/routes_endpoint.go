package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

var endpointRoutes = []route{
	newRoute(operation{
		pattern: "POST /webhook-endpoints", id: "createEndpoint", summary: "Create an endpoint; the reply has its secret",
		needs: auth.Manage, status: http.StatusCreated,
		idempotent: true, conflict: "The idempotency key was used with other content, or another endpoint of the tenant has the externalId.",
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
		conflict: "Another endpoint of the tenant has the externalId.",
	}, changeEndpoint),
	newRoute(operation{
		pattern: "DELETE /webhook-endpoints/{id}", id: "deleteEndpoint", summary: "Delete an endpoint; its history stays",
		needs: auth.Manage, status: http.StatusNoContent,
	}, deleteEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/test", id: "testEndpoint", summary: "Send one request now: entrega.test, or an event type's example",
		needs: auth.Manage, status: http.StatusOK,
		conflict: "The endpoint is not ready.",
	}, testEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/recover", id: "recoverEndpoint", summary: "Deliver again what the endpoint has not received",
		needs: auth.Manage, status: http.StatusOK,
		conflict: "The endpoint is inactive.",
	}, recoverEndpoint),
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
