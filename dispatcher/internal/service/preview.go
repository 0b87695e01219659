package service

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/expr"
)

const (
	// maxFilterChars is the limit of an endpoint's spec.filter.
	maxFilterChars = 4096
	// A preview compiles its caller's text, so few run at once, and a tenant's keys and tokens share a rate.
	maxPreviews        = 4
	previewWaitTimeout = 2 * time.Second
	previewsPerSecond  = 10
)

// Preview is an event and a filter, neither of which need exist.
type Preview struct {
	Field string
	// Tenant is the caller's own, if it has one.
	Tenant string
	// Payload is nil for the example of the field's type.
	Payload []byte
	Filter  string
}

// Preview reports whether the filter passes the event. It sends and stores nothing. The error of an
// expression is Invalid, and gives the position.
func (r *Request) Preview(ctx context.Context, p Preview) (matches bool, err error) {
	if err := r.require(auth.Read); err != nil {
		return false, err
	}
	s, owner := r.s, fair.Owner{Namespace: r.caller.Scope.Namespace, Tenant: r.caller.Scope.Tenant, Member: "(previews)"}
	if owner.Tenant != "" {
		if wait := s.rates.Take(owner, previewsPerSecond, 1, 0); wait > 0 {
			s.telemetry.Waited("rate_limit", owner, 0, false)
			return false, &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf(
				"over a tenant's limit of %d previews a second", previewsPerSecond)}
		}
	}
	if err := r.completePreview(&p); err != nil || p.Filter == "" {
		return err == nil, err
	}
	if !s.previews.Acquire(ctx, owner, 1, previewWaitTimeout) {
		return false, webhook.Errorf(webhook.Unavailable, "too many previews are running; make fewer at once")
	}
	defer s.previews.Release(owner, 1)
	release, ok := s.registry.TryDecoding(ctx, owner, len(p.Payload))
	if !ok {
		return false, errNoDecoding()
	}
	defer release()
	if matches, err = expr.Try(p.Filter, expr.NewEvent(p.Field, p.Tenant, p.Payload)); err != nil {
		return false, webhook.Errorf(webhook.Invalid, "filter: %v", err)
	}
	return matches, nil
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
