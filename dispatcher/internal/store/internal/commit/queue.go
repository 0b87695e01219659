// Package commit is the writers' queues and loop: whatever queues during one commit forms the next, with
// turns for those who share the store and a bound on the time that a commit takes.
package commit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// WaitTimeout is how long a caller waits for a commit, so that a publisher hears 503 within 5 s.
	WaitTimeout = 4 * time.Second
	// taskWaitTimeout is longer, since a task that is given up is worked out again from the start.
	taskWaitTimeout = 30 * time.Second
	// maxQueuedBytes bounds the publishes that wait.
	maxQueuedBytes = 32 << 20

	resource = "commit_queue"
)

// Kind decides how a request queues.
type Kind int

const (
	// Bookkeeping is small, and is never left for a later commit on account of the other kinds.
	Bookkeeping Kind = iota
	// Publish takes turns with tasks.
	Publish
	// Task has a transaction to itself.
	Task
)

// Request is one caller's part of a transaction.
type Request[T any] struct {
	Work  T
	Kind  Kind
	Owner fair.Owner
	// Cost is about the number of rows that it writes, and Bytes the memory that a publish holds.
	Cost, Bytes int
	// Err is the request's own refusal, which the transaction may set.
	Err error

	queuedAt  time.Time
	round     int
	abandoned atomic.Bool
	done      chan struct{}
}

// Queue holds the requests that wait for one writer.
type Queue[T any] struct {
	// observer may be nil.
	observer fair.Observer
	bytes    *queuedBytes

	mu                 sync.Mutex
	arrived            sync.Cond
	bookkeeping, turns fair.Queue[*Request[T]]
	closed             bool
	// nextTask is the task whose turn came while the last batch was formed, or nil.
	nextTask *Request[T]
	// backlogged is true when the last batch had no room for all whose turn was to come.
	backlogged bool
	// round counts the batches taken.
	round int
	// publishes counts the publish requests ever added. The writer is not woken before awaited have been.
	publishes, awaited int
}

func newQueue[T any](bytes *queuedBytes) *Queue[T] {
	q := &Queue[T]{bytes: bytes}
	q.arrived.L = &q.mu
	return q
}

// Add queues a request whose commit nobody waits for.
func (q *Queue[T]) Add(r *Request[T]) error {
	r.done, r.queuedAt = make(chan struct{}), time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return webhook.Errorf(webhook.Unavailable, "the dispatcher is shutting down")
	case r.Bytes > 0 && !q.bytes.take(r.Owner, r.Bytes):
		q.observe(r, false)
		return webhook.Errorf(webhook.Unavailable, "writes are arriving faster than the store commits them: this sender's share of the commit queue is full")
	}
	r.round = q.round
	if r.Kind == Bookkeeping {
		q.bookkeeping.Push(r.Owner, r.Cost, r)
	} else {
		q.turns.Push(r.Owner, r.Cost, r)
	}
	if r.Kind == Publish {
		q.publishes++
	}
	if q.publishes >= q.awaited {
		q.arrived.Signal()
	}
	return nil
}

// Submit queues a request and waits for its commit. After an error the request may still commit,
// and the caller must not read anything that it writes.
func (q *Queue[T]) Submit(ctx context.Context, r *Request[T]) error {
	if err := q.Add(r); err != nil {
		return err
	}
	wait := WaitTimeout
	if r.Kind == Task {
		wait = taskWaitTimeout
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-r.done:
		return r.Err
	case <-ctx.Done():
		r.abandoned.Store(true)
		return ctx.Err()
	case <-timeout.C:
		r.abandoned.Store(true)
		q.observe(r, false)
		return webhook.Errorf(webhook.Unavailable, "the store did not commit in time")
	}
}

func (q *Queue[T]) observe(r *Request[T], granted bool) {
	if q.observer != nil {
		q.observer(resource, r.Owner, time.Since(r.queuedAt), granted)
	}
}

// Close makes Run return once what has queued has committed.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.arrived.Signal()
}

// take waits for requests and returns the next transaction's: up to budget of bookkeeping and as much
// of publishes, or one task. It returns false once the queue is closed and empty.
func (q *Queue[T]) take(budget int, lastCommit time.Duration) ([]*Request[T], bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.nextTask == nil && q.bookkeeping.Len()+q.turns.Len() == 0 {
		if q.closed {
			return nil, false
		}
		q.arrived.Wait()
	}
	defer func() { q.round++ }()
	task := q.nextTask
	q.nextTask = nil
	if task != nil && !task.abandoned.Load() {
		return []*Request[T]{task}, true
	}
	batch := make([]*Request[T], 0, min(q.bookkeeping.Len()+q.turns.Len(), 2*budget))
	cutoff := time.Now().Add(-q.longestUsefulWait(lastCommit))
	q.backlogged = false
	for cost := 0; ; {
		r, ok := q.turns.Peek()
		if !ok {
			break
		}
		if r.Kind == Publish && r.queuedAt.Before(cutoff) {
			r.abandoned.Store(true)
		}
		if r.abandoned.Load() {
			batch = q.pop(&q.turns, batch)
			continue
		}
		q.backlogged = cost >= budget
		if q.backlogged {
			break
		}
		if r.Kind == Task {
			if q.nextTask != nil {
				break
			}
			// The task leaves the queue now. Left there, it would be passed by each new publish of another
			// namespace, and hold up those of its own.
			q.nextTask, _ = q.turns.Pop()
			continue
		}
		batch, cost = q.pop(&q.turns, batch), cost+r.Cost
	}
	for cost := 0; cost < budget && q.bookkeeping.Len() > 0; {
		r, _ := q.bookkeeping.Peek()
		batch, cost = q.pop(&q.bookkeeping, batch), cost+r.Cost
	}
	if len(batch) == 0 && q.nextTask != nil {
		batch, q.nextTask = append(batch, q.nextTask), nil
	}
	return batch, true
}

// longestUsefulWait leaves a publish in a backlog the time to hear of its commit. The oldest go first, so
// otherwise each commit would hold only those about to time out, and their retries would keep it so.
func (q *Queue[T]) longestUsefulWait(lastCommit time.Duration) time.Duration {
	if !q.backlogged {
		return WaitTimeout
	}
	return max(WaitTimeout-2*lastCommit, WaitTimeout/2)
}

func (q *Queue[T]) pop(from *fair.Queue[*Request[T]], batch []*Request[T]) []*Request[T] {
	r, _ := from.Pop()
	if r.Bytes > 0 {
		q.bytes.give(r.Owner, r.Bytes)
	}
	if r.abandoned.Load() {
		return batch
	}
	if r.Kind == Publish && r.round != q.round {
		q.observe(r, true)
	}
	return append(batch, r)
}
