package store

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// eraseTenantRecords removes a tenant's values from the audit trail, and an offboarded tenant's name. It may be repeated.
func (s *Store) eraseTenantRecords(ctx context.Context, e *Erasure) error {
	if e.Tenant == "" {
		return errNoTenant
	}
	if err := s.eraseAuditValues(ctx, e.Scope); err != nil || !e.Offboard {
		return err
	}
	_, _, err := s.ChangeTenant(ctx, e.Scope, TenantChange{Name: new("")})
	return err
}

// scrubTenants is scrub after the erasure of tenants.
func (s *Store) scrubTenants(ctx context.Context) error {
	// The file of format 1 goes only as a whole, and its free pages may hold any tenant's old events.
	namespaces, err := s.newSearch(ctx, webhook.Scope{}).namespaces("")
	if err != nil {
		return unavailable(err)
	}
	if !s.sql.Remote() && slices.ContainsFunc(namespaces, func(n schema.Namespace) bool { return n.Unconverted != 0 }) {
		return ErrConverting
	}
	return s.scrub(ctx)
}

// scrub takes what has been deleted out of the database's files. Pages that go back to the volume need no overwriting.
func (s *Store) scrub(ctx context.Context) error {
	if _, err := s.Reclaim(ctx, func(worked time.Duration) { time.Sleep(min(worked, time.Second)) }); err != nil {
		return err
	}
	return unavailable(s.db.Scrub(ctx))
}

// eraseEvent keeps the erasure's row until the event's bytes have gone too, so that it is finished after a crash.
func (s *Store) eraseEvent(ctx context.Context, key ErasureKey) error {
	if err := s.erase(ctx, key, []int64{key.Event}); err != nil {
		return err
	}
	if err := s.scrub(ctx); err != nil {
		return err
	}
	return s.task(ctx, key.Scope, nil, 1, func(t *txn, _ *namespaceRow) error { return t.tx.Send(t.ctx, t.sql.DeleteErasure(key)) })
}
