package service

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// offboardingWait is how long a caller waits before it is told that an offboarding is still going on.
	offboardingWait = 5 * time.Second
	// erasurePollEvery is how often a caller looks at an erasure that waits for its turn, or runs on another replica.
	erasurePollEvery = 200 * time.Millisecond
)

// EraseEvent removes an event with its deliveries, attempts and idempotency key.
func (r *Request) EraseEvent(ctx context.Context, id string) error {
	if err := r.requireWholeNamespace(auth.Manage, "erase events"); err != nil {
		return err
	}
	if err := r.s.store.EraseEvent(context.WithoutCancel(ctx), r.caller.Scope.Namespace, id); err != nil {
		return err
	}
	id, _ = webhook.ParseID(webhook.EventPrefix, id)
	r.auditDone(ctx, webhook.AuditLine{Action: webhook.EventErased, Changes: webhook.Changes{}.With("eventId", id, nil)})
	return nil
}

// EraseTenant is EraseEvent for all of a tenant's events, and removes its URLs from the audit trail. It returns
// when that is done. After an error, or if the caller leaves, an erasure that has begun still finishes.
func (r *Request) EraseTenant(ctx context.Context, tenant string) error {
	of, err := r.tenantScope(auth.Manage, tenant, "erase events")
	if webhook.KindOf(err) == webhook.Invalid {
		// No event can have such a tenant.
		return nil
	} else if err != nil {
		return err
	}
	if err := r.s.store.BeginErasure(context.WithoutCancel(ctx), of); err != nil {
		return err
	}
	r.auditDone(ctx, webhook.AuditLine{Action: webhook.TenantErased, Tenant: tenant})
	var e store.Erasure
	e.Scope = of
	return r.s.awaitErasure(ctx, &e)
}

// OffboardTenant suspends a tenant, and removes its REST-made endpoints, its tokens and every event about it.
// If that is not done in a few seconds it goes on without the caller, who may ask again for the counts.
func (r *Request) OffboardTenant(ctx context.Context, tenant string) (removed webhook.Removed, done bool, err error) {
	of, err := r.tenantScope(auth.Manage, tenant, "offboard tenants")
	if err != nil {
		return removed, false, err
	}
	s := r.s
	o, err := s.store.BeginOffboarding(context.WithoutCancel(ctx), of, r.caller.Actor(), len(s.endpointsToOffboard(of)))
	if err != nil {
		return removed, false, err
	}
	s.tenancy.tokens.Revoked(o.Revoked...)
	if !o.Repeated {
		r.auditDone(ctx, webhook.AuditLine{Action: webhook.TenantOffboarded, Tenant: tenant})
	}
	s.registry.SpreadSuspensions(ctx)
	waiting, cancel := context.WithTimeout(ctx, offboardingWait)
	defer cancel()
	if s.awaitErasure(waiting, &o.Erasure) == nil {
		_ = s.store.ForgetErasure(ctx, o.ErasureKey) // Otherwise a repeat gives the same counts, until they lapse.
		return o.Removed, true, nil
	}
	if now, err := s.store.Erasure(ctx, o.ErasureKey); err == nil && now.Round != 0 {
		o.Erasure = now
	}
	return o.Removed, false, nil
}

// awaitErasure starts an erasure if it can, and keeps e up to date until that has finished, or its run here has failed.
func (s *Service) awaitErasure(ctx context.Context, e *store.Erasure) error {
	for {
		now, err := s.store.Erasure(ctx, e.ErasureKey)
		// Only a finished one loses its row.
		if err != nil || now.Round == 0 {
			return err
		}
		if *e = now; !e.FinishedAt.IsZero() {
			return nil
		}
		run, err := s.startErasure(ctx, now)
		if err != nil {
			return err
		}
		var ended <-chan struct{}
		poll := time.After(erasurePollEvery)
		if run != nil {
			ended, poll = run.ended, nil
		}
		select {
		case <-ended:
			if run.err != nil {
				return run.err
			}
		case <-poll:
		case <-ctx.Done():
			return webhook.Errorf(webhook.Unavailable, "the erasure is still going on, and will finish")
		}
	}
}
