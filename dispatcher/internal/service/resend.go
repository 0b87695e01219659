package service

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

const maxRecovered = 10_000

// Redeliver makes a new delivery from an old one. The error is a Conflict if the endpoint is inactive or gone.
func (r *Request) Redeliver(ctx context.Context, id string) (webhook.Delivery, error) {
	if err := r.require(auth.Manage); err != nil {
		return webhook.Delivery{}, err
	}
	s, scope := r.s, r.caller.Scope
	original, _, err := s.store.Delivery(ctx, scope, id)
	if err != nil {
		return webhook.Delivery{}, err
	}
	e, err := s.active(ctx, original.Namespace, original.EndpointName, original.EndpointID)
	if err != nil {
		return webhook.Delivery{}, err
	}
	d, err := s.store.Redeliver(ctx, scope, id, e.View)
	s.explain(&d)
	return d, err
}

// Recovery selects the events to send again. Since is required.
type Recovery struct {
	Period
	IncludeMissed, DryRun bool
}

// Recover makes one delivery for each event that the endpoint has not received, up to a limit.
func (r *Request) Recover(ctx context.Context, ref EndpointRef, what Recovery) (created int, hasMore bool, err error) {
	e, err := r.find(ctx, auth.Manage, ref)
	if err != nil {
		return 0, false, err
	}
	if what.Since.IsZero() {
		return 0, false, webhook.Errorf(webhook.Invalid, "since: is required; give the time at which the outage began")
	}
	if err := checkPeriod(what.Period); err != nil {
		return 0, false, err
	}
	// A filter has to read the payloads of missed events.
	if what.IncludeMissed && e.Filter != nil {
		if err := r.hold(ctx, &r.work, forDeliveries, 2*payloadReserve); err != nil {
			return 0, false, err
		}
	}
	if e, err = r.s.active(ctx, e.Namespace, e.Name, e.ID); err != nil {
		return 0, false, err
	}
	return r.s.store.Recover(ctx, store.Recovery{
		Endpoint: &e.Endpoint, Period: what.Period, IncludeMissed: what.IncludeMissed, DryRun: what.DryRun, Limit: maxRecovered,
	})
}

// active returns an endpoint that may be sent to. The store has the last word on one that the cache
// shows as active; a refusal rests on a live read, since the caller may just have reactivated it.
func (s *Service) active(ctx context.Context, namespace, name, id string) (*registry.Entry, error) {
	usable := func(e *registry.Entry) bool { return e != nil && e.Refusal() == "" && !endpointspec.Held(e.Object) }
	cached := s.registry.ByID(id)
	if usable(cached) {
		return cached, nil
	}
	e, err := s.settled(ctx, namespace, name)
	switch {
	case err != nil:
		return nil, err
	case e == nil || e.ID != id:
		return nil, webhook.Errorf(webhook.Conflict, "endpoint %s (%s) was deleted", name, id)
	case !usable(e):
		return nil, webhook.Errorf(webhook.Conflict, "endpoint %s (%s) is inactive; reactivate it first", name, id)
	}
	return e, nil
}

// settled reads an endpoint live, and waits for a reactivation that has been asked for. It returns
// nil for one that does not exist.
func (s *Service) settled(ctx context.Context, namespace, name string) (*registry.Entry, error) {
	live, err := s.registry.Live(ctx, namespace, name)
	if err != nil || live == nil || !endpointspec.ReactivationRequested(live.Object) {
		return live, fromKubernetes(err)
	}
	return s.await(ctx, namespace, name, func(e *registry.Entry) bool { return e == nil || e.Activation.After(live.Activation) })
}
