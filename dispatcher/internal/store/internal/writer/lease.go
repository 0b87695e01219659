package store

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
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
	// Jobs are new deliveries, in order: those that the commit made, after those that peers had made before it.
	Jobs []webhook.Job
	// BatchCap is what SplitBatch has stored.
	BatchCap webhook.BatchCap
}

func (t *txn) holds(row *endpointRow) bool { return t.session != nil && row.Holder == t.session.ID() }

// checkLease refuses a lease of an earlier session whatever the row says: after a failover, the
// positions that its holder names may be other deliveries'.
func (t *txn) checkLease(row *endpointRow, lease Lease) error {
	if lease.Session != t.session || !t.holds(row) || row.Token != lease.Token {
		return webhook.Errorf(webhook.Conflict, "the lease on %s has passed to another holder", row.ID)
	}
	return nil
}

// take leases an endpoint that has no live holder.
func (t *txn) take(row *endpointRow) {
	if t.session == nil || t.draining.Load() || !t.session.Alive() {
		return
	}
	row.Holder, row.Token = t.session.ID(), row.namespace.Take(1)
	t.consumeDueMark(row)
}

// consumeDueMark passes on to this dispatcher, if it is the holder, the mark that others have left.
func (t *txn) consumeDueMark(row *endpointRow) {
	if t.holds(row) && row.DueAt != 0 {
		row.DueAt, row.turn.backlog = 0, true
	}
}

// markDue leaves a mark for the holder, or for whoever polls next.
func (t *txn) markDue(row *endpointRow) { row.DueAt, row.turn.markedDue = schema.DueNow, true }

// findHolder sees to it that somebody will send a new delivery. A peer finds it in the log.
func (t *txn) findHolder(row *endpointRow) {
	if row.Holder == "" {
		t.take(row)
	}
	if row.Holder == "" {
		t.markDue(row)
	}
	row.turn.forPeer = !t.holds(row)
}

// Acquire leases an endpoint unless a live peer has it. The lease, or news of one already held,
// arrives through the Grant hook.
func (s *Store) Acquire(ctx context.Context, v webhook.EndpointLifecycle) error {
	return s.edit(ctx, &v, func(t *txn, row *endpointRow) (err error) {
		row.turn.acquired, row.turn.backlog = true, true
		if row.Holder != "" && !t.holds(row) {
			if t.peers == nil {
				if t.peers, err = t.cluster.Peers(t.ctx, t.tx); err != nil {
					return err
				}
			}
			if slices.ContainsFunc(t.peers, func(p Peer) bool { return p.Session == row.Holder }) {
				// Whatever a failed commit has stored for that holder, it finds in the log.
				return nil
			}
			row.Holder, row.DueAt = "", schema.DueNow
		}
		if row.Holder == "" {
			t.take(row)
		}
		return nil
	})
}

// release gives a lease up, to successor if that is set.
type release struct {
	lease     Lease
	successor string
}

// Release gives a lease up, noting when the endpoint next has work. With a successor, the lease passes
// straight to that session. Releasing a lease that is no longer held does nothing.
func (s *Store) Release(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, successor string) error {
	return s.submitFor(ctx, &v, "", work{release: &release{lease, successor}})
}

func (t *txn) release() error {
	idle := map[int64]*endpointRow{}
	var numbers []int64
	for _, r := range t.releases {
		row := t.endpoint(r.Work.endpoint)
		if t.checkLease(row, r.Work.release.lease) != nil {
			continue
		}
		row.Holder, row.Token, row.DueAt = r.Work.release.successor, row.namespace.Take(1), 0
		// What this transaction has recorded is not in the tables yet.
		// Nor is a long tail worth searching under the lock: the next holder looks for itself.
		if n := row.namespace; row.Holder != "" || row.turn.backlog || row.turn.retrying || n.Head-n.Expanded > longTail {
			t.markDue(row)
		} else {
			idle[row.Number], numbers = row, append(numbers, row.Number)
		}
	}
	if len(idle) == 0 {
		return nil
	}
	due := map[int64]int64{}
	if err := t.tx.Run(t.ctx, t.sql.FirstDue(numbers, due)); err != nil {
		return err
	}
	for _, n := range t.spaces {
		if !slices.ContainsFunc(numbers, func(number int64) bool { return schema.NamespaceOf(number) == n.Number }) {
			continue
		}
		err := t.eachUnexpanded(t.ctx, t.tx, n.found.Span().Above(n.Expanded), "",
			func(target schema.Target) bool { return idle[target.Endpoint] != nil && target.Error == "" },
			func(refs []deliveryRef) (bool, error) {
				for _, ref := range refs {
					due[ref.target.Endpoint] = schema.DueNow
				}
				return true, nil
			})
		if err != nil {
			return err
		}
	}
	for number, at := range due {
		idle[number].DueAt = max(at, schema.DueNow)
	}
	return nil
}

// Drain stops the store from taking new leases.
func (s *Store) Drain() { s.draining.Store(true) }

// Cluster is this dispatcher's place among its peers. It needs Start with a Grant hook.
func (s *Store) Cluster() Cluster { return s.cluster }

// Peers lists the live dispatchers, this one included.
func (s *Store) Peers(ctx context.Context) ([]Peer, error) {
	peers, err := s.cluster.Peers(ctx, s.own)
	return peers, unavailable(err)
}

// Due lists endpoints to Acquire: those with work by the given time that no holder knows of, and
// those that a failed commit has left in doubt.
func (s *Store) Due(ctx context.Context, by time.Time) ([]webhook.EndpointLifecycle, error) {
	var rows []schema.Endpoint
	views, err := s.views(ctx, s.sql.EndpointsDue(by, s.cluster.Session().ID(), &rows), &rows)
	return append(views, s.inDoubt.list()...), err
}

// Orphans lists the endpoints whose holder's session has lapsed.
func (s *Store) Orphans(ctx context.Context) ([]webhook.EndpointLifecycle, error) {
	peers, err := s.Peers(ctx)
	if err != nil {
		return nil, err
	}
	live := make([]string, len(peers))
	for i, p := range peers {
		live[i] = p.Session
	}
	var rows []schema.Endpoint
	return s.views(ctx, s.sql.EndpointsHeldByOthers(live, &rows), &rows)
}

// views runs a statement that reads into rows.
func (s *Store) views(ctx context.Context, read database.Statement, rows *[]schema.Endpoint) ([]webhook.EndpointLifecycle, error) {
	if err := s.own.Run(ctx, read); err != nil {
		return nil, unavailable(err)
	}
	views := make([]webhook.EndpointLifecycle, len(*rows))
	for i := range views {
		views[i] = (*rows)[i].EndpointLifecycle
	}
	return views, nil
}
