package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// txn is one transaction in progress. It reads what its batch needs in one round trip, works in memory,
// and writes in another. An optimistic one assumes what it would have read, and needs only the second.
type txn struct {
	*Store

	ctx   context.Context
	tx    database.Tx
	now   time.Time
	batch []*request
	// session is nil in a store that takes no leases.
	session Session
	peers   []Peer

	// spaces are the batch's namespaces, by name.
	spaces []*lockedNamespace
	// lockedRows are their rows as the lock has found them.
	lockedRows []schema.Namespace
	touched    []*endpointRow
	notices    []webhook.Notice
	changes    schema.Changes
	// added has the events that the transaction publishes, by position within each namespace.
	added []addedEvent
	// offered counts the jobs handed to lanes.
	offered int

	publishes, reports, releases, runs []*request
	keys                               usedKeys
	deliveries                         deliveryStates
}

// lockedNamespace is a namespace in one transaction.
type lockedNamespace struct {
	*namespaceRow

	// seen is the row before the transaction, and found as the lock found it.
	seen, found schema.Namespace
	// revised and published are what peers have done between those two.
	revised   []schema.Endpoint
	published []schema.Entry
	attempts  []schema.LoggedAttempt
	usage     schema.UsageLog
}

// errRowReplaced ends a transaction, before it has written, that finds another history under a namespace's name.
var errRowReplaced = errors.New("a namespace's history has been set aside, adopted or restored while in use")

// transact implements commit.Transact.
func (s *Store) transact(ctx context.Context, batch []*request) (func(), error) {
	announce, err := s.transactOnce(ctx, batch)
	if errors.Is(err, errRowReplaced) {
		return s.transactOnce(ctx, batch)
	}
	return announce, err
}

func (s *Store) transactOnce(ctx context.Context, batch []*request) (func(), error) {
	t, err := s.begin(ctx, batch)
	if err == nil && t.canWriteOptimistically() {
		if err = t.write(t.applyOptimistically); err == nil {
			return t.announce, t.rebase()
		} else if !errors.Is(err, database.ErrOptimisticConflict) {
			return nil, err
		}
		t, err = s.begin(ctx, batch)
	}
	if err != nil {
		return nil, err
	}
	if len(t.publishes)+len(t.reports)+len(t.releases)+len(t.runs) == 0 {
		return t.announce, t.catchUp()
	}
	return t.announce, t.write(t.applyLocked)
}

func (s *Store) begin(ctx context.Context, batch []*request) (*txn, error) {
	t := &txn{Store: s, ctx: ctx, batch: batch, session: s.currentSession()}
	s.writer.resetForSession(t.session)
	names := map[string]bool{}
	for _, r := range batch {
		switch w := &r.Work; {
		case w.publish != nil:
			t.publishes = append(t.publishes, r)
		case w.report != nil:
			t.reports = append(t.reports, r)
		case w.release != nil:
			t.releases = append(t.releases, r)
		case w.run != nil:
			t.runs = append(t.runs, r)
		default:
			s.arrivals.taken(r.Owner.Namespace)
		}
		r.Err, names[r.Owner.Namespace] = nil, true
	}
	for name := range names {
		n, err := s.openNamespace(ctx, name)
		if err != nil {
			return nil, err
		}
		t.spaces = append(t.spaces, &lockedNamespace{namespaceRow: n, seen: n.Namespace})
	}
	slices.SortFunc(t.spaces, func(a, b *lockedNamespace) int { return cmp.Compare(a.Name, b.Name) })
	return t, nil
}

func (t *txn) space(name string) *lockedNamespace {
	i, _ := slices.BinarySearchFunc(t.spaces, name, func(n *lockedNamespace, name string) int { return cmp.Compare(n.Name, name) })
	return t.spaces[i]
}

func (t *txn) write(apply func() error) error {
	err := t.db.Write(t.ctx, func(tx database.Tx) error {
		t.tx, t.now = tx, t.clock.Now()
		if t.session != nil {
			if err := t.cluster.Confirm(t.ctx, tx, t.session); err != nil {
				return err
			}
		}
		return apply()
	})
	if err != nil {
		t.forget(err)
	}
	return err
}

