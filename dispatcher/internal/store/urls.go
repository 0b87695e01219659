package store

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// eraseURLs removes the URLs that a tenant's endpoints have been called at, and their latest errors, which may name the hosts.
func (s *Store) eraseURLs(ctx context.Context, scope webhook.Scope) error {
	search := s.newSearch(ctx, scope)
	n, err := s.readNamespace(ctx, search, scope.Namespace)
	if err != nil {
		return err
	}
	var all []int64
	if err := search.run(s.sql.EndpointsWithURLs(n.Span(), scope.Tenant, &all)); err != nil {
		return err
	}
	for numbers := range slices.Chunk(all, taskRows) {
		err := s.task(ctx, scope, nil, 2*len(numbers), func(t *txn, _ *namespaceRow) error {
			var rows []schema.Endpoint
			if err := t.tx.Run(t.ctx, t.sql.EndpointsByNumber(numbers, &rows), t.sql.DeleteURLs(numbers)); err != nil {
				return err
			}
			t.cacheEndpoints(rows)
			for i := range rows {
				row := t.endpoint(&rows[i].EndpointLifecycle)
				row.URLHash, row.LastFailure.Error = 0, ""
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
