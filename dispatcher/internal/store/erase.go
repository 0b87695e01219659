package store

import (
	"context"
	"fmt"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// EraseEvent removes an event with its deliveries, attempts and idempotency key, or returns NotFound.
func (s *Store) EraseEvent(ctx context.Context, namespace, id string) error {
	e, err := s.findEvent(ctx, webhook.Scope{Namespace: namespace}, id)
	if err != nil {
		return err
	}
	return s.erase(ctx, namespace, []int64{e.position})
}

// EraseTenant removes the events that a tenant has now, in batches, and returns how many there were.
func (s *Store) EraseTenant(ctx context.Context, namespace, tenant string) (int, error) {
	if tenant == "" || !storable(tenant) {
		return 0, nil
	}
	return s.eraseEvents(ctx, namespace, tenant, "events_by_tenant")
}

// EraseNamespace removes all of a namespace's history, and returns how many events that was. The
// namespace's counter stays, so that no position is ever used twice.
func (s *Store) EraseNamespace(ctx context.Context, namespace string) (int, error) {
	a, err := s.readAccount(ctx, namespace)
	if err != nil {
		return 0, unavailable(err)
	}
	if a.number == 0 {
		return 0, webhook.Errorf(webhook.NotFound, "the store has never held history for namespace %q", namespace)
	}
	erased, err := s.eraseEvents(ctx, namespace, "", "")
	if err != nil {
		return erased, err
	}
	return erased, s.task(ctx, namespace, maintenanceBatchSize, func(t *txn, a *namespaceRow) error {
		clear(a.endpoints)
		a.revision++
		return t.tx.Exec(t.ctx, `DELETE FROM endpoints WHERE number > $1 AND number <= $2
			AND NOT EXISTS (SELECT 1 FROM deliveries WHERE endpoint = endpoints.number)`, a.span().after, a.head)
	})
}

func (s *Store) eraseEvents(ctx context.Context, namespace, tenant, index string) (int, error) {
	a, err := s.readAccount(ctx, namespace)
	if err != nil {
		return 0, unavailable(err)
	}
	for sp, erased := a.span(), 0; ; {
		var where conditions
		where.within("position", sp)
		where.equal("tenant", tenant)
		events, err := column[int64](ctx, s.db, fmt.Sprintf(`SELECT position FROM events %s %s ORDER BY position LIMIT %d`,
			s.dialect.Using(index), &where, maintenanceBatchSize), where.args...)
		if err != nil || len(events) == 0 {
			return erased, unavailable(err)
		}
		began := time.Now()
		if err := s.erase(ctx, namespace, events); err != nil {
			return erased, err
		}
		// This may run in a process of its own, and SQLite's lock is not fair to one that waits for it.
		time.Sleep(min(time.Since(began), time.Second))
		sp.after, erased = events[len(events)-1], erased+len(events)
	}
}

// erase removes events whatever their deliveries' state.
func (s *Store) erase(ctx context.Context, namespace string, events []int64) error {
	for done := false; !done; {
		err := s.task(ctx, namespace, maxRemovedRows, func(t *txn, _ *namespaceRow) error {
			err := t.unsettle(`d.event `+t.dialect.In("$1"), "deliveries_by_event", events)
			if err == nil {
				done, err = t.remove(events)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// maxRemovedRows bounds one transaction's share of events that had very many deliveries.
const maxRemovedRows = 4 * maintenanceBatchSize

// remove deletes some of the events' deliveries, and the events once none is left. It reports whether it got that far.
func (t *txn) remove(events []int64) (bool, error) {
	var deliveries, succeeded []int64
	err := t.tx.Query(t.ctx, func(row Scanner) error {
		var delivery, lastAttempt int64
		err := row.Scan(&delivery, &lastAttempt)
		deliveries, succeeded = append(deliveries, delivery), append(succeeded, lastAttempt)
		return err
	}, `SELECT position, last_attempt FROM deliveries `+t.dialect.Using("deliveries_by_event")+`
		WHERE event `+t.dialect.In("$1")+` LIMIT $2`, t.dialect.Ints(events), int64(maxRemovedRows))
	if err != nil {
		return false, err
	}
	done := len(deliveries) < maxRemovedRows
	if !done {
		events = nil
	}
	for _, step := range []struct {
		from string
		keys []int64
	}{
		{`attempts WHERE position `, succeeded},
		{`attempts WHERE failed = 1 AND delivery `, deliveries},
		{`deliveries WHERE position `, deliveries},
		{`events WHERE position `, events},
	} {
		if err := t.tx.Exec(t.ctx, `DELETE FROM `+step.from+t.dialect.In("$1"), t.dialect.Ints(step.keys)); err != nil {
			return false, err
		}
	}
	return done, nil
}

// unsettle makes the holders of the pending deliveries d that match drop what they keep in memory.
func (t *txn) unsettle(match, index string, keys []int64) error {
	stored, err := readEndpoints(t.ctx, t.tx, `WHERE number IN (SELECT d.endpoint FROM deliveries AS d `+t.dialect.Using(index)+`
		WHERE `+match+` AND d.status = 'pending')`, t.dialect.Ints(keys))
	if err != nil {
		return err
	}
	for i := range stored {
		row, err := t.endpoint(&stored[i].View)
		if err != nil {
			return err
		}
		row.epoch++
	}
	return nil
}
