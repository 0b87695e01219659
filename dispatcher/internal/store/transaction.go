package store

import (
	"context"
	"errors"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// txn is one transaction in progress. Rows to insert collect in it and are written in bulk.
type txn struct {
	*Store

	ctx context.Context
	tx  Tx
	now time.Time
	// session is nil in a store that takes no leases.
	session Session
	peers   []Peer

	locked                       []*namespaceRow
	touched                      []*endpointRow
	notices                      []webhook.Notice
	events, deliveries, attempts []Row
}

// transact runs a batch as one transaction, which is left to announce if it has committed.
func (s *Store) transact(ctx context.Context, namespaces []string, batch []*request) (*txn, error) {
	if err := s.openAccounts(ctx, namespaces); err != nil {
		return nil, err
	}
	t := &txn{Store: s, ctx: ctx}
	if s.cluster != nil {
		t.session = s.cluster.Session()
	}
	write, lock := s.db.Write, t.lock
	if remote, ok := s.db.(Remote); ok && s.canWriteOptimistically(batch) {
		write, lock = remote.WriteOptimistic, t.lockOnGuess
	}
	err := write(ctx, func(tx Tx) error {
		t.tx = tx
		if err := lock(namespaces); err != nil {
			return err
		}
		return t.apply(batch)
	})
	if err != nil {
		t.forget(err)
	}
	return t, err
}

// apply runs a batch. A refusal fails only its own request; any other error fails them all.
func (t *txn) apply(batch []*request) error {
	t.now = t.clock.Now()
	if err := t.prefetch(batch); err != nil {
		return err
	}
	var outcomes, publishes []*request
	for _, r := range batch {
		switch {
		case r.outcome != nil:
			outcomes = append(outcomes, r)
		case r.publish != nil:
			publishes = append(publishes, r)
		}
	}
	if err := t.record(outcomes); err != nil {
		return err
	}
	// Edits precede this batch's deliveries, so a release that finds no work has not missed any.
	for _, r := range batch {
		if r.run == nil {
			continue
		}
		if r.err = r.run(t); r.err != nil && webhook.KindOf(r.err) == webhook.Internal {
			return r.err
		}
	}
	if err := t.publish(publishes); err != nil {
		return err
	}
	if err := t.raise(); err != nil {
		return err
	}
	return t.flush()
}

func (t *txn) flush() error {
	if err := t.saveEndpoints(); err != nil {
		return err
	}
	for _, bulk := range []struct {
		table *Table
		rows  []Row
	}{{eventsTable, t.events}, {deliveriesTable, t.deliveries}, {attemptsTable, t.attempts}} {
		if err := t.tx.Insert(t.ctx, bulk.table, bulk.rows); err != nil {
			return err
		}
	}
	for _, a := range t.locked {
		err := t.tx.Exec(t.ctx, `UPDATE namespaces SET head = $1, head_at = $2, trimmed = $3, revision = $4 WHERE number = $5`,
			a.head, a.headAt, a.trimmed, a.revision, a.number)
		if err != nil {
			return err
		}
	}
	return nil
}

// announce tells the hooks and the peers what has committed.
func (t *txn) announce() {
	for _, row := range t.touched {
		turn := row.turn
		row.turn = nil
		if row.EndpointState != turn.before.EndpointState && t.hooks.Changed != nil {
			t.hooks.Changed(row.EndpointState)
		}
		if row.Cutoff != turn.before.Cutoff {
			select {
			case t.cutoffs <- struct{}{}:
			default:
			}
		}
		if turn.acquired {
			t.inDoubtEndpoints.settle(row.ID)
		}
		switch {
		case t.holds(row):
			t.hooks.Grant(Grant{
				Lease: Lease{Session: t.session, Token: row.token}, State: row.EndpointState,
				Epoch: row.epoch, Backlog: turn.backlog, Jobs: turn.jobs,
			})
		case turn.markedDue && row.holder != "" && t.cluster != nil:
			t.cluster.Wake(row.holder, row.ID)
		}
	}
}

// forget drops the rows that a failed transaction changed in memory. It may have committed all the
// same, leaving work or a lease that no lane knows of, so its endpoints are in doubt.
func (t *txn) forget(cause error) {
	for _, a := range t.locked {
		clear(a.endpoints)
		a.undisturbed = 0
	}
	if t.cluster != nil && !errors.Is(cause, ErrWrongGuess) {
		for _, row := range t.touched {
			t.inDoubtEndpoints.add(row.View)
		}
	}
}
