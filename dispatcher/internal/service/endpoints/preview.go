package service

import (
	"cmp"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/transform"
)

const (
	// maxFilterChars is the limit of an endpoint's spec.filter.
	maxFilterChars = 4096
	// A preview compiles its caller's text, so few run at once, and a tenant's keys and tokens share a rate.
	maxPreviews        = 4
	previewWaitTimeout = 2 * time.Second
	previewsPerSecond  = 10
)

// Preview is an event, a filter and a transform, none of which need exist.
type Preview struct {
	Field string
	// Tenant is the caller's own, if it has one.
	Tenant string
	// Payload is nil for the example of the field's type.
	Payload []byte
	Filter  string
	// Transform may be nil.
	Transform *entregav1.Transform
}

// Preview returns what would be sent, or nil if the filter does not pass the event. It sends and stores nothing.
// The error of an expression is Invalid, and gives the position.
func (r *Request) Preview(ctx context.Context, p Preview) (*webhook.Job, error) {
	if err := r.require(auth.Read); err != nil {
		return nil, err
	}
	s, owner := r.s, fair.Owner{Namespace: r.caller.Scope.Namespace, Tenant: r.caller.Scope.Tenant, Member: "(previews)"}
	if owner.Tenant != "" {
		if wait := s.rates.Take(owner, previewsPerSecond, 1, 0); wait > 0 {
			s.telemetry.Waited("rate_limit", owner, 0, false)
			return nil, &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf(
				"over a tenant's limit of %d previews a second", previewsPerSecond)}
		}
	}
	if err := r.completePreview(&p); err != nil {
		return nil, err
	}
	job, err := s.evaluate(ctx, owner, &p)
	if job == nil {
		return nil, err
	}
	// The reply holds the body again, as a JSON string.
	return job, r.Keep(ctx, 3*len(job.Payload))
}

func (s *Service) evaluate(ctx context.Context, owner fair.Owner, p *Preview) (*webhook.Job, error) {
	now := s.clock.Now()
	job := webhook.Job{EventID: webhook.NewID(webhook.EventPrefix, now), Field: p.Field, Tenant: p.Tenant, Payload: p.Payload, ContentType: transform.JSON}
	if p.Filter == "" && p.Transform == nil {
		return &job, nil
	}
	release, err := s.beginEvaluation(ctx, owner, len(p.Payload))
	if err != nil {
		return nil, err
	}
	defer release()
	var t *transform.Transform
	matches := true
	err = s.expressions.run(ctx, owner, func() (err error) {
		if t, err = transform.CompileContext(ctx, cmp.Or(p.Transform, &entregav1.Transform{}), false); err != nil {
			return invalid("%s", webhook.Excerpt(err.Error()))
		}
		if p.Filter == "" {
			return nil
		}
		if matches, err = expr.Try(ctx, p.Filter, expr.NewEvent(p.Field, p.Tenant, p.Payload)); err != nil {
			return invalid("filter: %v", err)
		}
		return nil
	})
	if err != nil || !matches {
		return nil, err
	}
	if job, _, err = job.Transformed(t, s.maxPayloadBytes); err != nil {
		return nil, invalid("%v", err)
	}
	return &job, nil
}

// beginEvaluation waits until a caller's expressions may run on a payload of that size.
func (s *Service) beginEvaluation(ctx context.Context, owner fair.Owner, size int) (release func(), err error) {
	if !s.previews.Acquire(ctx, owner, 1, previewWaitTimeout) {
		return nil, webhook.Errorf(webhook.Unavailable, "too many previews are running; make fewer at once")
	}
	endDecoding, ok := s.registry.TryDecoding(ctx, owner, size)
	if !ok {
		s.previews.Release(owner, 1)
		return nil, errNoDecoding()
	}
	return func() {
		endDecoding()
		s.previews.Release(owner, 1)
	}, nil
}

func (r *Request) completePreview(p *Preview) (err error) {
	if own := r.caller.Scope.Tenant; own != "" {
		if p.Tenant != "" && p.Tenant != own {
			return webhook.Errorf(webhook.Forbidden, "tenant: must be the caller's own, or left out")
		}
		p.Tenant = own
	}
	for _, text := range [...][2]string{{"field", p.Field}, {"tenant", p.Tenant}} {
		if fault := textFault(text[1], maxNameChars); fault != "" {
			return webhook.Errorf(webhook.Invalid, "%s: %s", text[0], fault)
		}
	}
	switch {
	case utf8.RuneCountInString(p.Filter) > maxFilterChars:
		return webhook.Errorf(webhook.Invalid, "filter: is longer than %d characters", maxFilterChars)
	case len(p.Payload) > r.s.maxPayloadBytes:
		return webhook.Errorf(webhook.TooLarge, "payload: %d bytes is over the limit of %d", len(p.Payload), r.s.maxPayloadBytes)
	case p.Payload == nil && p.Field == "":
		return webhook.Errorf(webhook.Invalid, "payload: is required, unless field names an event type that has an example")
	case p.Payload == nil:
		if p.Payload, err = r.example(p.Field, r.caller.Scope.Tenant); err != nil {
			return webhook.Errorf(webhook.Invalid, "payload: is required without an example to take its place (%v)", err)
		}
	}
	return nil
}
