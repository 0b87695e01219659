package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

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
