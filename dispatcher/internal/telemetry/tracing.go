package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/version"
)

const (
	traceparent = "traceparent"
	tracestate  = "tracestate"
	// maxTracestate is as much as W3C asks to be passed on. It is stored with every event.
	maxTracestate = 512
)

// otlpSetting prefers the variable that is for traces alone, as the specification does.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// newExporter returns nil unless the environment names a collector or asks for OTLP.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	kind := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && otlpSetting("ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", kind)
	}
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
}

func (t *Telemetry) startTracing(ctx context.Context) error {
	exporter, err := newExporter(ctx)
	if err != nil || exporter == nil {
		return err
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "entrega"), attribute.String("service.version", version.String())),
		resource.WithFromEnv())
	if err != nil {
		return fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t.provider = sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	t.tracer = t.provider.Tracer("github.com/entrega-dev/entrega")
	return nil
}

// Close sends the spans that are still in memory.
func (t *Telemetry) Close(ctx context.Context) error {
	if t.provider == nil {
		return nil
	}
	return t.provider.Shutdown(ctx)
}

// withStoredTrace continues a stored trace: the traceparent, then a space and the tracestate if there is one.
func withStoredTrace(ctx context.Context, stored string) context.Context {
	parent, state, _ := strings.Cut(stored, " ")
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparent: parent, tracestate: state})
}

// storedTrace drops whole entries from the end of a tracestate that is too long.
func storedTrace(ctx context.Context) string {
	own := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, own)
	state := own[tracestate]
	if len(state) > maxTracestate {
		state = state[:max(strings.LastIndexByte(state[:maxTracestate+1], ','), 0)]
	}
	return strings.TrimSpace(own[traceparent] + " " + state)
}

// StartPublish starts the span of one request, under the trace of its first event. It returns the
// trace to store with the events, which is empty while tracing is off.
func (t *Telemetry) StartPublish(ctx context.Context, namespace string, events []webhook.Publication) (string, func([]webhook.Receipt, error)) {
	if t.tracer == nil {
		return "", func([]webhook.Receipt, error) {}
	}
	ctx, span := t.tracer.Start(withStoredTrace(ctx, events[0].Trace), "publish", trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("entrega.namespace", namespace), attribute.Int("entrega.events", len(events))))
	return storedTrace(ctx), func(receipts []webhook.Receipt, err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		} else if len(receipts) == 1 {
			span.SetAttributes(attribute.String("entrega.event.id", receipts[0].EventID), attribute.String("entrega.field", events[0].Field))
		}
		span.End()
	}
}

func (t *Telemetry) traceAttempts(send Send) Send {
	return func(ctx context.Context, ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
		ctx, span := t.tracer.Start(withStoredTrace(ctx, job.Trace), "attempt", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
			attribute.String("entrega.namespace", ep.Namespace), attribute.String("entrega.endpoint", ep.Name),
			attribute.String("entrega.event.id", job.EventID), attribute.String("entrega.delivery.id", job.DeliveryID),
			attribute.String("entrega.field", job.Field), attribute.Int("entrega.attempt", job.Attempt)))
		defer span.End()
		a := send(ctx, ep, job)
		if a.ResponseStatus != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", a.ResponseStatus))
		}
		if !a.Succeeded() {
			span.SetStatus(codes.Error, cmp.Or(a.Error, webhook.Cause("", a.ResponseStatus)))
		}
		return a
	}
}
