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

const (
	// targetWork is how long a batch's rows may take, beyond what any commit takes.
	targetWork = 20 * time.Millisecond

	minBudget, maxBudget = 256, 2048
)

// sizer finds the cost that fits into targetWork. A far server or a slow disk delays every commit alike,
// and smaller batches would not help with that, so it discounts the quickest recent commit.
type sizer struct {
	budget   int
	quickest time.Duration
}

func newSizer() *sizer { return &sizer{budget: maxBudget / 2, quickest: time.Hour} }

func (s *sizer) learn(cost int, took time.Duration) {
	s.quickest = min(took, s.quickest+s.quickest/100+time.Microsecond)
	if cost < minBudget {
		return
	}
	fits := int64(cost) * int64(targetWork) / int64(max(took-s.quickest, time.Microsecond))
	s.budget = (3*s.budget + int(min(max(fits, minBudget), maxBudget))) / 4
}
