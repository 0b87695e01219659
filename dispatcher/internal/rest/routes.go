package rest

import "slices"

var routes = slices.Concat(
	eventRoutes,
	endpointRoutes,
	deliveryRoutes,
	auditRoutes,
	tenantRoutes,
	usageRoutes,
	eventTypeRoutes,
	sourceRoutes,
)
