// Package publishing accepts events: from callers, from sources, and Entrega's own. It also lists the event types
// and the sources.
package publishing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/internalfields"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/expr"
)

// Store is what publishing needs of the store.
type Store interface {
	Publish(ctx context.Context, namespace string, events []webhook.Publication) ([]webhook.Receipt, error)
}

// Service publishes events. Every field is required.
type Service struct {
	Store           Store
	Events          check.Events
	Directory       *directory.Directory
	Catalogue       *eventtype.Catalogue
	InternalFields  *internalfields.Fields
	SourceIndex     *sources.Index
	NewTenants      check.NewTenants
	Admission       *admission.Controller
	Telemetry       *telemetry.Telemetry
	Clock           clock.PassiveClock
	MaxPayloadBytes int
}

const (
	maxBatchEvents = 500
	maxDeliveries  = 100_000

	// deliveryBytes is a delivery's target and its id in a receipt. The charge for any request covers the first freeDeliveries.
	deliveryBytes  = 96
	freeDeliveries = 32
)

// Publish commits one event, whose payload must be JSON, and its deliveries. Its Trace may hold the
// caller's trace context.
func (s *Service) Publish(ctx context.Context, r *admission.Request, event webhook.Publication) (webhook.Receipt, error) {
	if err := r.Require(auth.Publish); err != nil {
		return webhook.Receipt{}, err
	}
	receipts, err := s.publish(ctx, r, []webhook.Publication{event}, func(int, *webhook.Error) bool { return false })
	if err != nil {
		return webhook.Receipt{}, err
	}
	return receipts[0], nil
}

// PublishBatch is Publish for several events, all or none.
func (s *Service) PublishBatch(ctx context.Context, r *admission.Request, events []webhook.Publication) ([]webhook.Receipt, error) {
	if err := r.Require(auth.Publish); err != nil {
		return nil, err
	}
	if len(events) == 0 || len(events) > maxBatchEvents {
		return nil, check.Invalid("events: must hold 1 to %d events, not %d", maxBatchEvents, len(events))
	}
	if err := r.CheckRate(len(events), 1); err != nil {
		return nil, err
	}
	if err := r.Memory.HoldForReceipts(ctx, len(events)*admission.RowBytes); err != nil {
		return nil, err
	}
	return s.publish(ctx, r, events, func(i int, refusal *webhook.Error) bool {
		refusal.Message = fmt.Sprintf("events[%d].%s", i, refusal.Message)
		return false
	})
}

// publish calls refused for an event that cannot be published. All then fail, unless refused has put an
// operational event in its place.
func (s *Service) publish(ctx context.Context, r *admission.Request, events []webhook.Publication, refused func(i int, refusal *webhook.Error) (replaced bool)) (receipts []webhook.Receipt, err error) {
	namespace, began := r.Caller.Scope.Namespace, s.Clock.Now()
	trace, end := s.Telemetry.StartPublish(ctx, namespace, events)
	defer func() {
		end(receipts, err)
		s.Telemetry.Published(len(events), receipts, s.Clock.Since(began), err)
	}()
	router, deliveries, covered := s.Directory.Router(namespace), 0, freeDeliveries
	var yielder fair.Yielder
	warnings, warningBytes := make([][]string, len(events)), 0
	for i := range events {
		p := &events[i]
		refusal := cmp.Or(p.Unreadable, s.checkEvent(p))
		if refusal == nil {
			refusal = s.NewTenants.Refusal(ctx, webhook.Scope{Namespace: namespace, Tenant: p.Tenant})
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
		deliveries += len(p.Targets)
		if deliveries > maxDeliveries {
			return nil, check.Invalid("one request may make %d deliveries at most; publish fewer events at a time", maxDeliveries)
		}
		if deliveries > covered {
			// The rest of the batch is charged at once, so that half-matched batches never wait for each other.
			covered = min(deliveries+s.subscriptions(namespace, events[i+1:]), maxDeliveries)
			if err := r.Memory.HoldForDeliveries(ctx, covered*deliveryBytes); err != nil {
				return nil, err
			}
		}
	}
	r.Memory.Shrink(deliveries * deliveryBytes)
	if warningBytes > 0 {
		if err := r.Memory.Keep(ctx, warningBytes); err != nil {
			return nil, err
		}
	}
	receipts, err = s.Store.Publish(ctx, namespace, events)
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
			each = len(s.Directory.Subscribers(namespace, p.Tenant, p.Field))
		}
		total += each
	}
	return total
}

