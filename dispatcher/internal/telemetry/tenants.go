package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Tenants is the metrics of tenants, their tokens and erasures.
type Tenants struct {
	accepted, refused, unavailable prometheus.Counter
	oldestErasure                  prometheus.Gauge
}

// NewTenants registers them, and may be called once. suspended counts the suspended tenants.
func (t *Telemetry) NewTenants(suspended func() int) *Tenants {
	metrics := promauto.With(t.registry)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "entrega_tenants_suspended", Help: "Tenants that are suspended, offboarded ones included."},
		func() float64 { return float64(suspended()) })
	checks := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "entrega_token_requests_total", Help: "Requests that came with a tenant's or a console token.",
	}, []string{"outcome"})
	return &Tenants{
		accepted: checks.WithLabelValues("accepted"), refused: checks.WithLabelValues("refused"), unavailable: checks.WithLabelValues("unavailable"),
		oldestErasure: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "entrega_erasure_oldest_seconds", Help: "Age of the oldest erasure or offboarding that has not finished, or 0.",
		}),
	}
}

// TokenChecked counts a request with a token.
func (t *Tenants) TokenChecked(err error) {
	switch {
	case err == nil:
		t.accepted.Inc()
	case webhook.KindOf(err) == webhook.Unauthorized:
		t.refused.Inc()
	default:
		t.unavailable.Inc()
	}
}

// OldestErasure sets the age of the oldest unfinished erasure, which is zero if there is none.
func (t *Tenants) OldestErasure(age time.Duration) { t.oldestErasure.Set(age.Seconds()) }
