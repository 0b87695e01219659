package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/expr"
)

const (
	// decodedBytesPerUnit is how much of a payload is decoded and checked in about the time of one delivery's routing.
	decodedBytesPerUnit = 32
	// maxTypeTags is how many tags a type may add to the publisher's.
	maxTypeTags = 8
	// lookupTimeout lets a publish that has to read the store get its 503 within 5 s.
	lookupTimeout = 4 * time.Second
)

// warningStillInternal tells a publisher why an event without a type does not reach its tenant.
const warningStillInternal = "field: was internal when its EventType was last seen, so the tenant does not get this event; " +
	"a type with internal: false ends that"

func errNoDecoding() *webhook.Error {
	return &webhook.Error{Kind: webhook.Unavailable,
		Message: "payload: too many large payloads are being decoded for schemas, tags and filters; send fewer at once"}
}

// prepare does to an event what its type says, and finds its targets. The payload is decoded once at most.
func (s *Service) prepare(
	ctx context.Context, router *registry.Router, namespace string, p *webhook.Publication, yielder *fair.Yielder,
) (warnings []string, refusal *webhook.Error) {
	entry, refusal := s.registry.InternalFields().Lookup(ctx, namespace, p.Field, p.Tenant != "")
	if refusal != nil {
		return nil, refusal
	}
	p.Internal = entry.Internal
	if entry.Internal && entry.Type == nil && p.Tenant != "" {
		warnings = []string{warningStillInternal}
	}
	var event *expr.Event
	if entry.Type != nil && entry.Rules().ReadsPayload() {
		release, ok := s.registry.TryDecoding(ctx, fair.Owner{Namespace: namespace, Tenant: p.Tenant}, len(p.Payload))
		if !ok {
			return nil, errNoDecoding()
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
		s.telemetry.Validated(telemetry.PayloadValid)
		return nil, nil
	}
	if rules.Enforce {
		if refusal = s.enforce(ctx, namespace, p, violations); refusal != nil {
			s.telemetry.Validated(telemetry.PayloadRefused)
			return nil, refusal
		}
	}
	s.telemetry.Validated(telemetry.PayloadWarned)
	return violations, nil
}

// enforce refuses a payload that does not fit, unless its idempotency key is in use. That event was accepted under an
// earlier schema, and a publisher who retries it must not be told that it never went out.
func (s *Service) enforce(ctx context.Context, namespace string, p *webhook.Publication, violations []string) *webhook.Error {
	if p.IdempotencyKey != "" {
		query := store.EventQuery{Scope: webhook.Scope{Namespace: namespace}, Tenant: p.Tenant, IdempotencyKey: p.IdempotencyKey}
		first, err := s.latestEvent(ctx, query, func(e *webhook.Event) bool { return e.Tenant == p.Tenant })
		if err != nil {
			return &webhook.Error{Kind: webhook.Unavailable, Message: "idempotencyKey: the store cannot say whether it is in use", Cause: err}
		}
		if first != nil {
			return nil
		}
	}
	return &webhook.Error{Kind: webhook.Invalid, Message: strings.Join(violations, "; ") + " (the event's type enforces its schema)"}
}

// latestEvent returns, without its payload, the newest event of a query that keep accepts, or nil.
func (s *Service) latestEvent(ctx context.Context, query store.EventQuery, keep func(*webhook.Event) bool) (*webhook.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	query.Limit, query.WithoutPayloads = 1, true
	for {
		page, err := s.store.Events(ctx, query)
		switch {
		case err != nil:
			return nil, err
		case len(page.Items) > 0 && keep(&page.Items[0]):
			return &page.Items[0], nil
		case !page.HasMore:
			return nil, nil
		}
		query.Cursor = page.NextCursor
	}
}

// checkSchema returns the refusal that prepare would have for the payload, and counts nothing.
func (s *Service) checkSchema(ctx context.Context, namespace string, p *webhook.Publication) error {
	entry, _ := s.registry.EventTypes().Lookup(namespace, p.Field)
	if entry.Type == nil || entry.Rules().Schema == nil || !entry.Rules().Enforce {
		return nil
	}
	release, ok := s.registry.TryDecoding(ctx, fair.Owner{Namespace: namespace, Tenant: p.Tenant}, len(p.Payload))
	if !ok {
		return errNoDecoding()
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
		if yielder.Did(cost); err != nil {
			s.telemetry.Tagged(telemetry.TagFailed)
		}
		for _, tag := range tags {
			switch {
			case tagFault(tag) != "":
				s.telemetry.Tagged(telemetry.TagFailed)
			case slices.Contains(p.Tags, tag) || slices.Contains(p.TypeTags, tag):
			case len(p.TypeTags) >= maxTypeTags:
				s.telemetry.Tagged(telemetry.TagDropped)
			default:
				p.TypeTags = append(p.TypeTags, tag)
				s.telemetry.Tagged(telemetry.TagAdded)
			}
		}
	}
}
