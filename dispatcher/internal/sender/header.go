package sender

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/entrega-dev/entrega/dispatcher/internal/signing"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/signature"
)

// headerNames are the canonical names of the headers that carry the configurable prefix. All are empty without one.
type headerNames struct {
	delivery, timestamp, signature, previous, event, attempt string
}

func newHeaderNames(prefix string) headerNames {
	if prefix == endpoint.NoHeaderPrefix {
		return headerNames{}
	}
	name := func(suffix string) string { return http.CanonicalHeaderKey(prefix + "-" + suffix) }
	return headerNames{
		name("Delivery"), name("Timestamp"), name("Signature-256"), name("Signature-256-Previous"), name("Event"), name("Attempt"),
	}
}

// composer builds headers as one namespace of one release does.
type composer struct {
	names     headerNames
	userAgent []string
	// defaults are the namespace's headers, or nil.
	defaults http.Header
}

func newComposer(prefix, userAgent string) composer {
	return composer{names: newHeaderNames(prefix), userAgent: []string{userAgent}}
}

// keys are an endpoint's secrets, either HMAC or Ed25519. The previous one is nil if there is none.
type keys struct {
	hmac, previousHMAC       *signing.Key
	private, previousPrivate *signing.PrivateKey
	// preferPrevious gives the headers that hold one signature to the previous secret, while there is one.
	preferPrevious bool
}

func newKeys(c *endpoint.Credentials) (k keys, err error) {
	if !c.Ed25519 {
		k.hmac = signing.NewKey(c.Secret)
		if c.Previous != "" {
			k.previousHMAC = signing.NewKey(c.Previous)
		}
		return k, nil
	}
	k.private, err = signing.NewPrivateKey(c.Secret)
	if err == nil && c.Previous != "" {
		k.previousPrivate, err = signing.NewPrivateKey(c.Previous)
	}
	if err != nil {
		return k, fmt.Errorf("the signing secret %w", err)
	}
	return k, nil
}

var jsonContent, anyContent = []string{"application/json"}, []string{"*/*"}

// header builds a request's headers. Later ones replace earlier ones: first the namespace's, then the transform's, then
// the endpoint's extra ones, and last Entrega's own.
func (c *composer) header(live keys, ep *webhook.Endpoint, job *webhook.Job, now time.Time, span trace.SpanContext) http.Header {
	credentials := &ep.Credentials
	h := make(http.Header, 14+len(credentials.Headers))
	h["User-Agent"], h["Accept"] = c.userAgent, anyContent
	maps.Copy(h, c.defaults)
	maps.Copy(h, job.Header)
	maps.Copy(h, credentials.Headers)
	if !credentials.PreviousUntil.IsZero() && !now.Before(credentials.PreviousUntil) {
		live.previousHMAC, live.previousPrivate, live.preferPrevious = nil, nil, false
	}
	if credentials.Signatures != nil {
		c.setLayouts(h, credentials.Signatures, signing.Message{Job: job, At: now}, &live)
	}

	timestamp := strconv.FormatInt(now.Unix(), 10)
	prefixed, previous, standard := live.sign(ep.ID, job, timestamp)
	// One allocation holds every value.
	values := []string{job.DeliveryID, timestamp, job.Field, strconv.Itoa(job.Attempt), job.EventID, timestamp, standard, prefixed, previous}
	for i, name := range [...]string{
		c.names.delivery, c.names.timestamp, c.names.event, c.names.attempt, "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature",
		c.names.signature, c.names.previous,
	} {
		if name == "" || values[i] == "" && (name == c.names.signature || name == c.names.previous) {
			delete(h, name)
		} else {
			h[name] = values[i : i+1 : i+1]
		}
	}
	h["Content-Type"] = jsonContent
	if job.ContentType != "" {
		h["Content-Type"] = []string{job.ContentType}
	}
	if span.IsValid() {
		propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), span), propagation.HeaderCarrier(h))
	}
	return h
}

// sign returns the values of Entrega's own signature headers. One that is not to be sent is empty.
func (k *keys) sign(endpointID string, job *webhook.Job, timestamp string) (prefixed, previous, standard string) {
	if k.private != nil {
		standard = k.private.Sign(endpointID, job, timestamp)
		if k.previousPrivate != nil {
			standard += " " + k.previousPrivate.Sign(endpointID, job, timestamp)
		}
		return "", "", standard
	}
	prefixed, standard = k.hmac.Sign(job, timestamp)
	if k.previousHMAC != nil {
		var old string
		previous, old = k.previousHMAC.Sign(job, timestamp)
		standard += " " + old
		if k.preferPrevious {
			prefixed = previous
		}
	}
	return prefixed, previous, standard
}

func (c *composer) setLayouts(h http.Header, set *signature.Set, m signing.Message, live *keys) {
	for i := range set.Layouts {
		l, first := &set.Layouts[i], live.hmac
		if live.preferPrevious && l.Separator == "" {
			first = live.previousHMAC
		}
		c.setAsWritten(h, l.Name, m.Sign(l, first, live.previousHMAC))
		for j := range l.Headers {
			c.setAsWritten(h, l.Headers[j].Name, m.Header(&l.Headers[j]))
		}
	}
}

// setAsWritten keeps a name's case, since some receivers look for it exactly. That does not hold for a name
// which is set or looked up later in its canonical form, and would then be sent twice.
func (c *composer) setAsWritten(h http.Header, name signature.Name, value string) {
	key, n := name.Written, &c.names
	if slices.Contains([]string{
		n.delivery, n.timestamp, n.signature, n.previous, n.event, n.attempt, "User-Agent", "Accept-Encoding", "Traceparent", "Tracestate",
	}, name.Canonical) {
		key = name.Canonical
	}
	delete(h, name.Canonical)
	h[key] = []string{value}
}