// Check returns the error that Publish would have for the caller and the event's own content.
func (s *Service) Check(ctx context.Context, r *admission.Request, event webhook.Publication) error {
	if err := r.Require(auth.Publish); err != nil {
		return err
	}
	if refusal := s.checkEvent(&event); refusal != nil {
		return refusal
	}
	if err := s.NewTenants.Check(ctx, webhook.Scope{Namespace: r.Caller.Scope.Namespace, Tenant: event.Tenant}); err != nil {
		return err
	}
	return s.checkSchema(ctx, r.Caller.Scope.Namespace, &event)
}

func (s *Service) checkEvent(p *webhook.Publication) *webhook.Error {
	refuse := func(message string) *webhook.Error { return &webhook.Error{Kind: webhook.Invalid, Message: message} }
	for _, text := range [...]struct {
		name, value string
		limit       int
	}{{"field", p.Field, check.MaxNameChars}, {"tenant", p.Tenant, check.MaxNameChars}, {"idempotencyKey", p.IdempotencyKey, check.MaxKeyChars}} {
		if fault := check.TextFault(text.value, text.limit); fault != "" {
			return refuse(text.name + ": " + fault)
		}
	}
	if fault := tagsFault(p.Tags); fault != "" {
		return refuse(fault)
	}
	switch {
	case p.Field == "":
		return refuse("field: is required; it is the event's name, such as order.created")
	case webhook.IsOperational(p.Field):
		return refuse(`field: names that begin with "entrega." are reserved for operational events`)
	case len(p.Payload) == 0:
		return refuse("payload: is required; it may be any JSON value")
	case len(p.Payload) > s.MaxPayloadBytes:
		return &webhook.Error{Kind: webhook.TooLarge, Message: fmt.Sprintf(
			"payload: %d bytes is over the limit of %d (--max-payload-bytes)", len(p.Payload), s.MaxPayloadBytes)}
	}
	return nil
}

// tagsFault says, with the field's name, why a publisher's tags are refused. It is empty if they are not.
func tagsFault(tags []string) string {
	if len(tags) > webhook.MaxTags {
		return fmt.Sprintf("tags: may hold %d tags at most", webhook.MaxTags)
	}
	for i, tag := range tags {
		if fault := tagFault(tag); fault != "" {
			return fmt.Sprintf("tags[%d]: %s", i, fault)
		}
	}
	return ""
}

func tagFault(tag string) string {
	if tag == "" {
		return "is empty"
	}
	return check.TextFault(tag, check.MaxNameChars)
}

const (
	// decodedBytesPerUnit is how much of a payload is decoded and checked in about the time of one delivery's routing.
	decodedBytesPerUnit = 32
	// maxTypeTags is how many tags a type may add to the publisher's.
	maxTypeTags = 8
)

// warningStillInternal tells a publisher why an event without a type does not reach its tenant.
const warningStillInternal = "field: was internal when its EventType was last seen, so the tenant does not get this event; " +
	"a type with internal: false ends that"

// prepare applies the rules of an event's type, and finds its targets. It decodes the payload once at most.
func (s *Service) prepare(
	ctx context.Context, router *directory.Router, namespace string, p *webhook.Publication, yielder *fair.Yielder,
) (warnings []string, refusal *webhook.Error) {
	entry, refusal := s.InternalFields.Lookup(ctx, namespace, p.Field, p.Tenant != "")
	if refusal != nil {
		return nil, refusal
	}
	p.Internal = entry.Internal
	if entry.Internal && entry.Type == nil && p.Tenant != "" {
		warnings = []string{warningStillInternal}
	}
	var event *expr.Event
	if entry.Type != nil && entry.Rules().ReadsPayload() {
		release, ok := s.Directory.TryDecoding(ctx, fair.Owner{Namespace: namespace, Tenant: p.Tenant}, len(p.Payload))
		if !ok {
			return nil, expressions.NoRoomToDecode()
		}
		defer release()
		event = expr.NewEvent(p.Field, p.Tenant, p.Payload)
		yielder.Did(len(p.Payload) / decodedBytesPerUnit)
		if warnings, refusal = s.validate(ctx, namespace, entry.Rules(), event, p); refusal != nil {
			return nil, refusal
		}
		s.addTags(entry.Rules(), event, p, yielder)
	}
	// Only a tenant's endpoints match its events.
	if !p.Internal || p.Tenant == "" {
		p.Targets = router.TargetsOfDecoded(p.Tenant, p.Field, p.Payload, event)
	}
	return warnings, nil
}

