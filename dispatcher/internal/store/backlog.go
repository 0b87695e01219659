package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Backlog is a number of pending deliveries, and when the oldest of them was created.
type Backlog = schema.Backlog

// EndpointBacklog returns one endpoint's backlog. It takes time in proportion to that.
func (s *Store) EndpointBacklog(ctx context.Context, endpointID string) (Backlog, error) {
	e, n, err := s.readEndpoint(ctx, s.own, endpointID)
	if err != nil || e.Number == 0 {
		return Backlog{}, unavailable(err)
	}
	search := s.newSearch(ctx, webhook.Scope{Namespace: e.Namespace, Tenant: e.Tenant})
	var b Backlog
	if err = search.run(s.sql.Backlog(n.Span(), e.Number, &b)); err == nil {
		err = search.addUnexpanded(&b, &n, e.Tenant, waitsFor(e.Number))
	}
	return b, unavailable(err)
}

// Backlogs returns the backlog of every namespace that has history. It takes time in proportion to them.
func (s *Store) Backlogs(ctx context.Context) (map[string]Backlog, error) {
	search := s.newSearch(ctx, webhook.Scope{})
	namespaces, err := search.namespaces("")
	if err != nil {
		return nil, unavailable(err)
	}
	counted := make([]Backlog, len(namespaces))
	counts := make([]database.Statement, len(namespaces))
	for i := range namespaces {
		counts[i] = s.sql.Backlog(namespaces[i].Span(), 0, &counted[i])
	}
	err = search.run(counts...)
	backlogs := make(map[string]Backlog, len(namespaces))
	for i := 0; i < len(namespaces) && err == nil; i++ {
		err = search.addUnexpanded(&counted[i], &namespaces[i], "", func(t schema.Target) bool { return t.Error == "" })
		backlogs[namespaces[i].Name] = counted[i]
	}
	return backlogs, unavailable(err)
}

func (s *search) addUnexpanded(b *Backlog, n *schema.Namespace, tenant string, keep func(schema.Target) bool) error {
	return s.eachUnexpanded(s.ctx, s, n.Span().Above(n.Expanded), tenant, keep, func(refs []deliveryRef) (bool, error) {
		if first := refs[0].entry.CreatedAt; b.Count == 0 || first.Before(b.Oldest) {
			b.Oldest = first
		}
		b.Count += int64(len(refs))
		return true, nil
	})
}
