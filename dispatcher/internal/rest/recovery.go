package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
)

var recoveryRoutes = []route{
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/retry", id: "retryEndpoint", summary: "Make every waiting retry due now, and end a slowed endpoint's gap",
		needs: auth.Manage, status: http.StatusOK, conflict: "The endpoint is inactive.",
	}, retryEndpoint),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/deliveries/{id}/retry", id: "retryDelivery", summary: "Make a pending delivery's retry due now",
		needs: auth.Manage, status: http.StatusOK, conflict: "The delivery is not pending.",
	}, retryDelivery),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/deliveries/{id}/cancel", id: "cancelDelivery", summary: "Fail a pending delivery; recovery leaves it alone",
		needs: auth.Manage, status: http.StatusOK, conflict: "The delivery is not pending.",
	}, cancelDelivery),
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/recover", id: "recoverEndpoint", summary: "Deliver again what the endpoint has not received",
		needs: auth.Manage, status: http.StatusOK, conflict: "The endpoint is inactive.",
	}, recoverEndpoint),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}/recoveries/{recoveryId}", id: "getRecovery", summary: "See what has come of a recovery's deliveries",
		needs: auth.Read, status: http.StatusOK,
	}, getRecovery),
	newRoute(operation{
		pattern: "GET /webhook-endpoints/{id}/missed", id: "getMissed", summary: "Count the events that the endpoint has not received and is not waiting for",
		needs: auth.Read, status: http.StatusOK,
	}, getMissed),
	newRoute(operation{
		pattern: "DELETE /webhook-endpoints/{id}/missed", id: "dismissMissed", summary: "Dismiss the events that the endpoint has missed so far",
		needs: auth.Manage, status: http.StatusNoContent,
	}, dismissMissed),
}

type retried struct {
	Retried int `json:"retried" doc:"The retries that were due later, and are due now."`
}

func retryEndpoint(c *call, _, _ *none) (out one[retried], err error) {
	out.Data.Retried, err = c.History.RetryEndpoint(c.ctx, c.request, endpoints.ByID(c.id))
	return out, err
}

func retryDelivery(c *call, _, _ *none) (one[Delivery], error) {
	d, err := c.History.RetryDelivery(c.ctx, c.request, c.id)
	return one[Delivery]{deliveryOf(&d)}, err
}

func cancelDelivery(c *call, _, _ *none) (one[Delivery], error) {
	d, err := c.History.CancelDelivery(c.ctx, c.request, c.id)
	return one[Delivery]{deliveryOf(&d)}, err
}

type recovery struct {
	Since            instant `json:"since,omitempty" doc:"Inclusive. The default is every delivery that ended failed since the latest outage began, whenever it was made."`
	Until            instant `json:"until,omitempty" doc:"Exclusive. The default is now."`
	IncludeMissed    bool    `json:"includeMissed,omitempty" doc:"Adds matching events that never had a delivery to the endpoint, and those that were dismissed."`
	IncludeSucceeded bool    `json:"includeSucceeded,omitempty" doc:"Replays the period, with the events that the endpoint has received. It needs since."`
	DryRun           bool    `json:"dryRun,omitempty" doc:"Counts without creating, even while the endpoint is inactive."`
}

func (*recovery) optional() {}

type recovered struct {
	ID      *string `json:"id" doc:"Stands for the deliveries that this call has made. Null if it has made none."`
	Since   *string `json:"since" format:"date-time" doc:"As it was given, or else when the latest outage began. Null if there has been none, or with hasMore if the search for it goes on."`
	Created int     `json:"created" doc:"At most 10,000."`
	Waiting int     `json:"waiting" doc:"The pending deliveries that it has left alone. Retrying the endpoint sends them now."`
	HasMore bool    `json:"hasMore" doc:"True if the same call must be made again for the rest."`
}

func recoverEndpoint(c *call, _ *none, body *recovery) (one[recovered], error) {
	done, err := c.History.Recover(c.ctx, c.request, endpoints.ByID(c.id), history.Recovery{
		Period:        history.Period{Since: body.Since.Time, Until: body.Until.Time},
		IncludeMissed: body.IncludeMissed, IncludeSucceeded: body.IncludeSucceeded, DryRun: body.DryRun,
	})
	return one[recovered]{recovered{
		ID: orNull(done.ID), Since: orNull(stamp(done.Since)), Created: done.Created, Waiting: done.Waiting, HasMore: done.HasMore,
	}}, err
}

type recoveryProgress struct {
	Created   int `json:"created" doc:"The sum of the others. It leaves out a delivery that the filter has dropped, or that has been removed."`
	Pending   int `json:"pending"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

func getRecovery(c *call, _, _ *none) (one[recoveryProgress], error) {
	p, err := c.History.RecoveryProgress(c.ctx, c.request, endpoints.ByID(c.id), c.recoveryID)
	return one[recoveryProgress]{recoveryProgress{Created: p.Created(), Pending: p.Pending, Succeeded: p.Succeeded, Failed: p.Failed}}, err
}

type missed struct {
	Count   int     `json:"count" doc:"Events whose deliveries all failed, but for those cancelled or dismissed. At most 10,000."`
	HasMore bool    `json:"hasMore" doc:"True if the count has stopped early."`
	Oldest  *string `json:"oldest" format:"date-time" doc:"When the first was published. A recovery with this as since resends them all."`
	Newest  *string `json:"newest" format:"date-time"`
}

func getMissed(c *call, _, _ *none) (one[missed], error) {
	m, err := c.History.Missed(c.ctx, c.request, endpoints.ByID(c.id))
	return one[missed]{missed{Count: m.Count, HasMore: m.HasMore, Oldest: orNull(stamp(m.Oldest)), Newest: orNull(stamp(m.Newest))}}, err
}

func dismissMissed(c *call, _, _ *none) (none, error) {
	return none{}, c.History.DismissMissed(c.ctx, c.request, endpoints.ByID(c.id))
}
