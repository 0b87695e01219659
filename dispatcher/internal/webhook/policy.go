package webhook

import (
	"net/http"
	"slices"
	"time"
)

// Policy is an endpoint's delivery rules, with every default applied.
type Policy struct {
	Timeout         time.Duration
	Intervals       []time.Duration
	JitterPercent   int
	HonorRetryAfter bool
	// AfterFailures and WarnAfter are 0 when failures never disable the endpoint.
	AfterFailures  int
	WarnAfter      int
	MinDuration    time.Duration
	OnGone         bool
	MaxConcurrency int
	// RatePerSecond is 0 when there is no limit.
	RatePerSecond int
	Ordered       bool
	Batch         BatchLimits
}

// NextRetry returns when to try again after an attempt, or zero if it succeeded or was the last.
// spread, from -1 to 1, places the gap within the jitter.
func (p *Policy) NextRetry(a Attempt, spread float64) time.Time {
	if a.Succeeded() || a.Number > len(p.Intervals) {
		return time.Time{}
	}
	gap := p.Intervals[a.Number-1]
	gap += time.Duration(float64(gap) * spread * float64(p.JitterPercent) / 100)
	asksToWait := a.ResponseStatus == http.StatusTooManyRequests || a.ResponseStatus == http.StatusServiceUnavailable
	if p.HonorRetryAfter && asksToWait {
		gap = max(gap, min(a.RetryAfter, slices.Max(p.Intervals)))
	}
	return a.EndedAt().Add(gap)
}
