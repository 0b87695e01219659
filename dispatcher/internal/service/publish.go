package service

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	maxBatchEvents = 500
	maxDeliveries  = 100_000
	maxNameChars   = 200
	maxKeyChars    = 255
)

// Publish commits one event, whose payload must be JSON, and its deliveries. Its Trace may hold the
// caller's traceparent.
func (s *Service) Publish(ctx context.Context, namespace string, event webhook.Publication) (webhook.Receipt, error) {
	receipts, err := s.publish(ctx, namespace, []webhook.Publication{event}, func(int) string { return "" })
	if err != nil {
		return webhook.Receipt{}, err
	}
	return receipts[0], nil
}

// PublishBatch is Publish for several events, all or none.
func (s *Service) PublishBatch(ctx context.Context, namespace string, events []webhook.Publication) ([]webhook.Receipt, error) {
	if len(events) == 0 || len(events) > maxBatchEvents {
		return nil, webhook.Errorf(webhook.Invalid, "events: must hold 1 to %d events, not %d", maxBatchEvents, len(events))
	}
	return s.publish(ctx, namespace, events, func(i int) string { return fmt.Sprintf("events[%d].", i) })
}

func (s *Service) publish(ctx context.Context, namespace string, events []webhook.Publication, path func(int) string) (receipts []webhook.Receipt, err error) {
	began := time.Now()
	trace, end := s.Telemetry.StartPublish(ctx, namespace, events)
	defer func() {
		end(receipts, err)
		s.Telemetry.Published(len(events), receipts, time.Since(began), err)
	}()
	deliveries := 0
	for i := range events {
		p := &events[i]
		if refusal := s.check(p); refusal != nil {
			refusal.Message = path(i) + refusal.Message
			return nil, refusal
		}
		p.Trace = trace
		p.Targets = s.Registry.Targets(namespace, p.Tenant, p.Field, p.Payload)
		if deliveries += len(p.Targets); deliveries > maxDeliveries {
			return nil, webhook.Errorf(webhook.Invalid, "one request may make %d deliveries at most; publish fewer events at a time", maxDeliveries)
		}
	}
	return s.Store.Publish(ctx, namespace, events)
}

// Check returns the error that Publish would have for the event's own content.
func (s *Service) Check(event webhook.Publication) error {
	if refusal := s.check(&event); refusal != nil {
		return refusal
	}
	return nil
}

func (s *Service) check(p *webhook.Publication) *webhook.Error {
	invalid := func(message string) *webhook.Error { return &webhook.Error{Kind: webhook.Invalid, Message: message} }
	for _, text := range [...]struct {
		name, value string
		limit       int
	}{{"field", p.Field, maxNameChars}, {"tenant", p.Tenant, maxNameChars}, {"idempotencyKey", p.IdempotencyKey, maxKeyChars}} {
		if fault := textFault(text.value, text.limit); fault != "" {
			return invalid(text.name + ": " + fault)
		}
	}
	switch {
	case p.Field == "":
		return invalid("field: is required; it is the event's name, such as order.created")
	case webhook.IsOperational(p.Field):
		return invalid(`field: names that begin with "entrega." are reserved for operational events`)
	case len(p.Payload) == 0:
		return invalid("payload: is required; it may be any JSON value")
	case len(p.Payload) > s.MaxPayloadBytes:
		return &webhook.Error{Kind: webhook.TooLarge, Message: fmt.Sprintf(
			"payload: %d bytes is over the limit of %d (--max-payload-bytes)", len(p.Payload), s.MaxPayloadBytes)}
	}
	return nil
}

// textFault says why a name is unfit for a header or an exact match. White space around a name is
// refused, not trimmed, because the name would silently match nothing.
func textFault(text string, limit int) string {
	switch {
	case !utf8.ValidString(text):
		return "is not UTF-8"
	case utf8.RuneCountInString(text) > limit:
		return fmt.Sprintf("is longer than %d characters", limit)
	case strings.ContainsFunc(text, unicode.IsControl):
		return "must not contain line breaks or other control characters"
	case strings.TrimSpace(text) != text:
		return "must not begin or end with white space"
	}
	return ""
}
