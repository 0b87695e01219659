package service

import (
	"context"
	"runtime"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const maxRecovered = 10_000

// Redeliver makes a new delivery from an old one. The error is a Conflict if the endpoint is inactive or gone.
func (r *Request) Redeliver(ctx context.Context, id string) (webhook.Delivery, error) {
	return r.RedeliverOnce(ctx, id, "")
}

// RedeliverOnce is Redeliver under an idempotency key, which may be empty. A repeat returns the first copy,
// whatever has become of the endpoint.
func (r *Request) RedeliverOnce(ctx context.Context, id, key string) (webhook.Delivery, error) {
	if err := r.require(auth.Manage); err != nil {
		return webhook.Delivery{}, err
	}
	if err := checkIdempotencyKey(key); err != nil {
		return webhook.Delivery{}, err
	}
	s, scope := r.s, r.caller.Scope
	original, _, err := s.store.Delivery(ctx, scope, id)
	if err != nil {
		return webhook.Delivery{}, err
	}
	d, found, err := s.store.Redelivered(ctx, scope, &original, key)
	if err == nil && !found {
		var e *registry.Entry
		if e, err = s.active(ctx, original.Namespace, original.EndpointName, original.EndpointID); err == nil {
			d, err = s.store.RedeliverOnce(ctx, scope, id, key, e.EndpointLifecycle)
		}
	}
	r.showDelivery(&d)
	return d, err
}

// Recovery selects the events to send again. Without Since, it begins with the endpoint's latest outage.
type Recovery struct {
	Period
	IncludeMissed, DryRun bool
}

// Recover makes one delivery for each event that the endpoint has not received, up to a limit.
// Only a dry run works while the endpoint is inactive.
func (r *Request) Recover(ctx context.Context, ref EndpointRef, what Recovery) (created int, hasMore bool, err error) {
	e, err := r.find(ctx, auth.Manage, ref)
	if err != nil {
		return 0, false, err
	}
	if err := checkPeriod(what.Period); err != nil {
		return 0, false, err
	}
	if !what.DryRun {
		if err := r.checkAuditRoom(ctx); err != nil {
			return 0, false, err
		}
		if e, err = r.s.active(ctx, e.Namespace, e.Name, e.ID); err != nil {
			return 0, false, err
		}
	}
	if what.Since.IsZero() {
		if what.Since, err = r.outageStart(ctx, e); err != nil || what.Since.IsZero() || !what.Until.IsZero() && what.Until.Before(what.Since) {
			return 0, false, err
		}
	}
	// A filter has to read the payloads of missed events.
	if what.IncludeMissed && e.Filter != nil {
		if err := r.hold(ctx, &r.work, forDeliveries, 2*payloadReserve); err != nil {
			return 0, false, err
		}
	}
	created, hasMore, err = r.s.store.Recover(ctx, store.Recovery{
		Endpoint: &e.Endpoint, Period: what.Period, IncludeMissed: what.IncludeMissed, DryRun: what.DryRun, Limit: maxRecovered,
		InTurn: func(size int, judge func()) error { return r.s.judgeInTurn(ctx, r.caller.Owner(), size, judge) },
	})
	if !what.DryRun && (err == nil || created > 0) {
		changes := webhook.Changes{}.With("since", nil, what.Since.UTC()).With("includeMissed", nil, what.IncludeMissed).With("created", nil, created)
		if !what.Until.IsZero() {
			changes.With("until", nil, what.Until.UTC())
		}
		r.auditDone(ctx, webhook.AuditLine{Action: webhook.EndpointRecovered, Tenant: e.Tenant, EndpointID: e.ID, Changes: changes})
	}
	return created, hasMore, err
}

// judgeInTurn calls judge, which applies a filter to a payload of that size, when the owner has memory and a turn for it.
func (s *Service) judgeInTurn(ctx context.Context, owner fair.Owner, size int, judge func()) error {
	release, ok := s.registry.TryDecoding(ctx, owner, size)
	if !ok {
		return errNoDecoding()
	}
	defer release()
	// Go would let a run of filters keep its core for 10 ms at a time.
	defer runtime.Gosched()
	return s.expressions.run(ctx, owner, func() error {
		judge()
		return nil
	})
}

// active returns an endpoint that may be sent to. The store has the last word on one that the cache
// shows as active; a refusal rests on a live read, since the caller may just have reactivated it.
func (s *Service) active(ctx context.Context, namespace, name, id string) (*registry.Entry, error) {
	usable := func(e *registry.Entry) bool { return e != nil && e.Refusal() == "" && !endpoint.Held(e.Object) }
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
	if err != nil || live == nil || !endpoint.ReactivationRequested(live.Object) {
		return live, fromKubernetes(err)
	}
	return s.await(ctx, namespace, name, func(e *registry.Entry) bool { return e == nil || e.Activation.After(live.Activation) })
}