// applyLocked runs a batch on what it reads under the lock.
func (t *txn) applyLocked() error {
	if err := t.readUnderLock(t.tx, true); err != nil {
		return err
	}
	if err := t.apply(); err != nil {
		return err
	}
	if err := t.raise(); err != nil {
		return err
	}
	t.stageEndpoints()
	t.stageUsage()
	for _, n := range t.spaces {
		// A background pass may have worked a mark out for the history that had the name before.
		if max(n.Expanded, n.Trimmed) > n.Head {
			return fmt.Errorf("a mark lies outside the history of the namespace %s", n.Name)
		}
		if n.predictable++; n.found.Revision != n.seen.Revision || len(t.keys.stored) > 0 {
			n.predictable = 0
		}
		if err := t.tx.Send(t.ctx, t.sql.SaveNamespace(&n.Namespace)); err != nil {
			return err
		}
	}
	return t.sql.Write(t.ctx, t.tx, &t.changes)
}

// apply works in memory. A refusal fails only its own request; any other error fails them all.
func (t *txn) apply() error {
	t.record()
	// These precede the batch's deliveries, so a release that finds no work has not missed any.
	if err := t.release(); err != nil {
		return err
	}
	for _, r := range t.runs {
		if r.Err = r.Work.run(t); r.Err != nil && webhook.KindOf(r.Err) == webhook.Internal {
			return r.Err
		}
	}
	t.publish()
	return nil
}

// maxRevised is how many changed endpoints are worth reading; beyond it the writer drops those that it knows.
const maxRevised = 1000

// lockStatements read the namespaces' rows, and what peers have done since the writer saw them.
func (t *txn) lockStatements(lock bool) []database.Statement {
	names := make([]string, len(t.spaces))
	for i, n := range t.spaces {
		names[i] = n.Name
	}
	statements := []database.Statement{t.sql.Namespaces(names, lock, &t.lockedRows)}
	for _, n := range t.spaces {
		if t.sql.Remote() && len(n.held) > 0 {
			statements = append(statements, t.sql.EntriesSince(&n.seen, maxOfferedPayload, maxCaughtUp, &n.published))
		}
	}
	return statements
}

func (t *txn) noteFound() error {
	for _, row := range t.lockedRows {
		t.space(row.Name).found = row
	}
	var err error
	for _, n := range t.spaces {
		if n.found.Number != n.seen.Number {
			delete(t.writer.namespaces, n.Name)
			err = errRowReplaced
		}
	}
	return err
}

// readUnderLock brings the writer's rows up to date, and reads what the batch needs.
func (t *txn) readUnderLock(q database.Querier, lock bool) error {
	statements := t.lockStatements(lock)
	for _, n := range t.spaces {
		if len(n.endpoints) > 0 {
			statements = append(statements, t.sql.EndpointsRevised(&n.seen, maxRevised, &n.revised))
		}
	}
	var fetched []schema.Endpoint
	statements = append(statements, t.readEndpoints(t.unknownEndpoints(), &fetched), t.sql.EntriesByKey(t.keyHashes(), &t.keys.stored))
	if err := q.Run(t.ctx, append(statements, t.readDeliveries()...)...); err != nil {
		return err
	}
	if err := t.noteFound(); err != nil {
		return err
	}
	dropped := false
	for _, n := range t.spaces {
		if n.Namespace = n.found; len(n.revised) == maxRevised || n.Purged > n.seen.Revision || n.Head < n.seen.Head {
			clear(n.endpoints)
			dropped = true
		}
		t.cacheEndpoints(n.revised)
	}
	t.cacheEndpoints(fetched)
	if dropped {
		if err := t.fetchEndpoints(q, t.unknownEndpoints()); err != nil {
			return err
		}
	}
	return t.readSurprises(q)
}

// forget undoes in memory what a failed transaction has done. It may have committed all the same,
// leaving work or a lease that no lane knows of, so its endpoints are in doubt.
func (t *txn) forget(cause error) {
	undone := errors.Is(cause, database.ErrOptimisticConflict)
	for _, n := range t.spaces {
		if n.Namespace = n.seen; !errors.Is(cause, errNeedsLock) {
			n.predictable = 0
		}
		if !undone {
			clear(n.endpoints)
		}
	}
	for _, row := range t.touched {
		if t.cluster != nil && !undone {
			t.inDoubt.add(row.EndpointLifecycle)
		}
		row.Endpoint, row.turn = row.turn.before, nil
	}
}
