package rest

import (
	"cmp"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var intervals = map[string]service.Interval{"hour": service.Hourly, "day": service.Daily}

// Counts is exported only so that encoders see it where it is embedded.
type Counts struct {
	Events     int64 `json:"events" doc:"Events accepted. For one endpoint, those that were routed to it."`
	Deliveries int64 `json:"deliveries" doc:"Deliveries made, redelivered and recovered ones included."`
	Succeeded  int64 `json:"succeeded" doc:"Deliveries that succeeded in the interval, whenever they were made."`
	Failed     int64 `json:"failed" doc:"Deliveries that failed for good in the interval, whenever they were made."`
	Attempts   int64 `json:"attempts" doc:"Attempts recorded, whatever their outcome."`
	Bytes      int64 `json:"bytes" doc:"The length of the events' payloads."`
}

func countsOf(c *webhook.Counts) Counts {
	return Counts{Events: c.Events, Deliveries: c.Deliveries, Succeeded: c.Succeeded, Failed: c.Failed, Attempts: c.Attempts, Bytes: c.Bytes}
}

type usage struct {
	Start  string  `json:"start" format:"date-time"`
	Tenant *string `json:"tenant"`
	Counts
}

func usageOf(b *service.Bucket) usage {
	return usage{Start: stamp(b.Start), Tenant: orNull(b.Tenant), Counts: countsOf(&b.Counts)}
}

type usageQuery struct {
	Tenant     string  `query:"tenant"`
	EndpointID string  `query:"endpointId"`
	Since      instant `query:"since" doc:"Inclusive, and on a whole hour in UTC. A day that it cuts has only its later hours."`
	Until      instant `query:"until" doc:"Exclusive, and on a whole hour in UTC. A day that it cuts has only its earlier hours."`
	Interval   string  `query:"interval" enum:"hour,day" doc:"In UTC. The default is day."`
	Limit      limit   `query:"limit"`
	Cursor     string  `query:"cursor"`
}

func listUsage(c *call, q *usageQuery, _ *none) (list[usage], error) {
	endpointID, err := idFilter("endpointId", webhook.EndpointPrefix, q.EndpointID)
	if err != nil {
		return list[usage]{}, err
	}
	return streamList(c, usageOf, func(emit service.Emit[service.Bucket]) (service.PageEnd, error) {
		return c.Usage(c.ctx, service.UsageQuery{
			Period: service.Period{Since: q.Since.Time, Until: q.Until.Time}, Tenant: q.Tenant, EndpointID: endpointID,
			Interval: intervals[cmp.Or(q.Interval, "day")], Limit: q.Limit.orDefault(), Cursor: q.Cursor,
		}, emit)
	})
}
