package endpoint

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Policy holds the rules of an endpoint's deliveries, with every default applied.
type Policy struct {
	Timeout time.Duration
	// Intervals are the gaps between attempts, so there are 1+len(Intervals) attempts. Policies may share the slice.
	Intervals     []time.Duration
	JitterPercent int
	// AfterFailures is the auto-disable threshold, and WarnAfter is 60% of it, rounded up. Zero means never.
	AfterFailures  int
	WarnAfter      int
	MinDuration    time.Duration
	MaxConcurrency int
	// RatePerSecond is zero when there is no limit.
	RatePerSecond int
	Batch         BatchLimits

	HonorRetryAfter, OnGone, SlowDown, Ordered bool
}

// BatchLimits say when a batch goes. MaxEvents is 0 for an endpoint that gets one event a request.
type BatchLimits struct {
	MaxEvents, MaxBytes int
	MaxWait             time.Duration
}

var builtInIntervals = []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour}

// Policy lays spec over the installation's defaults, and those over the built-in ones, field by field.
func (d Defaults) Policy(spec *entregav1.WebhookEndpointSpec) Policy {
	p := Policy{
		Timeout:        20 * time.Second,
		Intervals:      builtInIntervals,
		AfterFailures:  50,
		MaxConcurrency: 32,
		SlowDown:       true,
	}
	p.apply((*entregav1.WebhookEndpointSpec)(&d))
	p.apply(spec)
	p.WarnAfter = (p.AfterFailures*3 + 4) / 5
	return p
}

func (p *Policy) apply(layer *entregav1.WebhookEndpointSpec) {
	p.Ordered = layer.Ordered
	if batch := layer.Batch; batch != nil {
		p.Batch = BatchLimits{
			MaxEvents: int(ptr.Deref(batch.MaxEvents, 100)), MaxBytes: int(ptr.Deref(batch.MaxBytes, 1<<20)),
			MaxWait: ptr.Deref(batch.MaxWait, metav1.Duration{Duration: time.Second}).Duration,
		}
	}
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
	if auto.SlowDown != nil {
		p.SlowDown = *auto.SlowDown
	}
}
