package store

import (
	"context"
	"fmt"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Cutoffs signals that this process has committed a cut-off, which Sweep then has to act on.
func (s *Store) Cutoffs() <-chan struct{} { return s.cutoffs }

// Sweep marks failed the deliveries that wait below their endpoint's cut-off.
func (s *Store) Sweep(ctx context.Context) error {
	views, err := s.views(ctx, `WHERE swept < cutoff`)
	for i := 0; i < len(views) && err == nil; {
		done := false
		err = s.task(ctx, views[i].Namespace, maintenanceBatchSize, func(t *txn, _ *namespaceRow) error {
			row, err := t.endpoint(&views[i])
			if err != nil {
				return err
			}
			waiting, err := column[int64](t.ctx, t.tx, `SELECT position FROM deliveries `+t.dialect.Using("deliveries_waiting")+`
				WHERE endpoint = $1 AND status = 'pending' AND position <= $2 ORDER BY due_at, position LIMIT $3`,
				row.number, row.Cutoff, int64(maintenanceBatchSize))
			if err != nil {
				return err
			}
			if done = len(waiting) < maintenanceBatchSize; done {
				row.swept = row.Cutoff
			}
			return t.fail(waiting, row.CutoffError)
		})
		if err == nil && done {
			i++
		}
	}
	return err
}

// Retain makes one pass of retention. Deliveries created before horizon and still pending fail.
// An event created before it goes once all of its deliveries ended before it too, so that an expired
// or redelivered one can still be seen. After each batch, rest is told how long that took.
func (s *Store) Retain(ctx context.Context, horizon time.Time, rest func(worked time.Duration)) error {
	accounts, err := readAccounts(ctx, s.db, "")
	if err != nil {
		return unavailable(err)
	}
	for _, a := range accounts {
		for _, chore := range []struct {
			table *Table
			batch func(context.Context, string, span, time.Time) (int64, error)
		}{{deliveriesTable, s.expire}, {eventsTable, s.trim}} {
			sp, err := s.narrow(ctx, chore.table, a.span(), Period{Until: horizon})
			for err == nil && sp.after < sp.last {
				began := time.Now()
				sp.after, err = chore.batch(ctx, a.name, sp, horizon)
				rest(time.Since(began))
			}
			if err != nil {
				return unavailable(err)
			}
		}
	}
	return unavailable(s.dropDeleted(ctx))
}

// dropDeleted removes the rows of deleted endpoints once retention has passed their deletion and all
// of their deliveries. Until then such a row overrules a stale cache.
func (s *Store) dropDeleted(ctx context.Context) error {
	const spent = `deleted = 1 AND holder = '' AND cutoff <= (SELECT trimmed FROM namespaces WHERE name = endpoints.namespace)
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE endpoint = endpoints.number)`
	namespaces, err := column[string](ctx, s.db, `SELECT DISTINCT namespace FROM endpoints WHERE `+spent)
	for i := 0; i < len(namespaces) && err == nil; i++ {
		err = s.task(ctx, namespaces[i], maxRemovedRows, func(t *txn, a *namespaceRow) error {
			clear(a.endpoints)
			a.revision++
			return t.tx.Exec(t.ctx, `DELETE FROM endpoints WHERE number IN (SELECT number FROM endpoints
				WHERE number > $1 AND number <= $2 AND `+spent+` LIMIT $3)`, a.span().after, a.head, int64(maxRemovedRows))
		})
	}
	return err
}

// expire fails the first pending deliveries of a span, and returns the position that it has reached.
func (s *Store) expire(ctx context.Context, namespace string, sp span, _ time.Time) (int64, error) {
	waiting, err := column[int64](ctx, s.db, `SELECT position FROM deliveries `+s.dialect.Using("deliveries_by_status")+`
		WHERE status = 'pending' AND position > $1 AND position <= $2 ORDER BY position LIMIT $3`, sp.after, sp.last, int64(maintenanceBatchSize))
	if err != nil || len(waiting) == 0 {
		return sp.last, err
	}
	return waiting[len(waiting)-1], s.task(ctx, namespace, maintenanceBatchSize, func(t *txn, _ *namespaceRow) error {
		if err := t.unsettle(`d.position `+t.dialect.In("$1"), "", waiting); err != nil {
			return err
		}
		return t.fail(waiting, webhook.MessageExpired)
	})
}

// trim removes what it can of the first events of a span, and returns the position that it has reached.
func (s *Store) trim(ctx context.Context, namespace string, sp span, horizon time.Time) (int64, error) {
	front, err := column[int64](ctx, s.db, `SELECT position FROM events WHERE position > $1 AND position <= $2
		ORDER BY position LIMIT $3`, sp.after, sp.last, int64(maintenanceBatchSize))
	if err != nil || len(front) == 0 {
		return sp.last, err
	}
	sp.last = front[len(front)-1]
	spent := fmt.Sprintf(`SELECT position FROM events AS v WHERE position > $1 AND position <= $2 AND NOT EXISTS (
		SELECT 1 FROM deliveries AS d %s WHERE d.event = v.position AND (d.status = 'pending' OR d.updated_at >= $3))
		ORDER BY position`, s.dialect.Using("deliveries_by_event"))
	// Look before locking: a stretch of events that must stay should not cost publishers anything.
	if some, err := column[int64](ctx, s.db, spent+` LIMIT 1`, sp.after, sp.last, micros(horizon)); err != nil || len(some) == 0 {
		return sp.last, err
	}
	done := true
	err = s.task(ctx, namespace, maxRemovedRows, func(t *txn, a *namespaceRow) error {
		events, err := column[int64](t.ctx, t.tx, spent, sp.after, sp.last, micros(horizon))
		if err != nil || len(events) == 0 {
			return err
		}
		if done, err = t.remove(events); done {
			a.trimmed = max(a.trimmed, events[len(events)-1])
		}
		return err
	})
	if err != nil || !done {
		return sp.after, err
	}
	return sp.last, nil
}
