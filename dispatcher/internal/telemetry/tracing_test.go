package telemetry

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = DescribeTable("A publisher's tracestate reaches the attempt", func(ctx context.Context, given, want string) {
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	t := &Telemetry{tracer: sdktrace.NewTracerProvider().Tracer("test")}
	stored, end := t.StartPublish(ctx, "shop", []webhook.Publication{{Trace: strings.TrimSpace(parent + " " + given)}})
	end(nil, nil)
	headers := propagation.MapCarrier{}
	t.traceAttempts(func(ctx context.Context, _ *webhook.Endpoint, _ webhook.Job) webhook.Attempt {
		propagation.TraceContext{}.Inject(ctx, headers)
		return webhook.Attempt{}
	})(ctx, &webhook.Endpoint{}, webhook.Job{Trace: stored})
	Expect(headers["traceparent"]).To(HavePrefix(parent[:36]))
	Expect(headers["tracestate"]).To(Equal(want))
},
	Entry("whole", "a=1, b=two words", "a=1,b=two words"),
	Entry("if there is one", "", ""),
	Entry("unless it is malformed", "not a list", ""),
	Entry("up to 512 characters", "a="+strings.Repeat("x", 256)+",b="+strings.Repeat("y", 256), "a="+strings.Repeat("x", 256)),
)
