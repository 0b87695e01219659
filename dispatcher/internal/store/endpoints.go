package store

import (
	"context"
	"math/rand/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// dueNow is the value of endpoints.due_at for work that may start at once; 0 is for none.
const dueNow int64 = 1

// storedEndpoint is a row of the endpoints table.
type storedEndpoint struct {
	webhook.EndpointState

	number int64
	// swept trails Cutoff until every delivery below it has been marked failed.
	swept int64
	// holder is the session that has the lease, and token fences it.
	holder string
	token  int64
	// epoch changes when waiting deliveries are removed or failed behind the holder's back.
	epoch int64
	// dueAt is when there is work that no holder knows of.
	dueAt int64
}

// endpointRow is the writer's copy of a row.
type endpointRow struct {
	storedEndpoint

	namespaceRow *namespaceRow
	// turn is set while a transaction has the row in hand.
	turn *turn
}

// turn is what one transaction has done to an endpoint.
type turn struct {
	before                                storedEndpoint
	created, acquired, markedDue, backlog bool
	jobs                                  []webhook.Job
}

func (e *storedEndpoint) row() Row {
	return Row{
		e.number, e.ID, e.Namespace, e.Name, e.UID, micros(e.Activation),
		micros(e.DisabledAt), string(e.DisabledReason), flag(e.Deleted),
		int64(e.FailureCount), micros(e.FailingSince),
		micros(e.LastFailure.At), int64(e.LastFailure.ResponseStatus), e.LastFailure.Error,
		e.Cutoff, e.CutoffError, e.swept, e.holder, e.token, e.epoch, e.dueAt,
	}
}

func readEndpoints(ctx context.Context, q Querier, rest string, args ...any) ([]storedEndpoint, error) {
	var endpoints []storedEndpoint
	err := q.Query(ctx, func(row Scanner) error {
		var e storedEndpoint
		var activation, disabledAt, deleted, failingSince, failedAt int64
		err := row.Scan(&e.number, &e.ID, &e.Namespace, &e.Name, &e.UID, &activation,
			&disabledAt, &e.DisabledReason, &deleted, &e.FailureCount, &failingSince,
			&failedAt, &e.LastFailure.ResponseStatus, &e.LastFailure.Error,
			&e.Cutoff, &e.CutoffError, &e.swept, &e.holder, &e.token, &e.epoch, &e.dueAt)
		e.Activation, e.DisabledAt, e.Deleted = fromMicros(activation), fromMicros(disabledAt), deleted != 0
		e.FailingSince, e.LastFailure.At = fromMicros(failingSince), fromMicros(failedAt)
		endpoints = append(endpoints, e)
		return err
	}, `SELECT `+endpointsTable.ColumnList()+` FROM endpoints `+rest, args...)
	return endpoints, err
}

// prefetch reads in one query the rows that a batch needs and the writer does not have.
func (t *txn) prefetch(batch []*request) error {
	var missing []string
	for _, r := range batch {
		known := t.accounts[r.namespace].endpoints
		for _, id := range r.endpoints {
			if _, ok := known[id]; !ok {
				known[id] = nil
				missing = append(missing, id)
			}
		}
	}
	return t.fetch(missing)
}

func (t *txn) fetch(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	stored, err := readEndpoints(t.ctx, t.tx, `WHERE id `+t.dialect.In("$1"), t.dialect.Texts(ids))
	for _, e := range stored {
		a := t.accounts[e.Namespace]
		a.endpoints[e.ID] = &endpointRow{storedEndpoint: e, namespaceRow: a}
	}
	return err
}

// endpoint takes an endpoint's row in hand, and makes it if there is none.
func (t *txn) endpoint(v *webhook.View) (*endpointRow, error) {
	a := t.accounts[v.Namespace]
	row, known := a.endpoints[v.ID]
	if !known {
		if err := t.fetch([]string{v.ID}); err != nil {
			return nil, err
		}
		row = a.endpoints[v.ID]
	}
	created := row == nil
	if created {
		row = &endpointRow{namespaceRow: a}
		row.number, row.ID, row.Namespace, row.Name = a.next(), v.ID, v.Namespace, v.Name
		a.endpoints[v.ID] = row
	}
	if row.turn == nil {
		// A failed commit may have stored deliveries, which the lane must read before it takes later ones.
		row.turn = &turn{before: row.storedEndpoint, created: created, backlog: t.inDoubtEndpoints.has(v.ID)}
		t.touched = append(t.touched, row)
		t.consumeDueMark(row)
	}
	return row, nil
}

// observe applies a view to a row.
func (t *txn) observe(row *endpointRow, v *webhook.View) {
	t.note(row, row.Observe(v, row.namespaceRow.head))
}

func (t *txn) note(row *endpointRow, fields []string) {
	for _, field := range fields {
		t.notices = append(t.notices, webhook.Notice{Field: field, Endpoint: row.EndpointState})
	}
}

func (t *txn) saveEndpoints() error {
	var created, changed []Row
	for _, row := range t.touched {
		before := &row.turn.before
		if row.holder != "" && !t.holds(row) && (row.View != before.View || row.epoch != before.epoch) {
			t.markDue(row)
		}
		switch {
		case row.turn.created:
			created = append(created, row.row())
		case row.storedEndpoint != *before:
			changed = append(changed, row.row())
		default:
			continue
		}
		// Random, because a failed commit may or may not have stored the revision it chose.
		row.namespaceRow.revision = rand.Int64()
	}
	if err := t.tx.Insert(t.ctx, endpointsTable, created); err != nil {
		return err
	}
	_, err := t.tx.Update(t.ctx, endpointsTable, changed)
	return err
}

// Observe tells the store what the cache shows of an endpoint; see webhook.EndpointState.Observe.
func (s *Store) Observe(ctx context.Context, v webhook.View) (webhook.EndpointState, error) {
	return s.restate(ctx, &v, func(t *txn, row *endpointRow) { t.observe(row, &v) })
}

// Overrule settles a disagreement in favour of a live read, provided that the store still is as it
// was found before that read. A live view with Deleted set needs no UID.
func (s *Store) Overrule(ctx context.Context, found webhook.EndpointState, live webhook.View) (webhook.EndpointState, error) {
	return s.restate(ctx, &live, func(t *txn, row *endpointRow) {
		unchanged := row.SameActivation(&found.View) && row.Deleted == found.Deleted
		switch {
		case unchanged && live.Deleted:
			gone := row.View
			gone.Deleted = true
			t.observe(row, &gone)
		case unchanged && (row.Deleted || !row.SameActivation(&live)):
			t.note(row, row.Adopt(&live, row.namespaceRow.head))
		default:
			t.observe(row, &live)
		}
	})
}

func (s *Store) restate(ctx context.Context, v *webhook.View, fn func(*txn, *endpointRow)) (webhook.EndpointState, error) {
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
	stored, err := readEndpoints(ctx, s.db, `WHERE id = $1`, id)
	if err != nil || len(stored) == 0 {
		return webhook.EndpointState{}, false, unavailable(err)
	}
	return stored[0].EndpointState, true, nil
}

// EndpointStates returns every endpoint that is not known to be deleted.
func (s *Store) EndpointStates(ctx context.Context) ([]webhook.EndpointState, error) {
	stored, err := readEndpoints(ctx, s.db, `WHERE deleted = 0`)
	states := make([]webhook.EndpointState, len(stored))
	for i := range stored {
		states[i] = stored[i].EndpointState
	}
	return states, unavailable(err)
}

// EndpointStatesByID reads many endpoints in one query. It leaves out those that the store has never been told of.
func (s *Store) EndpointStatesByID(ctx context.Context, ids []string) (map[string]webhook.EndpointState, error) {
	stored, err := readEndpoints(ctx, s.db, `WHERE id `+s.dialect.In("$1"), s.dialect.Texts(ids))
	states := make(map[string]webhook.EndpointState, len(stored))
	for i := range stored {
		states[stored[i].ID] = stored[i].EndpointState
	}
	return states, unavailable(err)
}
