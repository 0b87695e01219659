package commit

import (
	"context"
	"time"
)

const (
	// commitTimeout bounds a transaction, so that a connection gone silent cannot stall the writer.
	// timePerCost gives a very large one the time that it needs.
	commitTimeout = 10 * time.Second
	timePerCost   = 200 * time.Microsecond

	// minPublishersToLinger is the number of publishers in one commit from which the writer waits for
	// them to come back. It waits no longer than four times what that commit took, or than maxLinger.
	minPublishersToLinger = 16
	maxLinger             = 5 * time.Millisecond
)

// Transact runs a batch as one transaction. If that commits, it returns what to do next on the
// writer's goroutine, before any request but a publish is answered.
type Transact[T any] func(ctx context.Context, batch []*Request[T]) (announce func(), err error)

// Run is the writer's loop. It tells committed, which may be nil, of each transaction.
func (q *Queue[T]) Run(transact Transact[T], committed func(requests int, took time.Duration, err error)) {
	size := newSizer()
	var took time.Duration
	for {
		batch, open := q.take(size.budget, took)
		if !open {
			return
		}
		if len(batch) == 0 {
			continue
		}
		cost := 0
		for _, r := range batch {
			cost += r.Cost
		}
		ctx, cancel := context.WithTimeout(context.Background(), commitTimeout+time.Duration(cost)*timePerCost)
		began := time.Now()
		announce, err := transact(ctx, batch)
		took = time.Since(began)
		cancel()
		if committed != nil {
			committed(len(batch), took, err)
		}
		if err == nil {
			size.learn(cost, took)
			batch = q.ackAndLinger(batch, min(4*took, maxLinger))
			announce()
		}
		for _, r := range batch {
			if err != nil {
				r.Err = err
			}
			close(r.done)
		}
	}
}

// ackAndLinger answers many publishers before the lanes get their deliveries, and waits for most of
// them to come back. The next commit is then a large one, and runs while those deliveries are sent.
// It returns the requests that it has not answered.
func (q *Queue[T]) ackAndLinger(batch []*Request[T], limit time.Duration) []*Request[T] {
	others := make([]*Request[T], 0, len(batch))
	for _, r := range batch {
		if r.Kind != Publish {
			others = append(others, r)
		}
	}
	publishers := len(batch) - len(others)
	if publishers < minPublishersToLinger {
		return batch
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.awaited = q.publishes + publishers*9/10
	for _, r := range batch {
		if r.Kind == Publish {
			close(r.done)
		}
	}
	expired := false
	defer time.AfterFunc(limit, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		expired = true
		q.arrived.Signal()
	}).Stop()
	for q.publishes < q.awaited && !expired && !q.closed {
		q.arrived.Wait()
	}
	q.awaited = 0
	return others
}
