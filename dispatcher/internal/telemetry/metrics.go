// Package telemetry is the dispatcher's metrics and traces. No label holds a URL, a tenant or an
// event's name, and the number of series has a bound that does not depend on the number of endpoints.
package telemetry

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/version"
)

// Telemetry is safe for concurrent use.
type Telemetry struct {
	registry *prometheus.Registry
	// provider and tracer are nil while tracing is off.
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer

	events, attempts, commits                         map[string]prometheus.Counter
	transforms, sourceMessages                        map[string]prometheus.Counter
	batchEvents                                       prometheus.Histogram
	validations, typeTags                             map[string]prometheus.Counter
	publishSeconds, attemptSeconds, firstAttemptDelay prometheus.Histogram
	commitSeconds                                     prometheus.Histogram

	shares *shares
}

// attemptOutcomes maps webhook.Cause to a label's value.
var attemptOutcomes = map[string]string{
	"DNS": "dns", "TLS": "tls", "slow handler": "timeout", "connection": "connection", "egress guard": "egress", "OAuth2": "oauth2",
	"broker login": "broker", "not found": "broker", "broker": "broker",
}

// New reads the OTEL_* variables, and starts tracing if they ask for it. It logs to ctx's logger until ctx ends.
func New(ctx context.Context) (*Telemetry, error) {
	t := &Telemetry{registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(t.registry)
	// Every series exists from the start, so that a rate sees its first increase.
	byOutcome := func(name, help string, outcomes ...string) map[string]prometheus.Counter {
		vector := metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
		counters := map[string]prometheus.Counter{}
		for _, outcome := range outcomes {
			counters[outcome] = vector.WithLabelValues(outcome)
		}
		return counters
	}
	seconds := func(name, help string) prometheus.Histogram {
		return metrics.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 20, 60, 300},
		})
	}
	t.events = byOutcome("entrega_events_total", "Events offered for publishing.", "accepted", "repeated", "rejected", "unavailable")
	t.attempts = byOutcome("entrega_attempts_total", "Attempts made.",
		"succeeded", "http_3xx", "http_4xx", "http_5xx", "timeout", "dns", "tls", "connection", "egress", "oauth2", "broker")
	t.commits = byOutcome("entrega_store_commits_total", "Transactions of the store's writer.", "committed", "failed")
	t.validations = byOutcome("entrega_payload_validations_total", "Payloads checked against the schema of their type.",
		string(PayloadValid), string(PayloadWarned), string(PayloadRefused))
	t.typeTags = byOutcome("entrega_event_type_tags_total", "Tags that event types were to add.", string(TagAdded), string(TagFailed), string(TagDropped))
	t.transforms = byOutcome("entrega_transforms_total", "Transforms applied to events.", "succeeded", "failed")
	t.sourceMessages = byOutcome("entrega_source_messages_total", "Messages that sources have read and committed.", "accepted", "repeated", "rejected")
	t.batchEvents = metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "entrega_batch_events", Help: "Events in each attempt to send a batch.", Buckets: []float64{1, 3, 10, 30, 100, 300, 1000},
	})
	t.publishSeconds = seconds("entrega_publish_duration_seconds", "Time from a publish request to its commit.")
	t.attemptSeconds = seconds("entrega_attempt_duration_seconds", "Time that an attempt took.")
	t.firstAttemptDelay = seconds("entrega_first_attempt_delay_seconds", "Time from a delivery's creation to the start of its first attempt.")
	t.commitSeconds = seconds("entrega_store_commit_duration_seconds", "Time that a transaction of the store's writer took.")
	t.shares = newShares(ctx, metrics)
	metrics.NewGauge(prometheus.GaugeOpts{
		Name: "entrega_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	if err := t.startTracing(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// Handler serves the metrics.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{})
}

// Published counts the events of one request.
func (t *Telemetry) Published(events int, receipts []webhook.Receipt, took time.Duration, err error) {
	switch kind := webhook.KindOf(err); {
	case err == nil:
		t.publishSeconds.Observe(took.Seconds())
	case kind == webhook.Unavailable || kind == webhook.Internal:
		t.events["unavailable"].Add(float64(events))
	default:
		t.events["rejected"].Add(float64(events))
	}
	for i := range receipts {
		if receipts[i].Repeated {
			t.events["repeated"].Inc()
		} else {
			t.events["accepted"].Inc()
		}
	}
}

// Committed counts a transaction of the store's writer.
func (t *Telemetry) Committed(_ int, took time.Duration, err error) {
	t.commitSeconds.Observe(took.Seconds())
	if err != nil {
		t.commits["failed"].Inc()
	} else {
		t.commits["committed"].Inc()
	}
}

// Transformed counts a transform that was applied to an event.
func (t *Telemetry) Transformed(err error) {
	if err != nil {
		t.transforms["failed"].Inc()
	} else {
		t.transforms["succeeded"].Inc()
	}
}

// Send makes one attempt.
type Send = func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt

// Attempts wraps send to count and trace each attempt.
func (t *Telemetry) Attempts(send Send) Send {
	if t.tracer != nil {
		send = t.traceAttempts(send)
	}
	return func(ctx context.Context, ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
		a := send(ctx, ep, job)
		if ctx.Err() != nil {
			return a
		}
		t.attempts[outcome(a)].Inc()
		t.attemptSeconds.Observe(a.Duration.Seconds())
		if job.Members > 0 {
			t.batchEvents.Observe(float64(job.Members))
		}
		if a.Number == 1 {
			t.firstAttemptDelay.Observe(max(a.StartedAt.Sub(job.CreatedAt), 0).Seconds())
		}
		return a
	}
}

func outcome(a webhook.Attempt) string {
	switch {
	case a.Succeeded():
		return "succeeded"
	case a.TimedOut && webhook.Cause(a.Error, 0) == "broker":
		return "timeout"
	case a.Error != "":
		if known, ok := attemptOutcomes[webhook.Cause(a.Error, 0)]; ok {
			return known
		}
		return "connection"
	case a.ResponseStatus < http.StatusBadRequest:
		return "http_3xx"
	case a.ResponseStatus < http.StatusInternalServerError:
		return "http_4xx"
	default:
		return "http_5xx"
	}
}
