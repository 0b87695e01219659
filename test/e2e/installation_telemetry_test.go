package e2e_test

import (
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

var _ = Describe("Telemetry", Label("installation"), onSQLitePrograms, func() {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	const traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"

	It("counts what happens, and has every metric that the alerts and the dashboard use", func() {
		restartWith(nil, sourcesOnLoopback, "--smtp-url=smtp://127.0.0.1:1", "--mail-from=webhooks@shop.example")
		crm := newReceiver(503)
		shop.endpoint("crm", crm.URL, noRetries, "events: [e]", "autoDisable: {afterFailures: 1}")
		shop.endpoint("paused", crm.URL, "events: [held]", "paused: true")
		shop.finished(shop.post(`{"field":"e","payload":1}`, "Traceparent", traceparent).DeliveryIDs[0])
		Expect(crm.last().Header).NotTo(HaveKey("Traceparent"), "tracing is off by default")
		shop.publishMany("held", 3)
		shop.call("POST", "/events", `{"payload":1}`)
		shop.source("in", "nats://127.0.0.1:1/events")
		// Only a source that is being read has a backlog.
		queue := newQueue(brokerurl.NATS)
		shop.secret("login", "endpoint", queue.Credentials())
		shop.source("read", queue.URL(brokerurl.Source, ""), "credentialsSecretName: login")
		DeferCleanup(deleteSources)

		scrape := func() string { return request("GET", sys.Dispatchers[0].MetricsURL, "").Body }
		for _, series := range []string{
			`entrega_events_total{outcome="accepted"} 4`, `entrega_events_total{outcome="rejected"} 1`, `entrega_attempts_total{outcome="http_5xx"} 1`,
			`entrega_backlog_deliveries{endpoint_namespace="` + shop.Namespace + `"} 3`, `entrega_store_up 1`, `entrega_usage_lag_seconds 0`,
			`entrega_endpoint_unhealthy{endpoint="crm",endpoint_namespace="` + shop.Namespace + `",state="disabled"} 1`,
			`entrega_source_ready{source="in",source_namespace="` + shop.Namespace + `"} 0`,
			`entrega_source_backlog_messages{source="read",source_namespace="` + shop.Namespace + `"} 0`,
		} {
			Eventually(scrape).Should(ContainSubstring("\n" + series + "\n"))
		}
		for _, file := range []string{"alerts.yaml", "dashboard.json"} {
			text := string(must(os.ReadFile(filepath.Join("..", "..", "config", "monitoring", file))))
			names := regexp.MustCompile(`\b(entrega|process|go)_[a-z_]+`).FindAllString(text, -1)
			Expect(names).NotTo(BeEmpty())
			for _, name := range names {
				Expect(scrape()).To(MatchRegexp(`\n`+name+`[{ ]`), "%s uses %s", file, name)
			}
		}
	})

	It("sends one trace over OTLP, from the publisher through every attempt", func() {
		otlp, crm := newReceiver(http.StatusOK), newReceiver(500)
		restartWith([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.URL, "OTEL_BSP_SCHEDULE_DELAY=50"})
		shop.endpoint("crm", crm.URL+"/SECRET", "retry: {intervals: [10ms]}")
		shop.finished(shop.post(`{"field":"e","payload":1}`, "Traceparent", traceparent).DeliveryIDs[0])
		Expect(crm.last().Header.Get("Traceparent")).To(HavePrefix("00-" + traceID))

		spans := map[string][]*traces.Span{}
		Eventually(func() int {
			clear(spans)
			for _, body := range otlp.bodies() {
				Expect(body).NotTo(ContainSubstring("SECRET"))
				var export collector.ExportTraceServiceRequest
				Expect(proto.Unmarshal([]byte(body), &export)).To(Succeed())
				for _, span := range export.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
					if hex.EncodeToString(span.GetTraceId()) == traceID {
						spans[span.GetName()] = append(spans[span.GetName()], span)
					}
				}
			}
			return len(spans["publish"]) + len(spans["attempt"])
		}).Should(Equal(3))
		for _, attempt := range spans["attempt"] {
			Expect(attempt.GetParentSpanId()).To(Equal(spans["publish"][0].GetSpanId()))
			Expect(attempt.GetStatus().GetMessage()).To(Equal("HTTP 500"))
		}
	})
})
