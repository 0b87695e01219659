package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Tenants is what naming and suspending tenants needs of the store. Each scope names a tenant.
type Tenants interface {
	Tenant(ctx context.Context, of webhook.Scope) (webhook.Tenant, error)
	Tenants(ctx context.Context, namespace, after string, limit int) ([]webhook.Tenant, error)
	ChangeTenant(ctx context.Context, of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error)
}

// Tenant returns what has been said of a tenant, which may be nothing.
func (s *Store) Tenant(ctx context.Context, of webhook.Scope) (webhook.Tenant, error) {
	tenant := webhook.Tenant{ID: of.Tenant}
	err := s.newSearch(ctx, of).run(s.sql.Tenant(of, &tenant))
	return tenant, unavailable(err)
}

// Tenants returns, by id, the tenants that have been changed or given a token, and whose ids sort after one.
func (s *Store) Tenants(ctx context.Context, namespace, after string, limit int) ([]webhook.Tenant, error) {
	var tenants []webhook.Tenant
	err := s.newSearch(ctx, webhook.Scope{Namespace: namespace}).run(s.sql.Tenants(namespace, after, limit, &tenants))
	return tenants, unavailable(err)
}

// TenantChange is a patch of a tenant. Nil fields stay as they are.
type TenantChange struct {
	Name      *string
	Suspended *bool
}

// ChangeTenant returns Conflict for lifting the suspension of a tenant that is being offboarded.
func (s *Store) ChangeTenant(ctx context.Context, of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error) {
	var was, is webhook.Tenant
	err = s.task(ctx, of, nil, 4, func(t *txn, _ *namespaceRow) (err error) {
		was, is, err = t.changeTenant(of, change)
		return err
	})
	if err != nil {
		return before, after, err
	}
	if change.Suspended != nil {
		s.ledgerChanged(ctx, of.Namespace)
	}
	return was, is, nil
}

func (t *txn) changeTenant(of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error) {
	before.ID = of.Tenant
	if err := t.tx.Run(t.ctx, t.sql.Tenant(of, &before)); err != nil {
		return before, after, err
	}
	if after = before; change.Name != nil {
		after.Name = *change.Name
	}
	if change.Suspended != nil {
		after.Suspended = *change.Suspended
	}
	switch {
	case after == before:
	case after.Suspended == before.Suspended:
		err = t.tx.Send(t.ctx, t.sql.SaveTenant(of.Namespace, &after))
	case before.Offboarding:
		err = webhook.Errorf(webhook.Conflict, "suspended: the tenant is still being offboarded; try again once offboarding is false")
	default:
		err = t.tx.Send(t.ctx, t.sql.SaveTenant(of.Namespace, &after), t.sql.DeleteFinishedErasure(schema.ErasureKey{Scope: of}), t.sql.MarkSuspensions())
		if err == nil {
			err = t.addToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.Suspension, Subject: of.Tenant, Lifted: !after.Suspended}, 0)
		}
	}
	return before, after, err
}

// Suspensions is the suspended tenants of every namespace.
type Suspensions struct {
	Tenants map[webhook.Scope]bool

	mark string
}

// Suspensions returns known itself, for the cost of reading one row, unless something has changed since it
// was read. known may be nil. The store need not have been started.
func (s *Store) Suspensions(ctx context.Context, known *Suspensions) (*Suspensions, error) {
	var mark []byte
	if err := s.own.Run(ctx, s.sql.SuspensionsMark(&mark)); err != nil || known != nil && known.mark == string(mark) {
		return known, unavailable(err)
	}
	// These are read after the mark, so a change in between is only read twice.
	var tenants []webhook.Scope
	if err := s.own.Run(ctx, s.sql.SuspendedTenants(&tenants)); err != nil {
		return known, unavailable(err)
	}
	now := &Suspensions{Tenants: make(map[webhook.Scope]bool, len(tenants)), mark: string(mark)}
	for _, tenant := range tenants {
		now.Tenants[tenant] = true
	}
	return now, nil
}
