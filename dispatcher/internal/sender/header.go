package sender

import (
	"net/http"
	"strconv"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// headerNames are the canonical names of the headers that carry the configurable prefix.
type headerNames struct {
	delivery, timestamp, signature, previous, event, attempt string
}

func newHeaderNames(prefix string) headerNames {
	name := func(suffix string) string { return http.CanonicalHeaderKey(prefix + "-" + suffix) }
	return headerNames{
		name("Delivery"), name("Timestamp"), name("Signature-256"), name("Signature-256-Previous"), name("Event"), name("Attempt"),
	}
}

var jsonContent, anyContent = []string{"application/json"}, []string{"*/*"}

// header sets Entrega's own headers last, so that an endpoint's extra ones cannot replace them.
func (s *Sender) header(r *route, c *webhook.Credentials, job *webhook.Job, now time.Time) http.Header {
	h := make(http.Header, 14+len(c.Headers))
	h["User-Agent"], h["Accept"] = s.userAgent, anyContent
	// With no value this is not sent, but it tells net/http that the request may be sent again.
	h["X-Idempotency-Key"] = nil
	for name, values := range c.Headers {
		h[name] = values
	}

	timestamp := strconv.FormatInt(now.Unix(), 10)
	prefixed, standard := r.key.Sign(job, timestamp)
	delete(h, s.names.previous)
	if c.Previous != "" && (c.PreviousUntil.IsZero() || now.Before(c.PreviousUntil)) {
		oldPrefixed, oldStandard := r.previousKey.Sign(job, timestamp)
		h[s.names.previous], standard = []string{oldPrefixed}, standard+" "+oldStandard
	}
	// One allocation holds every value.
	values := []string{job.DeliveryID, timestamp, prefixed, job.Field, strconv.Itoa(job.Attempt), job.EventID, timestamp, standard}
	for i, name := range [...]string{
		s.names.delivery, s.names.timestamp, s.names.signature, s.names.event, s.names.attempt,
		"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature",
	} {
		h[name] = values[i : i+1 : i+1]
	}
	h["Content-Type"] = jsonContent
	return h
}
