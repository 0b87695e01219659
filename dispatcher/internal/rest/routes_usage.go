package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

var usageRoutes = []route{
	newRoute(operation{
		pattern: "GET /usage", id: "listUsage", summary: "List exact counts for each hour or day and tenant, oldest first",
		needs: auth.Read, status: http.StatusOK,
	}, listUsage),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}/stats", id: "getEndpointStats", summary: "Get an endpoint's traffic, latency and backlog",
		needs: auth.Read, status: http.StatusOK,
	}, getEndpointStats),
	newRoute(operation{
		pattern: "GET /overview", id: "getOverview", summary: "Get the traffic, the backlog and the health of all endpoints",
		needs: auth.Read, status: http.StatusOK,
	}, getOverview),
}
