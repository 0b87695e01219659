package rest

import (
	"cmp"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var intervals = map[string]history.Interval{"hour": history.Hourly, "day": history.Daily, "month": history.Monthly}

// Counts is exported only so that encoders see it where it is embedded.
type Counts struct {
	Events     int64 `json:"events" doc:"Events accepted. For one endpoint, those that were routed to it."`
	Deliveries int64 `json:"deliveries" doc:"Deliveries made, redelivered and recovered ones included."`
	Succeeded  int64 `json:"succeeded" doc:"Deliveries that succeeded in the interval, whenever they were made."`
	Failed     int64 `json:"failed" doc:"Deliveries that failed for good in the interval, whenever they were made."`
	Attempts   int64 `json:"attempts" doc:"Attempts recorded, whatever their outcome. A batch's request counts once for each of its events."`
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

func usageOf(b *history.Bucket) usage {
	return usage{Start: stamp(b.Start), Tenant: orNull(b.Tenant), Counts: countsOf(&b.Counts)}
}

type usageQuery struct {
	Tenant     string   `query:"tenant"`
	EndpointID string   `query:"endpointId"`
	Since      instant  `query:"since" doc:"Inclusive, and on a whole hour in UTC. A date begins in timeZone. An interval that it cuts has only its later hours."`
	Until      instant  `query:"until" doc:"Exclusive, and on a whole hour in UTC. A date begins in timeZone. An interval that it cuts has only its earlier hours."`
	Interval   string   `query:"interval" enum:"hour,day,month" doc:"The default is day."`
	TimeZone   timeZone `query:"timeZone" doc:"Where days and months begin: an IANA name of a zone that is a whole number of hours from UTC. The default is UTC."`
	Limit      limit    `query:"limit"`
	Cursor     string   `query:"cursor"`
}

func listUsage(c *call, q *usageQuery, _ *none) (list[usage], error) {
	zone := cmp.Or(q.TimeZone.location, time.UTC)
	return streamQuery(c, usageOf, c.History.Usage, history.UsageQuery{
		Period: history.Period{Since: q.Since.inZone(zone), Until: q.Until.inZone(zone)}, Zone: zone, Tenant: q.Tenant, EndpointID: q.EndpointID,
		Interval: intervals[cmp.Or(q.Interval, "day")], Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	})
}

type bucket struct {
	Start string `json:"start" format:"date-time"`
	Counts
	FailedAttempts int64    `json:"failedAttempts" doc:"Attempts that failed, whether or not a retry followed."`
	LatencyMs      *latency `json:"latencyMs" doc:"Of all attempts. Null when there was none."`
}

type latency struct {
	_     struct{} `nullable:"true"`
	Mean  int64    `json:"mean"`
	P50   int64    `json:"p50" doc:"Within 10%, unless rough."`
	P95   int64    `json:"p95" doc:"Within 10%, unless rough."`
	Max   int64    `json:"max"`
	Rough bool     `json:"rough" doc:"True if p50 or p95 may be off by more than 10%, since hours that store format 2 counted have wider ranges."`
}

func bucketOf(b *history.Bucket) bucket {
	out := bucket{Start: stamp(b.Start), Counts: countsOf(&b.Counts), FailedAttempts: b.FailedAttempts()}
	if l := &b.Latency; b.Attempts > 0 {
		out.LatencyMs = &latency{Mean: l.Mean(), P50: l.Percentile(50), P95: l.Percentile(95), Max: l.Max, Rough: l.IsRough(50) || l.IsRough(95)}
	}
	return out
}

type backlog struct {
	Waiting  int64   `json:"waiting" doc:"Pending deliveries."`
	OldestAt *string `json:"oldestAt" format:"date-time" doc:"When the oldest of them was made."`
}

// Traffic is exported only so that encoders see it where it is embedded.
type Traffic struct {
	Interval string   `json:"interval" enum:"hour,day"`
	Buckets  []bucket `json:"buckets" nullable:"false" doc:"One for every interval, oldest first."`
	Total    bucket   `json:"total"`
	Backlog  backlog  `json:"backlog"`
}

func trafficOf(interval string, s *history.Stats) Traffic {
	out := Traffic{
		Interval: interval, Buckets: make([]bucket, len(s.Buckets)), Total: bucketOf(&s.Total),
		Backlog: backlog{Waiting: s.Backlog.Count, OldestAt: orNull(stamp(s.Backlog.Oldest))},
	}
	for i := range s.Buckets {
		out.Buckets[i] = bucketOf(&s.Buckets[i])
	}
	return out
}

type statsQuery struct {
	Since    instant `query:"since" doc:"An hour that it cuts counts whole. The default gives 24 hours or 30 days. A reply has at most 1,000 buckets."`
	Until    instant `query:"until" doc:"Exclusive. An hour that it cuts counts whole. The default is now."`
	Interval string  `query:"interval" enum:"hour,day" doc:"In UTC. The default is hour."`
}

func getEndpointStats(c *call, q *statsQuery, _ *none) (one[Traffic], error) {
	interval := cmp.Or(q.Interval, "hour")
	stats, err := c.History.EndpointStats(c.ctx, c.request, endpoints.ByID(c.id), history.Period{Since: q.Since.Time, Until: q.Until.Time}, intervals[interval])
	return one[Traffic]{trafficOf(interval, &stats)}, err
}

type overviewQuery struct {
	Tenant   string  `query:"tenant"`
	Since    instant `query:"since" doc:"An hour that it cuts counts whole. The default gives 24 hours or 30 days. A reply has at most 1,000 buckets."`
	Until    instant `query:"until" doc:"Exclusive. An hour that it cuts counts whole. The default is now."`
	Interval string  `query:"interval" enum:"hour,day" doc:"In UTC. The default is hour."`
}

type overview struct {
	Traffic

	Endpoints        endpointCounts `json:"endpoints"`
	FailingEndpoints []Endpoint     `json:"failingEndpoints" nullable:"false" doc:"Up to 10 that are failing or that failures have disabled, those with the most failures in a row first."`
}

type endpointCounts struct {
	Total    int `json:"total" doc:"Each other count is what the list finds with that health, so one that is failing and paused is in both."`
	Disabled int `json:"disabled"`
	Paused   int `json:"paused"`
	NotReady int `json:"notReady"`
	Failing  int `json:"failing" doc:"Those whose latest attempt has failed, slowed ones included, or whose latest deliveries have failed in a filter or transform."`
	Healthy  int `json:"healthy"`
}

func getOverview(c *call, q *overviewQuery, _ *none) (one[overview], error) {
	interval := cmp.Or(q.Interval, "hour")
	o, err := c.History.Overview(c.ctx, c.request, q.Tenant, history.Period{Since: q.Since.Time, Until: q.Until.Time}, intervals[interval])
	out := overview{Traffic: trafficOf(interval, &o.Stats), Endpoints: endpointCounts(o.Endpoints), FailingEndpoints: make([]Endpoint, len(o.Failing))}
	for i := range o.Failing {
		out.FailingEndpoints[i] = endpointOf(&o.Failing[i])
	}
	return one[overview]{out}, err
}
