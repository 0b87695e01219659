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
	var c backlogCount
	count, err := search.countBacklog(&c, &n, &e)
	if err == nil {
		err = search.run(count)
	}
	return c.total(), unavailable(err)
}

// Backlogs returns the backlog of every namespace that has history. It takes time in proportion to them.
func (s *Store) Backlogs(ctx context.Context) (map[string]Backlog, error) {
	search := s.newSearch(ctx, webhook.Scope{})
	namespaces, err := search.namespaces("")
	if err != nil {
		return nil, unavailable(err)
	}
	counted, counts := make([]backlogCount, len(namespaces)), make([]database.Statement, len(namespaces))
	for i := range namespaces {
		if counts[i], err = search.countBacklog(&counted[i], &namespaces[i], &schema.Endpoint{}); err != nil {
			return nil, unavailable(err)
		}
	}
	err = search.run(counts...)
	backlogs := make(map[string]Backlog, len(namespaces))
	for i := range namespaces {
		backlogs[namespaces[i].Name] = counted[i].total()
	}
	return backlogs, unavailable(err)
}

// backlogCount has the deliveries without a pending row and those with one apart.
type backlogCount struct{ unexpanded, pending Backlog }

func (c *backlogCount) total() Backlog {
	total := Backlog{Count: c.unexpanded.Count + c.pending.Count, Oldest: c.pending.Oldest}
	if first := c.unexpanded.Oldest; !first.IsZero() && (total.Oldest.IsZero() || first.Before(total.Oldest)) {
		total.Oldest = first
	}
	return total
}

// countBacklog counts what an endpoint if e has a number, or else its tenant or namespace, has waiting without a pending row.
// It returns the statement that counts the rest. In that order, one that gets its row meanwhile counts once.
func (s *search) countBacklog(c *backlogCount, n *schema.Namespace, e *schema.Endpoint) (database.Statement, error) {
	var counted []int64
	waits := func(t schema.Target) bool { return t.Error == "" && (e.Number == 0 || t.Endpoint == e.Number) }
	err := s.eachUnexpanded(s.ctx, s, n.Span().Above(n.Expanded), e.Tenant, waits, func(refs []deliveryRef) (bool, error) {
		if len(counted) == 0 {
			c.unexpanded.Oldest = refs[0].entry.CreatedAt
		}
		counted = append(counted, positionsOf(refs)...)
		return true, nil
	})
	c.unexpanded.Count = int64(len(counted))
	return s.sql.Backlog(n.Span(), e.Number, schema.TenantTerm(e.Tenant), counted, &c.pending), err
}
