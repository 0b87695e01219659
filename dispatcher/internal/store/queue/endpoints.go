package queue

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Endpoints keeps each endpoint's lifecycle and exact failure counter, and counts its backlog.
type Endpoints struct {
	db     *reader.DB
	writer *writer.Writer
}

// NewEndpoints returns a store's endpoints.
func NewEndpoints(db *reader.DB, w *writer.Writer) *Endpoints { return &Endpoints{db, w} }

// Observe tells the store what the cache shows of an endpoint; see webhook.EndpointState.Observe.
func (s *Endpoints) Observe(ctx context.Context, v webhook.EndpointLifecycle) (webhook.EndpointState, error) {
	return s.restate(ctx, &v, func(t *writer.Txn, row *writer.EndpointRow) { t.Observe(row, &v) })
}

// Overrule settles a disagreement in favour of a live read, provided that the store still is as it
// was found before that read. A live view with Deleted set needs no UID.
func (s *Endpoints) Overrule(ctx context.Context, found webhook.EndpointState, live webhook.EndpointLifecycle) (webhook.EndpointState, error) {
	return s.restate(ctx, &live, func(t *writer.Txn, row *writer.EndpointRow) {
		unchanged := row.SameActivation(&found.EndpointLifecycle) && row.Deleted == found.Deleted
		switch {
		case unchanged && live.Deleted:
			gone := row.EndpointLifecycle
			gone.Deleted = true
			t.Observe(row, &gone)
		case unchanged && (row.Deleted || !row.SameActivation(&live)):
			t.Adopt(row, &live)
		default:
			t.Observe(row, &live)
		}
	})
}

func (s *Endpoints) restate(ctx context.Context, v *webhook.EndpointLifecycle, fn func(*writer.Txn, *writer.EndpointRow)) (webhook.EndpointState, error) {
	var state webhook.EndpointState
	err := s.writer.Edit(ctx, v, func(t *writer.Txn, row *writer.EndpointRow) error {
		fn(t, row)
		state = row.EndpointState
		return nil
	})
	if err != nil {
		return webhook.EndpointState{}, err
	}
	return state, nil
}

// EndpointState returns false for an endpoint that the store has never been told of.
func (s *Endpoints) EndpointState(ctx context.Context, id string) (webhook.EndpointState, bool, error) {
	states, err := s.EndpointStatesByID(ctx, []string{id})
	state, found := states[id]
	return state, found, err
}

// EndpointStatesByID reads many endpoints in one query. It leaves out those that the store has never been told of.
func (s *Endpoints) EndpointStatesByID(ctx context.Context, ids []string) (map[string]webhook.EndpointState, error) {
	var rows []schema.Endpoint
	err := s.db.Run(ctx, s.db.SQL.EndpointsByID(ids, &rows))
	states := make(map[string]webhook.EndpointState, len(rows))
	for i := range rows {
		states[rows[i].ID] = rows[i].EndpointState
	}
	return states, database.Unavailable(err)
}

// EndpointMark is how far ChangedEndpoints has read. The zero value is before the first call.
type EndpointMark struct {
	// session is replaced after a failover, which may have taken rows back.
	session database.Session
	// revisions has each namespace's, by number.
	revisions map[int64]int64
}

// ChangedEndpoints visits the endpoints whose rows have changed since the mark. Where it cannot tell which those
// are, it visits every one that is not known to be deleted, and all is true. visit must not use the store.
func (s *Endpoints) ChangedEndpoints(
	ctx context.Context, since EndpointMark, visit func(*webhook.EndpointState),
) (mark EndpointMark, all bool, err error) {
	mark.session = s.writer.Session()
	var namespaces []schema.Namespace
	if err := s.db.Run(ctx, s.db.SQL.AllNamespaces(&namespaces)); err != nil {
		return since, false, database.Unavailable(err)
	}
	each := func(e *schema.Endpoint) { visit(&e.EndpointState) }
	var reads []database.Statement
	mark.revisions = make(map[int64]int64, len(namespaces))
	for i := range namespaces {
		n := &namespaces[i]
		mark.revisions[n.Number] = n.Revision
		if n.Revision != since.revisions[n.Number] {
			reads = append(reads, s.db.SQL.EachEndpointRevised(n.Span().Above(since.revisions[n.Number]), each))
		}
	}
	if all = since.revisions == nil || since.session != mark.session; all {
		reads = []database.Statement{s.db.SQL.LiveEndpoints(each)}
	}
	return mark, all, database.Unavailable(s.db.Run(ctx, reads...))
}

