package endpoint

import (
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Policy holds the numbers that govern an endpoint's deliveries, with every default applied.
type Policy struct {
	Timeout time.Duration
	// Intervals are the gaps between attempts, so there are 1+len(Intervals) attempts.
	Intervals       []time.Duration
	JitterPercent   int
	HonorRetryAfter bool
	// AfterFailures is the auto-disable threshold, and WarnAfter is 60% of it, rounded up. Zero means never.
	AfterFailures  int
	WarnAfter      int
	MinDuration    time.Duration
	OnGone         bool
	MaxConcurrency int
	// RatePerSecond is zero when there is no limit.
	RatePerSecond int
}

// Policy lays spec over the installation's defaults, and those over the built-in ones, field by field.
func (d Defaults) Policy(spec *entregav1.WebhookEndpointSpec) Policy {
	p := Policy{
		Timeout:        20 * time.Second,
		Intervals:      []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour},
		AfterFailures:  50,
		MaxConcurrency: 32,
	}
	p.apply(d)
	p.apply(Defaults{
		Timeout:        spec.Timeout,
		Retry:          spec.Retry,
		AutoDisable:    spec.AutoDisable,
		MaxConcurrency: spec.MaxConcurrency,
		RateLimit:      spec.RateLimit,
	})
	p.WarnAfter = (p.AfterFailures*3 + 4) / 5
	return p
}

func (p *Policy) apply(layer Defaults) {
	if layer.Timeout != nil {
		p.Timeout = layer.Timeout.Duration
	}
	if layer.Retry != nil {
		p.applyRetry(layer.Retry)
	}
	if layer.AutoDisable != nil {
		p.applyAutoDisable(layer.AutoDisable)
	}
	if layer.MaxConcurrency != nil {
		p.MaxConcurrency = int(*layer.MaxConcurrency)
	}
	if layer.RateLimit != nil {
		p.RatePerSecond = int(layer.RateLimit.PerSecond)
	}
}

func (p *Policy) applyRetry(retry *entregav1.Retry) {
	if retry.Intervals != nil {
		p.Intervals = make([]time.Duration, len(retry.Intervals))
		for i, interval := range retry.Intervals {
			p.Intervals[i] = interval.Duration
		}
	}
	if retry.JitterPercent != nil {
		p.JitterPercent = int(*retry.JitterPercent)
	}
	if retry.HonorRetryAfter != nil {
		p.HonorRetryAfter = *retry.HonorRetryAfter
	}
}

func (p *Policy) applyAutoDisable(auto *entregav1.AutoDisable) {
	if auto.AfterFailures != nil {
		p.AfterFailures = int(*auto.AfterFailures)
	}
	if auto.MinDuration != nil {
		p.MinDuration = auto.MinDuration.Duration
	}
	if auto.OnGone != nil {
		p.OnGone = *auto.OnGone
	}
}
