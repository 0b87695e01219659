package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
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

func errNoDecoding() *webhook.Error {
	return &webhook.Error{Kind: webhook.Unavailable,
		Message: "payload: too many large payloads are being decoded for schemas, tags and filters; send fewer at once"}
}

// prepare does to an event what its type says, and finds its targets. The payload is decoded once at most.
func (s *Service) prepare(
	ctx context.Context, router *registry.Router, namespace string, p *webhook.Publication, yielder *fair.Yielder,
) (warnings []string, refusal *webhook.Error) {
	entry, known := s.registry.EventTypes().Lookup(namespace, p.Field)
	if p.Internal = entry.Internal; !known && entry.Type == nil {
		var err error
		if p.Internal, err = s.wasInternal(ctx, namespace, p.Field); err != nil {
			return nil, &webhook.Error{Kind: webhook.Unavailable, Message: "field: the store cannot say whether it is internal", Cause: err}
		}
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
	violations := violationsOf(rules, event, len(p.Payload))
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

func violationsOf(rules *eventtype.Rules, event *expr.Event, size int) []string {
	payload, isJSON := event.Payload()
	if !isJSON {
		return []string{"payload: is not JSON"}
	}
	violations, err := rules.Schema.Check("payload", payload, size)
	if err != nil {
		return []string{"payload: " + err.Error()}
	}
	return violations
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
	if violations := violationsOf(entry.Rules(), expr.NewEvent(p.Field, p.Tenant, p.Payload), len(p.Payload)); len(violations) > 0 {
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

const (
	maxRememberedFields = 10_000
	rememberFieldsFor   = time.Minute
)

type namespacedField struct{ namespace, field string }

// internalFields remembers wasInternal's answers.
type internalFields struct {
	mu      sync.Mutex
	answers map[namespacedField]bool
	until   time.Time
}

// wasInternal stands in for a type that the dispatcher has no right to list. Holding every event back would stop
// an installation that has no types at all, so a field stays as its latest stored event was.
func (s *Service) wasInternal(ctx context.Context, namespace, field string) (bool, error) {
	f, key := &s.internalFields, namespacedField{namespace, field}
	f.mu.Lock()
	if now := s.clock.Now(); now.After(f.until) || len(f.answers) >= maxRememberedFields {
		f.answers, f.until = map[namespacedField]bool{}, now.Add(rememberFieldsFor)
	}
	internal, remembered := f.answers[key]
	f.mu.Unlock()
	if remembered {
		return internal, nil
	}
	query := store.EventQuery{Scope: webhook.Scope{Namespace: namespace}, Field: field}
	latest, err := s.latestEvent(ctx, query, func(*webhook.Event) bool { return true })
	// The format that is being converted has no internal events.
	if err != nil && !errors.Is(err, store.ErrConverting) {
		return false, err
	}
	internal = latest != nil && latest.Internal
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answers[key] = internal
	return internal, nil
}