// EachFailingEndpoint calls visit, which must not block, for a scope's endpoints whose counter is above 0, or that
// have an expression's failure. Each has only its id, UID, activation, disable, counter and that failure.
func (s *Endpoints) EachFailingEndpoint(ctx context.Context, scope webhook.Scope, visit func(*webhook.EndpointState)) error {
	if !reader.Storable(scope.Tenant) {
		return nil
	}
	return database.Unavailable(s.db.Search(ctx, scope).Run(s.db.SQL.FailingEndpoints(scope, visit)))
}

// Backlog is a number of pending deliveries, and when the oldest of them was created.
type Backlog = schema.Backlog

// EndpointBacklog returns one endpoint's backlog. It takes time in proportion to that.
func (s *Endpoints) EndpointBacklog(ctx context.Context, endpointID string) (Backlog, error) {
	e, n, err := s.db.Log(ctx).Endpoint(endpointID)
	if err != nil || e.Number == 0 {
		return Backlog{}, database.Unavailable(err)
	}
	return backlogOf(s.db.Search(ctx, webhook.Scope{Namespace: e.Namespace, Tenant: e.Tenant}), &n, &e)
}

// Backlogs returns the backlog of every namespace that has history. It takes time in proportion to them.
func (s *Endpoints) Backlogs(ctx context.Context) (map[string]Backlog, error) {
	search := s.db.Search(ctx, webhook.Scope{})
	namespaces, err := search.Namespaces("")
	if err != nil {
		return nil, database.Unavailable(err)
	}
	counted, counts := make([]backlogCount, len(namespaces)), make([]database.Statement, len(namespaces))
	for i := range namespaces {
		if counts[i], err = countBacklog(search, &counted[i], &namespaces[i], &schema.Endpoint{}); err != nil {
			return nil, database.Unavailable(err)
		}
	}
	err = search.Run(counts...)
	backlogs := make(map[string]Backlog, len(namespaces))
	for i := range namespaces {
		backlogs[namespaces[i].Name] = counted[i].total()
	}
	return backlogs, database.Unavailable(err)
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

// countBacklog counts the waiting deliveries that have no pending row: those of e if it has a number, and else of its tenant
// or namespace. It returns the statement that counts the pending rows, and leaves out any made for those meanwhile.
func countBacklog(s *reader.Search, c *backlogCount, n *schema.Namespace, e *schema.Endpoint) (database.Statement, error) {
	var counted []int64
	to := reader.Recipient{Tenant: e.Tenant, Endpoint: e.Number}
	err := s.EachUnexpanded(n.Span().Above(n.Expanded), to, reader.Waits, func(refs []reader.DeliveryRef) (bool, error) {
		if len(counted) == 0 {
			c.unexpanded.Oldest = refs[0].Entry.CreatedAt
		}
		counted = append(counted, reader.PositionsOf(refs)...)
		return true, nil
	})
	c.unexpanded.Count = int64(len(counted))
	return s.SQL.Backlog(n.Span(), e.Number, schema.TenantTerm(e.Tenant), counted, &c.pending), err
}

// ScopeBacklog returns a namespace's or a tenant's backlog. It takes time in proportion to that.
func (s *Endpoints) ScopeBacklog(ctx context.Context, scope webhook.Scope) (Backlog, error) {
	if !reader.Storable(scope.Tenant) {
		return Backlog{}, nil
	}
	search := s.db.Search(ctx, scope)
	n, err := search.Namespace(scope.Namespace)
	if err != nil {
		return Backlog{}, database.Unavailable(err)
	}
	return backlogOf(search, &n, &schema.Endpoint{Tenant: scope.Tenant})
}

func backlogOf(search *reader.Search, n *schema.Namespace, e *schema.Endpoint) (Backlog, error) {
	var c backlogCount
	count, err := countBacklog(search, &c, n, e)
	if err == nil {
		err = search.Run(count)
	}
	return c.total(), database.Unavailable(err)
}
