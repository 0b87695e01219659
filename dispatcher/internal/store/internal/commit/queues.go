package commit

import (
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// Queues divides namespaces among several writers, each of which has a queue. A namespace keeps its queue, so its
// requests commit in the order that one writer would give them. The queues share one bound on their memory.
type Queues[T any] struct {
	all []*Queue[T]

	mu          sync.Mutex
	byNamespace map[string]*Queue[T]
}

// NewQueues returns empty queues for that many writers.
func NewQueues[T any](writers int) *Queues[T] {
	qs, bytes := &Queues[T]{byNamespace: map[string]*Queue[T]{}}, newQueuedBytes()
	for range writers {
		qs.all = append(qs.all, newQueue[T](bytes))
	}
	return qs
}

// Observe must be called before the queues are used, if at all. observer may be nil.
func (qs *Queues[T]) Observe(observer fair.Observer) {
	for _, q := range qs.all {
		q.observer = observer
	}
}

// Of returns a namespace's queue. New namespaces get the queues in turn, which spreads a few of them better than a hash would.
func (qs *Queues[T]) Of(namespace string) *Queue[T] {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.byNamespace[namespace]
	if q == nil {
		q = qs.all[len(qs.byNamespace)%len(qs.all)]
		qs.byNamespace[namespace] = q
	}
	return q
}

// Run runs each queue's writer on a goroutine of its own, with its own result of newTransact. They all call committed, which may be nil.
func (qs *Queues[T]) Run(newTransact func() Transact[T], committed func(requests int, took time.Duration, err error)) {
	var writers sync.WaitGroup
	for _, q := range qs.all {
		transact := newTransact()
		writers.Go(func() { q.Run(transact, committed) })
	}
	writers.Wait()
}

// Close makes Run return once what has queued has committed.
func (qs *Queues[T]) Close() {
	for _, q := range qs.all {
		q.Close()
	}
}

// queuedBytes shares out the memory of the publishes that wait in any of the queues.
type queuedBytes struct {
	mu     sync.Mutex
	shares *fair.Shares
}

func newQueuedBytes() *queuedBytes { return &queuedBytes{shares: fair.NewShares(maxQueuedBytes)} }

// take reports false, and takes nothing, if the owner's share has no room.
func (b *queuedBytes) take(o fair.Owner, bytes int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	admitted := b.shares.Admits(o, bytes)
	if admitted {
		b.shares.Take(o, bytes)
	}
	return admitted
}

func (b *queuedBytes) give(o fair.Owner, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shares.Give(o, bytes)
}
