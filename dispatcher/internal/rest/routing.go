package rest

import (
	"cmp"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type routing struct {
	EndpointID  string   `json:"endpointId"`
	DeliveryIDs []string `json:"deliveryIds" nullable:"false" doc:"Oldest first, with redeliveries and recoveries."`
	Reason      *string  `json:"reason" enum:"created_later,not_subscribed,filtered,internal" doc:"Why there is no delivery, by today's settings. Null if there is one."`
	MatchesNow  bool     `json:"matchesNow" doc:"There is no delivery, but today's settings would make one. A recovery with includeMissed sends it."`
}

func routingOf(r *webhook.Routing) routing {
	return routing{EndpointID: r.EndpointID, DeliveryIDs: orEmpty(r.DeliveryIDs), Reason: orNull(string(r.Reason)), MatchesNow: r.MatchesNow}
}

type routingQuery struct {
	EndpointID string `query:"endpointId"`
	Limit      limit  `query:"limit" default:"1000"`
	Cursor     string `query:"cursor"`
}

func listRouting(c *call, q *routingQuery, _ *none) (_ list[routing], err error) {
	query := service.RoutingQuery{EventID: c.id, Limit: cmp.Or(int(q.Limit), maxLimit), Cursor: q.Cursor}
	if query.EndpointID, err = idFilter("endpointId", webhook.EndpointPrefix, q.EndpointID); err != nil {
		return list[routing]{}, err
	}
	return streamList(c, routingOf, func(emit service.Emit[webhook.Routing]) (service.PageEnd, error) {
		return c.Routing(c.ctx, query, emit)
	})
}
