package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Observe tells the store what the cache shows of an endpoint; see webhook.EndpointState.Observe.
func (s *Store) Observe(ctx context.Context, v webhook.EndpointLifecycle) (webhook.EndpointState, error) {
	return s.restate(ctx, &v, func(t *txn, row *endpointRow) { t.observe(row, &v) })
}

// Overrule settles a disagreement in favour of a live read, provided that the store still is as it
// was found before that read. A live view with Deleted set needs no UID.
func (s *Store) Overrule(ctx context.Context, found webhook.EndpointState, live webhook.EndpointLifecycle) (webhook.EndpointState, error) {
	return s.restate(ctx, &live, func(t *txn, row *endpointRow) {
		unchanged := row.SameActivation(&found.EndpointLifecycle) && row.Deleted == found.Deleted
		switch {
		case unchanged && live.Deleted:
			gone := row.EndpointLifecycle
			gone.Deleted = true
			t.observe(row, &gone)
		case unchanged && (row.Deleted || !row.SameActivation(&live)):
			t.note(row, row.Adopt(&live, row.namespace.Head))
		default:
			t.observe(row, &live)
		}
	})
}

func (s *Store) restate(ctx context.Context, v *webhook.EndpointLifecycle, fn func(*txn, *endpointRow)) (webhook.EndpointState, error) {
	var state webhook.EndpointState
	err := s.edit(ctx, v, func(t *txn, row *endpointRow) error {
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
func (s *Store) EndpointState(ctx context.Context, id string) (webhook.EndpointState, bool, error) {
	states, err := s.EndpointStatesByID(ctx, []string{id})
	state, found := states[id]
	return state, found, err
}

// EndpointStatesByID reads many endpoints in one query. It leaves out those that the store has never been told of.
func (s *Store) EndpointStatesByID(ctx context.Context, ids []string) (map[string]webhook.EndpointState, error) {
	var rows []schema.Endpoint
	err := s.own.Run(ctx, s.sql.EndpointsByID(ids, &rows))
	states := make(map[string]webhook.EndpointState, len(rows))
	for i := range rows {
		states[rows[i].ID] = rows[i].EndpointState
	}
	return states, unavailable(err)
}

// EndpointMark is how far ChangedEndpoints has read. The zero value is before the first call.
type EndpointMark struct {
	// session is replaced after a failover, which may have taken rows back.
	session Session
	// revisions has each namespace's, by number.
	revisions map[int64]int64
}

// ChangedEndpoints visits the endpoints whose rows have changed since the mark. Where it cannot tell which those
// are, it visits every one that is not known to be deleted, and all is true. visit must not use the store.
func (s *Store) ChangedEndpoints(
	ctx context.Context, since EndpointMark, visit func(*webhook.EndpointState),
) (mark EndpointMark, all bool, err error) {
	if s.cluster != nil {
		mark.session = s.cluster.Session()
	}
	var namespaces []schema.Namespace
	if err := s.own.Run(ctx, s.sql.AllNamespaces(&namespaces)); err != nil {
		return since, false, unavailable(err)
	}
	each := func(e *schema.Endpoint) { visit(&e.EndpointState) }
	var reads []database.Statement
	mark.revisions = make(map[int64]int64, len(namespaces))
	for i := range namespaces {
		n := &namespaces[i]
		if mark.revisions[n.Number] = n.Revision; n.Revision != since.revisions[n.Number] {
			reads = append(reads, s.sql.EachEndpointRevised(n.Span().Above(since.revisions[n.Number]), each))
		}
	}
	if all = since.revisions == nil || since.session != mark.session; all {
		reads = []database.Statement{s.sql.LiveEndpoints(each)}
	}
	return mark, all, unavailable(s.own.Run(ctx, reads...))
}
