package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	maxBatchEvents = 500
	maxDeliveries  = 100_000
	maxNameChars   = 200
	maxKeyChars    = 255

	// deliveryBytes is a delivery's target and its id in a receipt. requestBytes covers the first freeDeliveries.
	deliveryBytes  = 96
	freeDeliveries = 32
)

// Publish commits one event, whose payload must be JSON, and its deliveries. Its Trace may hold the
// caller's trace context.
func (r *Request) Publish(ctx context.Context, event webhook.Publication) (webhook.Receipt, error) {
	if err := r.require(auth.Publish); err != nil {
		return webhook.Receipt{}, err
	}
	receipts, err := r.publish(ctx, []webhook.Publication{event}, func(int, *webhook.Error) bool { return false })
	if err != nil {
		return webhook.Receipt{}, err
	}
	return receipts[0], nil
}

// PublishBatch is Publish for several events, all or none.
func (r *Request) PublishBatch(ctx context.Context, events []webhook.Publication) ([]webhook.Receipt, error) {
	if err := r.require(auth.Publish); err != nil {
		return nil, err
	}
	if len(events) == 0 || len(events) > maxBatchEvents {
		return nil, webhook.Errorf(webhook.Invalid, "events: must hold 1 to %d events, not %d", maxBatchEvents, len(events))
	}
	if err := r.checkRate(len(events), 1); err != nil {
		return nil, err
	}
	if err := r.hold(ctx, &r.kept, forDeliveries, len(events)*rowBytes); err != nil {
		return nil, err
	}
	return r.publish(ctx, events, func(i int, refusal *webhook.Error) bool {
		refusal.Message = fmt.Sprintf("events[%d].%s", i, refusal.Message)
		return false
	})
}

// publish tells refused of an event that cannot be published. That fails them all, unless refused has put an
// operational event in its place.
func (r *Request) publish(ctx context.Context, events []webhook.Publication, refused func(i int, refusal *webhook.Error) (replaced bool)) (receipts []webhook.Receipt, err error) {
	s, namespace, began := r.s, r.caller.Scope.Namespace, time.Now()
	trace, end := s.telemetry.StartPublish(ctx, namespace, events)
	defer func() {
		end(receipts, err)
		s.telemetry.Published(len(events), receipts, time.Since(began), err)
	}()
	router, deliveries, covered := s.registry.Router(namespace), 0, freeDeliveries
	var yielder fair.Yielder
	warnings, warningBytes := make([][]string, len(events)), 0
	for i := range events {
		p := &events[i]
		refusal := cmp.Or(p.Unreadable, s.check(p))
		if refusal == nil {
			refusal = s.newTenantRefusal(ctx, webhook.Scope{Namespace: namespace, Tenant: p.Tenant})
		}
		if refusal == nil {
			warnings[i], refusal = s.prepare(ctx, &router, namespace, p, &yielder)
		}
		if refusal != nil {
			if !refused(i, refusal) {
				return nil, refusal
			}
			p.Targets = router.Targets(p.Tenant, p.Field, p.Payload)
		}
		p.Trace = trace
		for _, warning := range warnings[i] {
			warningBytes += len(warning)
		}
		yielder.Did(len(p.Targets))
		if deliveries += len(p.Targets); deliveries > maxDeliveries {
			return nil, webhook.Errorf(webhook.Invalid, "one request may make %d deliveries at most; publish fewer events at a time", maxDeliveries)
		}
		if deliveries > covered {
			// One charge for the whole rest, so that half-matched batches never wait for each other.
			covered = min(deliveries+s.subscriptions(namespace, events[i+1:]), maxDeliveries)
			if err := r.hold(ctx, &r.work, forDeliveries, covered*deliveryBytes); err != nil {
				return nil, err
			}
		}
	}
	r.release(&r.work, deliveries*deliveryBytes)
	if warningBytes > 0 {
		if err := r.Keep(ctx, warningBytes); err != nil {
			return nil, err
		}
	}
	receipts, err = s.store.Publish(ctx, namespace, events)
	for i := range receipts {
		receipts[i].Warnings = warnings[i]
	}
	return receipts, err
}

// subscriptions is how many deliveries the events make if no filter rejects any.
func (s *Service) subscriptions(namespace string, events []webhook.Publication) (total int) {
	each := 0
	for i := range events {
		if p := &events[i]; i == 0 || p.Field != events[i-1].Field || p.Tenant != events[i-1].Tenant {
			each = len(s.registry.Subscribers(namespace, p.Tenant, p.Field))
		}
		total += each
	}
	return total
}

// Check returns the error that Publish would have for the caller and the event's own content.
func (r *Request) Check(ctx context.Context, event webhook.Publication) error {
	if err := r.require(auth.Publish); err != nil {
		return err
	}
	if refusal := r.s.check(&event); refusal != nil {
		return refusal
	}
	if err := r.s.checkNewTenant(ctx, webhook.Scope{Namespace: r.caller.Scope.Namespace, Tenant: event.Tenant}); err != nil {
		return err
	}
	return r.s.checkSchema(ctx, r.caller.Scope.Namespace, &event)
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
	if fault := tagsFault(p.Tags); fault != "" {
		return invalid(fault)
	}
	switch {
	case p.Field == "":
		return invalid("field: is required; it is the event's name, such as order.created")
	case webhook.IsOperational(p.Field):
		return invalid(`field: names that begin with "entrega." are reserved for operational events`)
	case len(p.Payload) == 0:
		return invalid("payload: is required; it may be any JSON value")
	case len(p.Payload) > s.maxPayloadBytes:
		return &webhook.Error{Kind: webhook.TooLarge, Message: fmt.Sprintf(
			"payload: %d bytes is over the limit of %d (--max-payload-bytes)", len(p.Payload), s.maxPayloadBytes)}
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
