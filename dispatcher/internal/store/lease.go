package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Lease is the right to send one endpoint's deliveries. It lasts until it is released or its
// session lapses.
type Lease struct {
	Session Session
	// Token is a position, so it grows with every change of holder.
	Token int64
}

// Grant tells a lease's holder what a commit means for it.
type Grant struct {
	Lease Lease
	State webhook.EndpointState
	// Epoch changes when jobs that the holder keeps in memory may no longer be pending.
	Epoch int64
	// Backlog is true when the store has deliveries that the holder has not been told of.
	Backlog bool
	// Jobs are the deliveries that the commit made, in order.
	Jobs []webhook.Job
}

func (t *txn) holds(row *endpointRow) bool { return t.session != nil && row.holder == t.session.ID() }

func (e *endpointRow) check(lease Lease) error {
	if e.holder != lease.Session.ID() || e.token != lease.Token {
		return webhook.Errorf(webhook.Conflict, "the lease on %s has passed to another holder", e.ID)
	}
	return nil
}

// take leases an endpoint that has no live holder.
func (t *txn) take(row *endpointRow) {
	if t.session == nil || t.draining.Load() || !t.session.Alive() {
		return
	}
	row.holder, row.token = t.session.ID(), row.namespaceRow.next()
	t.consumeDueMark(row)
}

// consumeDueMark passes on to this dispatcher, if it is the holder, the mark that others have left.
func (t *txn) consumeDueMark(row *endpointRow) {
	if t.holds(row) && row.dueAt != 0 {
		row.dueAt, row.turn.backlog = 0, true
	}
}

// markDue leaves a mark for the holder, or for whoever polls next.
func (t *txn) markDue(row *endpointRow) { row.dueAt, row.turn.markedDue = dueNow, true }

// offer finds a holder for a new delivery, and reports whether it is this dispatcher.
func (t *txn) offer(row *endpointRow) bool {
	if row.holder == "" {
		t.take(row)
	}
	if !t.holds(row) {
		t.markDue(row)
		return false
	}
	return true
}

// Acquire leases an endpoint unless a live peer has it. The lease, or news of one already held,
// arrives through the Grant hook.
func (s *Store) Acquire(ctx context.Context, v webhook.View) error {
	return s.edit(ctx, &v, func(t *txn, row *endpointRow) error {
		row.turn.acquired, row.turn.backlog = true, true
		if t.inDoubtEndpoints.has(row.ID) {
			// A write on a guess may still be on its way to the server. Moving the head makes it wrong.
			row.namespaceRow.next()
		}
		if row.holder != "" && !t.holds(row) {
			if t.peers == nil {
				peers, err := t.cluster.Peers(t.ctx, t.tx)
				if err != nil {
					return err
				}
				t.peers = peers
			}
			if slices.ContainsFunc(t.peers, func(p Peer) bool { return p.Session == row.holder }) {
				return nil
			}
			row.holder, row.dueAt = "", dueNow
		}
		if row.holder == "" {
			t.take(row)
		}
		return nil
	})
}

// Release gives a lease up, noting when the endpoint next has work. With an successor, the lease passes
// straight to that session. Releasing a lease that is no longer held does nothing.
func (s *Store) Release(ctx context.Context, lease Lease, v webhook.View, successor string) error {
	return s.edit(ctx, &v, func(t *txn, row *endpointRow) error {
		if row.holder != lease.Session.ID() || row.token != lease.Token {
			return nil
		}
		row.holder, row.token, row.dueAt = successor, row.namespaceRow.next(), 0
		// Deliveries that this transaction has made are not in the table yet.
		if successor != "" || row.turn.backlog {
			t.markDue(row)
			return nil
		}
		due, err := column[int64](t.ctx, t.tx, `SELECT due_at FROM deliveries `+t.dialect.Using("deliveries_waiting")+`
			WHERE endpoint = $1 AND status = 'pending' ORDER BY due_at LIMIT 1`, row.number)
		if len(due) > 0 {
			row.dueAt = max(due[0], dueNow)
		}
		return err
	})
}

// Drain stops the store from taking new leases.
func (s *Store) Drain() { s.draining.Store(true) }

// Cluster is this dispatcher's place among its peers. It needs Start with a Grant hook.
func (s *Store) Cluster() Cluster { return s.cluster }

// Peers lists the live dispatchers, this one included.
func (s *Store) Peers(ctx context.Context) ([]Peer, error) {
	peers, err := s.cluster.Peers(ctx, s.db)
	return peers, unavailable(err)
}

// Due lists endpoints to Acquire: those with work by the given time that no holder knows of, and
// those that a failed commit has left in doubt.
func (s *Store) Due(ctx context.Context, by time.Time) ([]webhook.View, error) {
	views, err := s.views(ctx, `WHERE due_at > 0 AND due_at <= $1 AND holder IN ('', $2)`, micros(by), s.cluster.Session().ID())
	return append(views, s.inDoubtEndpoints.list()...), err
}

// Orphans lists the endpoints whose holder's session has lapsed.
func (s *Store) Orphans(ctx context.Context) ([]webhook.View, error) {
	peers, err := s.Peers(ctx)
	if err != nil {
		return nil, err
	}
	live := []string{""}
	for _, p := range peers {
		live = append(live, p.Session)
	}
	return s.views(ctx, `WHERE NOT (holder `+s.dialect.In("$1")+`)`, s.dialect.Texts(live))
}

func (s *Store) views(ctx context.Context, where string, args ...any) ([]webhook.View, error) {
	stored, err := readEndpoints(ctx, s.db, where, args...)
	views := make([]webhook.View, len(stored))
	for i := range stored {
		views[i] = stored[i].View
	}
	return views, unavailable(err)
}

// inDoubtEndpoints holds the endpoints of failed commits until an Acquire has looked at them again.
type inDoubtEndpoints struct {
	mu    sync.Mutex
	views map[string]webhook.View
}

func (d *inDoubtEndpoints) add(v webhook.View) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.views == nil {
		d.views = map[string]webhook.View{}
	}
	d.views[v.ID] = v
}

func (d *inDoubtEndpoints) has(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, doubted := d.views[id]
	return doubted
}

func (d *inDoubtEndpoints) settle(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.views, id)
}

func (d *inDoubtEndpoints) list() []webhook.View {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.views))
}
