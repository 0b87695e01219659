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
	erasure, err := r.s.store.BeginEventErasure(context.WithoutCancel(ctx), r.caller.Scope.Namespace, id)
	if err != nil {
		return err
	}
	// The event is gone even if the rest fails, and a repeat would not find it.
	id, _ = webhook.ParseID(webhook.EventPrefix, id)
	r.auditDone(ctx, webhook.AuditLine{Action: webhook.EventErased, Changes: webhook.Changes{}.With("eventId", id, nil)})
	return r.s.store.RunErasure(context.WithoutCancel(ctx), erasure)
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
	if err := r.s.checkNewTenant(ctx, of); err != nil {
		return removed, false, err
	}
	s, key := r.s, store.ErasureKey{Scope: of}
	e, err := s.store.Erasure(ctx, key)
	if err != nil {
		return removed, false, err
	}
	waiting, cancel := context.WithTimeout(ctx, offboardingWait)
	defer cancel()
	// A repeat joins the offboarding that has begun. If each began it anew, a long one would never be seen to finish.
	begins := !e.Offboard
	if !begins {
		done = s.awaitErasure(waiting, &e) == nil
		begins = done && !s.isOffboarded(ctx, of)
	}
	if begins {
		if e, err = r.beginOffboarding(ctx, of); err != nil {
			return removed, false, err
		}
		done = s.awaitErasure(waiting, &e) == nil
	}
	if done {
		_ = s.store.ForgetErasure(ctx, key) // Otherwise a repeat gives the same counts, until they lapse.
	} else if now, err := s.store.Erasure(ctx, key); err == nil && now.Round != 0 {
		e = now
	}
	return e.Removed, done, nil
}

func (r *Request) beginOffboarding(ctx context.Context, of webhook.Scope) (store.Erasure, error) {
	s := r.s
	o, err := s.store.BeginOffboarding(context.WithoutCancel(ctx), of, r.caller.Actor(), len(s.endpointsToOffboard(of)))
	if err != nil {
		return store.Erasure{}, err
	}
	s.tenancy.tokens.Revoked(o.Revoked...)
	if !o.Repeated {
		r.auditDone(ctx, webhook.AuditLine{Action: webhook.TenantOffboarded, Tenant: of.Tenant})
	}
	s.registry.SpreadSuspensions(ctx)
	return o.Erasure, nil
}

// isOffboarded is false if a tenant has been resumed or given anything since, and if that cannot be told.
func (s *Service) isOffboarded(ctx context.Context, of webhook.Scope) bool {
	if !s.registry.Suspended(of.Namespace, of.Tenant) || len(s.endpointsToOffboard(of)) > 0 {
		return false
	}
	if tokens, err := s.store.Tokens(ctx, of, "", 1); err != nil || len(tokens) > 0 {
		return false
	}
	query := store.EventQuery{Scope: webhook.Scope{Namespace: of.Namespace}, Tenant: of.Tenant}
	latest, err := s.latestEvent(ctx, query, func(*webhook.Event) bool { return true })
	return err == nil && latest == nil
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
