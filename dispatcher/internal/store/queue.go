package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// commitWaitTimeout is how long a caller waits for a commit, so that a publisher hears 503 within 5 s.
	commitWaitTimeout = 4 * time.Second
	// commitWaitPerRow gives a very large request the time that it needs.
	commitWaitPerRow = 200 * time.Microsecond

	maxBatchRows   = 2000
	maxBatchBytes  = 4 << 20
	maxQueuedBytes = 32 << 20
)

// request is one caller's share of a transaction. Exactly one of publish, outcome and run is set.
type request struct {
	namespace string
	// endpoints are the ids of the rows that it needs, which the writer reads in one query.
	endpoints   []string
	rows, bytes int

	publish *publishing
	outcome *Outcome
	run     func(*txn) error
	// alone keeps the request out of other requests' transactions, because its run has SQL of its own.
	alone bool

	abandoned atomic.Bool
	err       error
	done      chan struct{}
}

// queue holds the requests that wait for the writer.
type queue struct {
	mu      sync.Mutex
	arrived sync.Cond
	waiting []*request
	bytes   int
	closed  bool
	// publishes counts the publish requests ever added. The writer is not woken before awaited have been.
	publishes, awaited int
}

func newQueue() *queue {
	q := &queue{}
	q.arrived.L = &q.mu
	return q
}

func (q *queue) add(r *request) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return webhook.Errorf(webhook.Unavailable, "the dispatcher is shutting down")
	case r.bytes > 0 && q.bytes > 0 && q.bytes+r.bytes > maxQueuedBytes:
		return webhook.Errorf(webhook.Unavailable, "writes are arriving faster than the store commits them")
	}
	q.waiting = append(q.waiting, r)
	q.bytes += r.bytes
	if r.publish != nil {
		q.publishes++
	}
	if q.publishes >= q.awaited {
		q.arrived.Signal()
	}
	return nil
}

func (q *queue) published() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.publishes
}

// gather waits, for limit at most, until the count of publish requests has reached n.
func (q *queue) gather(n int, limit time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.awaited = n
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
}

// take waits for requests and returns the next transaction's share. It returns false once the
// queue is closed and empty.
func (q *queue) take() ([]*request, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 {
		if q.closed {
			return nil, false
		}
		q.arrived.Wait()
	}
	batch := make([]*request, 0, min(len(q.waiting), maxBatchRows))
	rest := q.waiting[:0]
	rows, bytes := 0, 0
	for _, r := range q.waiting {
		full := len(batch) > 0 && (batch[0].alone || r.alone || rows >= maxBatchRows || bytes >= maxBatchBytes)
		switch {
		case r.abandoned.Load():
		case full:
			rest = append(rest, r)
			continue
		default:
			batch = append(batch, r)
			rows, bytes = rows+r.rows+1, bytes+r.bytes
		}
		q.bytes -= r.bytes
	}
	clear(q.waiting[len(rest):])
	q.waiting = rest
	return batch, true
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.arrived.Signal()
}

// submit queues a request and waits for its commit. After an error the request may still commit,
// and the caller must not read anything that it writes.
func (s *Store) submit(ctx context.Context, r *request) error {
	r.done = make(chan struct{})
	if err := s.queue.add(r); err != nil {
		return err
	}
	timeout := time.NewTimer(commitWaitTimeout + time.Duration(r.rows)*commitWaitPerRow)
	defer timeout.Stop()
	select {
	case <-r.done:
		return unavailable(r.err)
	case <-ctx.Done():
		r.abandoned.Store(true)
		return unavailable(ctx.Err())
	case <-timeout.C:
		r.abandoned.Store(true)
		return webhook.Errorf(webhook.Unavailable, "the store did not commit in time")
	}
}

// edit runs fn on one endpoint's row, in a transaction shared with other requests.
func (s *Store) edit(ctx context.Context, v *webhook.View, fn func(*txn, *endpointRow) error) error {
	return s.submit(ctx, &request{namespace: v.Namespace, endpoints: []string{v.ID}, run: func(t *txn) error {
		row, err := t.endpoint(v)
		if err != nil {
			return err
		}
		return fn(t, row)
	}})
}

// task runs fn in a transaction of its own, under the namespace's lock. Chores that may wait set
// rows to the most that they touch.
func (s *Store) task(ctx context.Context, namespace string, rows int, fn func(*txn, *namespaceRow) error) error {
	return s.submit(ctx, &request{namespace: namespace, rows: rows, alone: true, run: func(t *txn) error {
		return fn(t, s.accounts[namespace])
	}})
}
