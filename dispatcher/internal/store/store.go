// Package store keeps events, deliveries, attempts and the exact failure counters in SQL.
//
// Every write goes through one writer, which commits whatever has queued as one transaction. That
// transaction first locks the counter row of each namespace it touches, in sorted order. This one
// lock makes positions commit in order and serialises every change to the namespace's endpoints,
// leases included, across all replicas.
//
// Errors are *webhook.Error; a failure of the database has the kind Unavailable.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Hooks connect the writer to the rest of the dispatcher. They run on the writer's goroutine, in
// commit order, so they must not block or write to the store. Any may be nil.
type Hooks struct {
	// Grant receives, after each commit, the endpoints it touched that this dispatcher holds.
	// Without it the store takes no leases.
	Grant func(Grant)
	// Changed receives, after each commit, the endpoints whose counter or lifecycle it changed.
	Changed func(webhook.EndpointState)
	// Announce turns a notice into an operational event, which commits with its cause. It returns
	// false if nobody subscribes.
	Announce func(webhook.Notice) (webhook.Publication, bool)
	// Committed reports each transaction: the requests it carried, how long it took, and its error.
	Committed func(requests int, took time.Duration, err error)
	// Waited is told of waits for the store's shared resources. It runs on the goroutine that waited.
	Waited fair.Observer
}

// Store is safe for concurrent use. Reads work at once; writes need Start.
type Store struct {
	db      Database
	dialect Dialect
	clock   clock.PassiveClock
	hooks   Hooks
	// cluster is nil in a store that takes no leases.
	cluster Cluster
	// draining stops the store from taking new leases.
	draining atomic.Bool

	queue   *queue
	stopped sync.WaitGroup
	// accounts belongs to the writer's goroutine.
	accounts         map[string]*namespaceRow
	inDoubtEndpoints inDoubtEndpoints
	cutoffs          chan struct{}
}

// New returns a store on a migrated database, which it then owns.
func New(db Database, clk clock.PassiveClock) *Store {
	return &Store{
		db: db, dialect: db.Dialect(), clock: clk,
		queue: newQueue(), accounts: map[string]*namespaceRow{}, cutoffs: make(chan struct{}, 1),
	}
}

// Start starts the writer. With a Grant hook, it first joins the store's dispatchers.
func (s *Store) Start(ctx context.Context, hooks Hooks) error {
	if hooks.Grant != nil {
		cluster, err := s.db.Join(ctx)
		if err != nil {
			return fmt.Errorf("joining the store's dispatchers: %w", err)
		}
		s.cluster = cluster
	}
	s.hooks = hooks
	s.stopped.Go(s.write)
	return nil
}

// Close commits what has queued, gives up all leases and closes the database.
func (s *Store) Close() error {
	s.queue.close()
	s.stopped.Wait()
	var left error
	if s.cluster != nil {
		ctx, cancel := context.WithTimeout(context.Background(), commitWaitTimeout)
		defer cancel()
		left = s.cluster.Leave(ctx)
	}
	return errors.Join(left, s.db.Close())
}

// unavailable gives a failure of the database its kind, and passes refusals through.
func unavailable(err error) error {
	if err == nil || webhook.KindOf(err) != webhook.Internal {
		return err
	}
	return &webhook.Error{Kind: webhook.Unavailable, Message: "the store is unavailable", Cause: err}
}
