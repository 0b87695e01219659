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
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// What those who open a store, or send from it, see of its database.
type (
	// Database is SQLite or PostgreSQL.
	Database = database.Database
	// Cluster is this dispatcher's place among those that share the store.
	Cluster = database.Cluster
	// Session is a stretch of time in which a dispatcher is known to be alive.
	Session = database.Session
	// Peer is a live session.
	Peer = database.Peer
	// Space is the store's disk use.
	Space = database.Space
)

// Hooks connect the writer to the rest of the dispatcher. They run on the writer's goroutine, in
// commit order, so they must not block or write to the store. Any may be nil.
type Hooks struct {
	// Grant receives, after each commit, the endpoints it touched that this dispatcher holds.
	// Without it the store takes no leases.
	Grant func(Grant)
	// Changed receives, after each commit, the endpoints whose counter or lifecycle it changed.
	Changed func(webhook.EndpointState)
	// Announce turns a notice into the operational events that have subscribers. They commit with their cause.
	Announce func(webhook.Notice) []webhook.Publication
	// Committed reports each transaction: the requests it carried, how long it took, and its error.
	Committed func(requests int, took time.Duration, err error)
	// Waited is told of waits for the store's shared resources, on any goroutine.
	Waited fair.Observer
	// LedgerChanged is called after a revocation, suspension or erasure has committed, on its caller's goroutine,
	// which waits for it. It may use the store.
	LedgerChanged func(ctx context.Context, namespace string)
}

// Converter brings single events over from an earlier format, ahead of the rest of its history.
type Converter interface {
	// ConvertID converts the event that an event's or a delivery's id belongs to, if there is one.
	ConvertID(ctx context.Context, id string) error
	// ConvertKeys converts the events that have the publications' idempotency keys.
	ConvertKeys(ctx context.Context, namespace string, events []webhook.Publication) error
}

// Store is safe for concurrent use once it has been started.
type Store struct {
	db    Database
	sql   schema.SQL
	codec *schema.Codec
	clock clock.PassiveClock
	hooks Hooks
	// own is the connections of the dispatcher's own reads.
	own database.Querier
	// converter is nil unless a migration is under way.
	converter Converter
	// cluster is nil in a store that takes no leases.
	cluster Cluster
	// draining stops the store from taking new leases.
	draining atomic.Bool

	queue        *commit.Queue[work]
	connections  *fair.Pool
	fanOut       *fair.Pool
	textSearches *fair.Pool
	// background ends when the store closes, which waits for running.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup

	writer           writerState
	inDoubt          inDoubtEndpoints
	arrivals         arrivals
	expansions       expansions
	awaiters         awaiters
	bookmarks        bookmarks
	cutoffs, growths chan struct{}
}

// New returns a store on a migrated database, which it then owns.
func New(db Database, clk clock.PassiveClock) *Store {
	s := &Store{
		db: db, sql: schema.SQL{Dialect: db.Dialect()}, clock: clk, own: db.Reader(database.ForSending),
		queue: commit.NewQueue[work](), cutoffs: make(chan struct{}, 1), growths: make(chan struct{}, 1),
		awaiters: awaiters{all: map[*awaiter]bool{}, changed: make(chan struct{}, 1)},
	}
	s.background, s.stop = context.WithCancel(context.Background())
	return s
}

// ConvertOnDemand must precede Start.
func (s *Store) ConvertOnDemand(c Converter) { s.converter = c }

// Start starts the writer. With a Grant hook, it first joins the store's dispatchers.
func (s *Store) Start(ctx context.Context, hooks Hooks) error {
	var secret []byte
	if err := s.own.Run(ctx, s.sql.Secret(&secret)); err != nil {
		return unavailable(err)
	}
	s.codec, s.hooks, s.queue.Observe = schema.NewCodec(secret), hooks, hooks.Waited
	s.connections = fair.NewPool("read_connections", database.UserConnections, hooks.Waited)
	s.fanOut = fair.NewPool("fan_out", maxUnexpanded, hooks.Waited)
	s.textSearches = fair.NewPool("payload_searches", maxTextSearches, hooks.Waited)
	if hooks.Grant != nil {
		cluster, err := s.db.Join(ctx)
		if err != nil {
			return unavailable(fmt.Errorf("joining the store's dispatchers: %w", err))
		}
		s.cluster = cluster
		s.running.Go(s.followPeers)
	}
	s.running.Go(s.serveAwaiters)
	s.running.Go(func() { s.queue.Run(s.transact, hooks.Committed) })
	return nil
}

// Close commits what has queued, gives up all leases and closes the database.
func (s *Store) Close() error {
	s.stop()
	s.queue.Close()
	s.running.Wait()
	var left error
	if s.cluster != nil {
		ctx, cancel := context.WithTimeout(context.Background(), commit.WaitTimeout)
		defer cancel()
		left = s.cluster.Leave(ctx)
	}
	return errors.Join(left, s.db.Close())
}

// currentSession is nil in a store that takes no leases.
func (s *Store) currentSession() Session {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Session()
}

// Space returns the store's disk use.
func (s *Store) Space(ctx context.Context) (Space, error) {
	space, err := s.db.Space(ctx)
	return space, unavailable(err)
}

// unavailable gives a failure of the database its kind, and passes refusals through.
func unavailable(err error) error {
	if err == nil || webhook.KindOf(err) != webhook.Internal {
		return err
	}
	return &webhook.Error{Kind: webhook.Unavailable, Message: "the store is unavailable", Cause: err}
}

// signal never blocks: one that is not yet heard stands for any number.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
