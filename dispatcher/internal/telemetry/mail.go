package telemetry

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/utils/clock"
)

// Mail is the metrics of mail to tenants' contacts.
type Mail struct {
	sent, refused, failed prometheus.Counter
	tenants               prometheus.Gauge
	// since is in Unix seconds, or 0. The age is worked out at each scrape, so it grows while a mail server hangs.
	since atomic.Int64
}

// NewMail registers them, and may be called once.
func (t *Telemetry) NewMail(clk clock.PassiveClock) *Mail {
	metrics := promauto.With(t.registry)
	outcomes := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "entrega_mails_total", Help: "Contacts whose mail the server has accepted or refused for good, and tries that failed and will be repeated.",
	}, []string{"outcome"})
	m := &Mail{
		sent: outcomes.WithLabelValues("sent"), refused: outcomes.WithLabelValues("refused"), failed: outcomes.WithLabelValues("failed"),
		tenants: metrics.NewGauge(prometheus.GaugeOpts{Name: "entrega_mail_waiting_tenants", Help: "Tenants with news that a contact has yet to be mailed."}),
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "entrega_mail_oldest_seconds", Help: "Age of the oldest news that has yet to be mailed, or 0."},
		func() float64 {
			since := m.since.Load()
			if since == 0 {
				return 0
			}
			return float64(max(clk.Now().Unix()-since, 0))
		})
	return m
}

// Sent counts contacts whose mail the server has accepted.
func (m *Mail) Sent(contacts int) { m.sent.Add(float64(contacts)) }

// Refused counts a contact that misses a mail.
func (m *Mail) Refused() { m.refused.Inc() }

// Failed counts a try that will be repeated.
func (m *Mail) Failed() { m.failed.Inc() }

// Waiting sets how many tenants have news, and since when, which is the zero time if none has.
func (m *Mail) Waiting(tenants int, since time.Time) {
	m.tenants.Set(float64(tenants))
	m.since.Store(max(since.Unix(), 0))
}
