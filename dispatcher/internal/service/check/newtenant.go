package service

import (
	"context"
	"unicode"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// checkNewTenant refuses "." and "..", unless the namespace has that tenant already. HTTP clients resolve both in a
// path, so that /tenants/./data would name another tenant.
func (s *Service) checkNewTenant(ctx context.Context, of webhook.Scope) error {
	if refusal := s.newTenantRefusal(ctx, of); refusal != nil {
		return refusal
	}
	return nil
}

func (s *Service) newTenantRefusal(ctx context.Context, of webhook.Scope) *webhook.Error {
	if of.Tenant != "." && of.Tenant != ".." {
		return nil
	}
	switch exists, err := s.hasDotTenant(ctx, of); {
	case err != nil:
		return &webhook.Error{Kind: webhook.Unavailable, Message: "tenant: the store cannot say whether it exists", Cause: err}
	case !exists:
		return &webhook.Error{Kind: webhook.Invalid, Message: `tenant: a new one cannot be "." or "..", which a URL's path cannot hold`}
	default:
		return nil
	}
}

// hasDotTenant reports whether the tenant "." or ".." has an endpoint, a row of its own or an event.
func (s *Service) hasDotTenant(ctx context.Context, of webhook.Scope) (bool, error) {
	if len(s.registry.OfTenant(of.Namespace, of.Tenant)) > 0 {
		return true, nil
	}
	// A hyphen sorts just before a dot, so the list starts at the tenant if it has a row.
	preceding := of.Tenant[1:] + "-" + string(unicode.MaxRune)
	listed, err := s.store.Tenants(ctx, of.Namespace, preceding, 1)
	if err != nil || len(listed) == 1 && listed[0].ID == of.Tenant {
		return err == nil, err
	}
	query := store.EventQuery{Scope: webhook.Scope{Namespace: of.Namespace}, Tenant: of.Tenant}
	event, err := s.latestEvent(ctx, query, func(*webhook.Event) bool { return true })
	return event != nil, err
}