func (s *Service) validate(
	ctx context.Context, namespace string, rules *eventtype.Rules, event *expr.Event, p *webhook.Publication,
) (warnings []string, refusal *webhook.Error) {
	if rules.Schema == nil {
		return nil, nil
	}
	violations := eventtype.Violations(rules.Schema, "payload", event, len(p.Payload))
	if len(violations) == 0 {
		s.Telemetry.Validated(telemetry.PayloadValid)
		return nil, nil
	}
	if rules.Enforce {
		if refusal = s.enforce(ctx, namespace, p, violations); refusal != nil {
			s.Telemetry.Validated(telemetry.PayloadRefused)
			return nil, refusal
		}
	}
	s.Telemetry.Validated(telemetry.PayloadWarned)
	return violations, nil
}

// enforce refuses a payload that does not fit, unless its idempotency key is in use. That event was accepted under an
// earlier schema, and a publisher who retries it must not be told that it never went out.
func (s *Service) enforce(ctx context.Context, namespace string, p *webhook.Publication, violations []string) *webhook.Error {
	if p.IdempotencyKey != "" {
		query := historystore.EventQuery{Scope: webhook.Scope{Namespace: namespace}, Tenant: p.Tenant, IdempotencyKey: p.IdempotencyKey}
		first, err := check.LatestEvent(ctx, s.Events, query, func(e *webhook.Event) bool { return e.Tenant == p.Tenant })
		if err != nil {
			return &webhook.Error{Kind: webhook.Unavailable, Message: "idempotencyKey: the store cannot say whether it is in use", Cause: err}
		}
		if first != nil {
			return nil
		}
	}
	return &webhook.Error{Kind: webhook.Invalid, Message: strings.Join(violations, "; ") + " (the event's type enforces its schema)"}
}

// checkSchema returns the refusal that prepare would have for the payload, and counts nothing.
func (s *Service) checkSchema(ctx context.Context, namespace string, p *webhook.Publication) error {
	entry, _ := s.Catalogue.Lookup(namespace, p.Field)
	if entry.Type == nil || entry.Rules().Schema == nil || !entry.Rules().Enforce {
		return nil
	}
	release, ok := s.Directory.TryDecoding(ctx, fair.Owner{Namespace: namespace, Tenant: p.Tenant}, len(p.Payload))
	if !ok {
		return expressions.NoRoomToDecode()
	}
	defer release()
	event := expr.NewEvent(p.Field, p.Tenant, p.Payload)
	if violations := eventtype.Violations(entry.Rules().Schema, "payload", event, len(p.Payload)); len(violations) > 0 {
		if refusal := s.enforce(ctx, namespace, p, violations); refusal != nil {
			return refusal
		}
	}
	return nil
}

// addTags refuses nothing: an expression that fails, or gives an unfit tag, is only counted.
func (s *Service) addTags(rules *eventtype.Rules, event *expr.Event, p *webhook.Publication, yielder *fair.Yielder) {
	p.TypeTags = nil
	for _, expression := range rules.Tags {
		// Twice the limit leaves room for repeats, and shows that some were dropped.
		tags, cost, err := expression.Evaluate(event, 2*maxTypeTags)
		yielder.Did(cost)
		if err != nil {
			s.Telemetry.Tagged(telemetry.TagFailed)
		}
		for _, tag := range tags {
			switch {
			case tagFault(tag) != "":
				s.Telemetry.Tagged(telemetry.TagFailed)
			case slices.Contains(p.Tags, tag) || slices.Contains(p.TypeTags, tag):
			case len(p.TypeTags) >= maxTypeTags:
				s.Telemetry.Tagged(telemetry.TagDropped)
			default:
				p.TypeTags = append(p.TypeTags, tag)
				s.Telemetry.Tagged(telemetry.TagAdded)
			}
		}
	}
}
