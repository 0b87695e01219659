package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Tenants is the metrics of tenants, their tokens and erasures.
type Tenants struct {
	tokens, signIns verdicts
	oldestErasure   prometheus.Gauge
}

// verdicts counts how the checks of one kind of credential have ended.
type verdicts struct{ accepted, refused, unavailable prometheus.Counter }

func newVerdicts(name, help string, metrics promauto.Factory) verdicts {
	checks := metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
	return verdicts{checks.WithLabelValues("accepted"), checks.WithLabelValues("refused"), checks.WithLabelValues("unavailable")}
}

func (v verdicts) count(err error) {
	switch kind := webhook.KindOf(err); {
	case err == nil:
		v.accepted.Inc()
	case kind == webhook.Unauthorized || kind == webhook.Invalid:
		v.refused.Inc()
	default:
		v.unavailable.Inc()
	}
}

// NewTenants registers them, and may be called once. suspended counts the suspended tenants.
func (t *Telemetry) NewTenants(suspended func() int) *Tenants {
	metrics := promauto.With(t.registry)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "entrega_tenants_suspended", Help: "Tenants that are suspended, offboarded ones included."},
		func() float64 { return float64(suspended()) })
	return &Tenants{
		tokens:  newVerdicts("entrega_token_requests_total", "Requests that came with a tenant's or a console token.", metrics),
		signIns: newVerdicts("entrega_sign_ins_total", "Sign-ins that came back from the OpenID provider.", metrics),
		oldestErasure: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "entrega_erasure_oldest_seconds", Help: "Age of the oldest erasure or offboarding that has not finished, or 0.",
		}),
	}
}

// TokenChecked counts a request with a token.
func (t *Tenants) TokenChecked(err error) { t.tokens.count(err) }

// SignInChecked counts a sign-in that has come back from the OpenID provider.
func (t *Tenants) SignInChecked(err error) { t.signIns.count(err) }

// OldestErasure sets the age of the oldest unfinished erasure, which is zero if there is none.
func (t *Tenants) OldestErasure(age time.Duration) { t.oldestErasure.Set(age.Seconds()) }
