package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tidy removes what only served entries that have gone.
func (r *retaining) tidy(scope webhook.Scope) error {
	n, err := r.readNamespace(r.ctx, r, scope.Namespace)
	if err != nil {
		return err
	}
	trimmed := n.Span().UpTo(n.Trimmed)
	return cmp.Or(
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeleteAttemptLog(trimmed, taskRows, deleted) }),
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeletePostings(trimmed, taskRows, deleted) }),
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeleteReplacedURLs(&n, taskRows, deleted) }),
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeleteBatches(trimmed, taskRows, deleted) }),
		r.dropDeletedEndpoints(&n), r.dropClockSteps(&n))
}

// deleteAll repeats a statement that deletes up to taskRows rows. Nothing else writes those, so it takes no lock.
func (r *retaining) deleteAll(statement func(deleted *[]int64) database.Statement) error {
	for {
		var deleted []int64
		began := time.Now()
		err := r.db.Write(r.ctx, func(tx database.Tx) error { return tx.Send(r.ctx, statement(&deleted)) })
		if err != nil || len(deleted) < taskRows {
			return err
		}
		r.rest(time.Since(began))
	}
}

func (r *retaining) dropDeletedEndpoints(n *schema.Namespace) error {
	var some []schema.Endpoint
	if err := r.run(r.sql.SpentEndpoints(n, 1, &some)); err != nil || len(some) == 0 {
		return err
	}
	// Only postings show which endpoints the remaining entries name.
	scope := webhook.Scope{Namespace: n.Name}
	expanded, err := r.expand(r.ctx, scope)
	if err == nil {
		err = r.index(r.ctx, expanded, 1)
	}
	if err != nil {
		return err
	}
	return r.task(r.ctx, scope, nil, taskRows, func(t *txn, n *namespaceRow) error {
		var spent []schema.Endpoint
		if err := t.tx.Run(t.ctx, t.sql.SpentEndpoints(&n.Namespace, maxRemovedWidth, &spent)); err != nil || len(spent) == 0 {
			return err
		}
		numbers := make([]int64, len(spent))
		for i := range spent {
			numbers[i] = spent[i].Number
		}
		n.purgeEndpoints()
		return t.tx.Send(t.ctx, t.sql.DeleteEndpoints(numbers), t.sql.DeleteURLs(numbers))
	})
}

// dropClockSteps forgets the steps that no entry precedes any more.
func (r *retaining) dropClockSteps(n *schema.Namespace) error {
	if len(n.ClockSteps) == 0 {
		return nil
	}
	var first []schema.Extent
	if err := r.run(r.sql.Extents(n.Span(), 1, &first)); err != nil || len(first) == 0 || first[0].Position <= n.ClockSteps[0] {
		return err
	}
	return r.task(r.ctx, webhook.Scope{Namespace: n.Name}, nil, 1, func(_ *txn, n *namespaceRow) error {
		n.ClockSteps = slices.DeleteFunc(slices.Clone(n.ClockSteps), func(step int64) bool { return step < first[0].Position })
		return nil
	})
}

// Reclaim gives space that retention or erasure has freed back to the file system, and returns how many
// bytes. After each batch, rest is told how long that took.
func (s *Store) Reclaim(ctx context.Context, rest func(worked time.Duration)) (total int64, err error) {
	for ctx.Err() == nil {
		began := time.Now()
		bytes, err := s.db.Reclaim(ctx)
		if total += bytes; err != nil || bytes == 0 {
			return total, unavailable(err)
		}
		rest(time.Since(began))
	}
	return total, unavailable(ctx.Err())
}
