package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// ScopeBacklog returns a namespace's or a tenant's backlog. It takes time in proportion to that.
func (s *Store) ScopeBacklog(ctx context.Context, scope webhook.Scope) (Backlog, error) {
	if !storable(scope.Tenant) {
		return Backlog{}, nil
	}
	search := s.newSearch(ctx, scope)
	n, err := s.readNamespace(ctx, search, scope.Namespace)
	if err != nil {
		return Backlog{}, unavailable(err)
	}
	var c backlogCount
	count, err := search.countBacklog(&c, &n, &schema.Endpoint{Tenant: scope.Tenant})
	if err == nil {
		err = search.run(count)
	}
	return c.total(), unavailable(err)
}

// EachFailingEndpoint calls visit, which must not block, for a scope's endpoints whose counter is above 0.
// Each has only its id, UID, activation, disable and counter.
func (s *Store) EachFailingEndpoint(ctx context.Context, scope webhook.Scope, visit func(*webhook.EndpointState)) error {
	if !storable(scope.Tenant) {
		return nil
	}
	return unavailable(s.newSearch(ctx, scope).run(s.sql.FailingEndpoints(scope, visit)))
}
