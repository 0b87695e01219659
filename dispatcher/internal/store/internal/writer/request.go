package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// work is what a request asks of a transaction. At most one of publish, report, release and run is set;
// with none, the writer only catches up with what peers have published to the namespace.
type work struct {
	// endpoint, if set, is a row that the work needs, which the writer reads with the others'.
	endpoint *webhook.EndpointLifecycle

	publish *publishing
	report  *report
	release *release
	run     func(*txn) error
}

type request = commit.Request[work]

var errFull = webhook.Errorf(webhook.Unavailable, "the store's volume is full; enlarge it, shorten --retention or erase some history")

// submit keeps a full store's last room for the tasks, which include retention and erasure.
func (s *Store) submit(ctx context.Context, r *request) error {
	if full := s.db.Fullness(); r.Work.publish != nil && full >= database.FullForEvents || r.Work.report != nil && full >= database.FullForOutcomes {
		return errFull
	}
	return unavailable(s.queue.Submit(ctx, r))
}

// submitFor queues bookkeeping on one endpoint.
func (s *Store) submitFor(ctx context.Context, v *webhook.EndpointLifecycle, tenant string, w work) error {
	// All but a success write the endpoint's row, or several others, with their indexes.
	cost := 6
	if w.endpoint = v; w.report != nil {
		if w.report.allFirstSuccesses() {
			cost = 1
		}
		cost *= max(len(w.report.verdicts), 1)
	}
	return s.submit(ctx, &request{Work: w, Owner: fair.Owner{Namespace: v.Namespace, Tenant: tenant}, Cost: cost})
}

// edit runs fn, which has no SQL of its own, on one endpoint's row.
func (s *Store) edit(ctx context.Context, v *webhook.EndpointLifecycle, fn func(*txn, *endpointRow) error) error {
	return s.submitFor(ctx, v, "", work{run: func(t *txn) error { return fn(t, t.endpoint(v)) }})
}

// checkSession refuses to write what was worked out under an earlier session, perhaps on another server.
func (t *txn) checkSession(began Session) error {
	if began != t.session {
		return webhook.Errorf(webhook.Unavailable, "the connection to the store was interrupted")
	}
	return nil
}

// taskRows is how many rows one task touches, so that publishing never waits long.
const taskRows = 500

// task runs fn in a transaction of its own, under the namespace's lock, in the scope's turn.
// v, which may be nil, is an endpoint that fn needs.
func (s *Store) task(ctx context.Context, scope webhook.Scope, v *webhook.EndpointLifecycle, rows int, fn func(*txn, *namespaceRow) error) error {
	return s.submit(ctx, &request{
		Kind: commit.Task, Owner: fair.Owner{Namespace: scope.Namespace, Tenant: scope.Tenant, Member: "tasks"}, Cost: rows,
		Work: work{endpoint: v, run: func(t *txn) error { return fn(t, t.writer.namespaces[scope.Namespace]) }},
	})
}
