package store

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// RetryTolerance is how far ahead of the clock a retry may have been scheduled, and so how late it may be.
const RetryTolerance = time.Second

// RedateRetries finds the retries that were scheduled under a clock ahead of this one, and starts their
// intervals now. It covers the endpoints that this replica holds and, if asked, those that nobody holds.
// It returns how many retries it has moved.
func (s *Store) RedateRetries(ctx context.Context, wall clock.PassiveClock, unheld bool) (moved int, err error) {
	holders := []string{s.holder()}
	if unheld {
		holders = append(holders, "")
	}
	// All get the same start, so that a batch's members stay due together.
	for began := wall.Now(); ; {
		now := wall.Now()
		if now.Round(0).Before(began) {
			began = now
		}
		after := now.Add(RetryTolerance)
		var found []schema.MisdatedRetry
		if err := s.own.Run(ctx, s.sql.MisdatedRetries(after, holders, taskRows, &found)); err != nil || len(found) == 0 {
			return moved, unavailable(err)
		}
		byNamespace := map[string][]schema.MisdatedRetry{}
		for _, retry := range found {
			byNamespace[retry.Namespace] = append(byNamespace[retry.Namespace], retry)
		}
		for namespace, retries := range byNamespace {
			err := s.task(ctx, webhook.Scope{Namespace: namespace}, nil, 2*len(retries), func(t *txn, _ *namespaceRow) error {
				return t.restartRetries(retries, after, began)
			})
			if err != nil {
				return moved, err
			}
			moved += len(retries)
		}
	}
}

func (t *txn) restartRetries(retries []schema.MisdatedRetry, after, at time.Time) error {
	positions, endpoints := make([]int64, len(retries)), make([]int64, len(retries))
	for i, retry := range retries {
		positions[i], endpoints[i] = retry.Position, retry.Endpoint
	}
	// A holder then reads the new due times. An endpoint without one still has the old time in its row.
	if err := t.raiseEpochs(endpoints); err != nil {
		return err
	}
	for _, row := range t.touched {
		if row.Holder == "" && row.Epoch != row.turn.before.Epoch {
			t.markDue(row)
		}
	}
	return t.tx.Send(t.ctx, t.sql.RestartRetries(positions, after, at))
}
