package rest

import (
	"cmp"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
)

type bucket struct {
	Start string `json:"start" format:"date-time"`
	Counts
	FailedAttempts int64    `json:"failedAttempts" doc:"Attempts that failed, whether or not a retry followed."`
	LatencyMs      *latency `json:"latencyMs" doc:"Of all attempts. Null when there was none."`
}

type latency struct {
	_    struct{} `nullable:"true"`
	Mean int64    `json:"mean"`
	P50  int64    `json:"p50" doc:"Estimated from a histogram."`
	P95  int64    `json:"p95" doc:"Estimated from a histogram."`
	Max  int64    `json:"max"`
}

func bucketOf(b *service.Bucket) bucket {
	out := bucket{Start: stamp(b.Start), Counts: countsOf(&b.Counts), FailedAttempts: b.FailedAttempts()}
	if l := &b.Latency; b.Attempts > 0 {
		out.LatencyMs = &latency{Mean: l.Mean(), P50: l.Percentile(50), P95: l.Percentile(95), Max: l.Max}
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

func trafficOf(interval string, s *service.Stats) Traffic {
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
	stats, err := c.EndpointStats(c.ctx, service.ByID(c.id), service.Period{Since: q.Since.Time, Until: q.Until.Time}, intervals[interval])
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
	FailingEndpoints []Endpoint     `json:"failingEndpoints" nullable:"false" doc:"Up to 10, those with the most failures in a row first."`
}

type endpointCounts struct {
	Total    int `json:"total" doc:"Each endpoint is also in exactly one of the other counts."`
	Disabled int `json:"disabled"`
	Paused   int `json:"paused"`
	NotReady int `json:"notReady"`
	Failing  int `json:"failing" doc:"Those still sent to, whose latest attempt has failed."`
	Healthy  int `json:"healthy"`
}

func getOverview(c *call, q *overviewQuery, _ *none) (one[overview], error) {
	interval := cmp.Or(q.Interval, "hour")
	o, err := c.Overview(c.ctx, q.Tenant, service.Period{Since: q.Since.Time, Until: q.Until.Time}, intervals[interval])
	out := overview{Traffic: trafficOf(interval, &o.Stats), Endpoints: endpointCounts(o.Endpoints), FailingEndpoints: make([]Endpoint, len(o.Failing))}
	for i := range o.Failing {
		out.FailingEndpoints[i] = endpointOf(&o.Failing[i])
	}
	return one[overview]{out}, err
}
