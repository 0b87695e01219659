package sender

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/trace"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// shapes remembers the shape of each endpoint's latest snapshot, so that an attempt need not work it out.
type shapes struct {
	headerPrefix, userAgent string
	// ofNamespace is Options.OfNamespace.
	ofNamespace func(namespace string) (string, http.Header)

	mu sync.RWMutex
	// known becomes older when it is full, so the shapes of endpoints that have gone quiet are dropped.
	known, older map[string]knownShape
}

type knownShape struct {
	endpoint *webhook.Endpoint
	shape    *webhook.Shape
}

func (s *shapes) of(ep *webhook.Endpoint) *webhook.Shape {
	s.mu.RLock()
	known, recent := s.known[ep.ID]
	if !recent {
		known = s.older[ep.ID]
	}
	s.mu.RUnlock()
	switch {
	case known.endpoint != ep:
		known = knownShape{ep, s.newShape(ep)}
	case recent:
		return known.shape
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !recent && len(s.known) >= sweepEvery {
		s.known, s.older = map[string]knownShape{}, s.known
	}
	s.known[ep.ID] = known
	return known.shape
}

func (s *shapes) forget(endpointID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.known, endpointID)
	delete(s.older, endpointID)
}

func (s *shapes) newShape(ep *webhook.Endpoint) *webhook.Shape {
	c := &ep.Credentials
	shape := &webhook.Shape{
		HeaderPrefix: s.headerPrefix, UserAgent: s.userAgent, Credentials: slices.Sorted(maps.Keys(c.Headers)), Ed25519: c.Ed25519,
		SecretMark: secretMark(ep.ID, c.Secret), PreviousMark: secretMark(ep.ID, c.Previous), PreviousUntil: c.PreviousUntil.UTC(),
	}
	if s.ofNamespace != nil {
		prefix, headers := s.ofNamespace(ep.Namespace)
		setNamespace(shape, prefix, headers)
	}
	if c.OAuth2 != nil {
		shape.Credentials = append(shape.Credentials, "Authorization")
	}
	if c.Signatures != nil {
		shape.Signatures = c.Signatures.Specs
	}
	if ep.Transform != nil {
		shape.Transform, shape.TransformCredentials = withoutCredentials(ep.Transform.Spec())
	}
	text, _ := json.Marshal(shape) // It holds only text, and a time that was parsed from RFC 3339.
	digest := sha256.Sum256(text)
	shape.Digest = string(digest[:16])
	return shape
}

// secretMark is empty for no secret. It has 24 bits, so a large dictionary always has many words that fit it.
func secretMark(endpointID, secret string) string {
	if secret == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(endpointID + "\x00" + secret))
	return hex.EncodeToString(sum[:3])
}

// withoutCredentials takes out of a transform the headers that are named like credentials, since their expressions
// may spell one out. It returns their canonical names.
func withoutCredentials(spec *entregav1.Transform) (_ *entregav1.Transform, names []string) {
	for name := range spec.Headers {
		if redact.NamesCredential(name) {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	if names == nil {
		return spec, nil
	}
	slices.Sort(names)
	rest := spec.DeepCopy()
	maps.DeleteFunc(rest.Headers, func(name, _ string) bool { return redact.NamesCredential(name) })
	return rest, names
}

// describeRequest notes what Rebuild will need beside the delivery.
func describeRequest(ctx context.Context, shape *webhook.Shape, job *webhook.Job) webhook.Sent {
	sent := webhook.Sent{Shape: shape}
	if shape.Transform != nil || job.Members > 0 {
		sent.BodySum = webhook.BodySum(job.Payload)
	}
	for i, name := range shape.TransformCredentials {
		if job.Header[name] == nil {
			sent.UnsetCredentials |= 1 << i
		}
	}
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		traceID, spanID := span.TraceID(), span.SpanID()
		sent.Span = string(slices.Concat(traceID[:], spanID[:], []byte{byte(span.TraceFlags())}))
	}
	return sent
}

// spanOf is the inverse of what describeRequest does to a span. An attempt has the tracestate of its job.
func spanOf(sent *webhook.Sent, job *webhook.Job) trace.SpanContext {
	var span trace.SpanContextConfig
	if len(sent.Span) != len(span.TraceID)+len(span.SpanID)+1 {
		return trace.SpanContext{}
	}
	rest := sent.Span[copy(span.TraceID[:], sent.Span):]
	span.TraceFlags = trace.TraceFlags(rest[copy(span.SpanID[:], rest)])
	_, state, _ := strings.Cut(job.Trace, " ")
	span.TraceState, _ = trace.ParseTraceState(state) // One that cannot be parsed was not sent either.
	return trace.NewSpanContext(span)
}
