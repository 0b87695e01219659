// Package store opens a store and connects its parts, which keep events, deliveries, attempts and the exact
// failure counters in SQL. Every part writes through the one writer in internal/writer.
//
// Errors are *webhook.Error; a failure of the database has the kind Unavailable.
package store

import (
	"context"
	"errors"
	"sync"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/encryption"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/ledger"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
)

// These types are shared by the store's parts.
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
	// Hooks connect the writer to the rest of the dispatcher.
	Hooks = writer.Hooks
	// Period is the creation times that a query selects.
	Period = reader.Period
	// Page is part of a list.
	Page[T any] = reader.Page[T]
)

// Store is the parts of one open store. They are safe for concurrent use once it has been started.
type Store struct {
	Publisher    *queue.Publisher
	Copier       *queue.Copier
	Queue        *queue.Queue
	Endpoints    *queue.Endpoints
	Expander     *queue.Expander
	History      *history.History
	FieldRecords *history.Fields
	Meter        *usage.Meter
	Trail        *audit.Trail
	Tenancy      *tenancy.Tenancy
	SignIns      *tenancy.SignIns
	Mail         *mailqueue.Queue
	Retention    *retention.Retention
	Eraser       *erasure.Eraser
	Ledgers      *ledger.Ledger
	Namespaces   *ledger.Identities
	Keys         *encryption.Keeper
	Encrypter    *encryption.Converter

	db     *reader.DB
	writer *writer.Writer
	// background ends when the store closes, which waits for running.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
}

// New returns a store on a migrated database, which it then owns.
func New(migrated Database, clk clock.PassiveClock) *Store {
	db := reader.New(migrated, clk)
	s := &Store{db: db}
	s.background, s.stop = context.WithCancel(context.Background())
	s.History = history.New(s.background, db)
	s.writer = writer.New(db, s.History.NotifyAwaiters)
	s.FieldRecords = history.NewFields(db, s.writer, s.History)
	s.Expander = queue.NewExpander(db, s.writer)
	s.Publisher = queue.NewPublisher(s.background, db, s.writer, s.Expander)
	s.Copier = queue.NewCopier(db, s.writer, s.Expander, s.History)
	s.Queue = queue.New(db, s.writer, s.Expander, s.History)
	s.Endpoints = queue.NewEndpoints(db, s.writer)
	s.Meter = usage.New(db, s.writer)
	s.Trail = audit.New(db, s.writer)
	s.Tenancy = tenancy.New(db, s.writer)
	s.SignIns = tenancy.NewSignIns(db)
	s.Mail = mailqueue.New(db, s.writer)
	s.Retention = retention.New(db, s.writer, s.Expander, s.Trail)
	s.Eraser = erasure.New(db, s.writer, s.Trail, s.Tenancy, s.Retention)
	s.Ledgers = ledger.New(db, s.writer, s.Eraser)
	s.Namespaces = ledger.NewIdentities(db)
	s.Keys = encryption.NewKeeper(db, s.writer)
	s.Encrypter = encryption.NewConverter(db, s.writer)
	return s
}

// ConvertOnDemand lets reads and publishes convert the events that they need ahead of a migration. It must precede Start.
func (s *Store) ConvertOnDemand(c reader.Converter) { s.db.Converter = c }

// Start starts the writer. With a Grant hook, it first joins the store's dispatchers.
func (s *Store) Start(ctx context.Context, hooks Hooks) error {
	if err := s.db.Start(ctx, hooks.Waited); err != nil {
		return err
	}
	if err := s.writer.Start(ctx, hooks); err != nil {
		return err
	}
	if s.writer.Cluster() != nil {
		s.running.Go(func() { s.writer.FollowPeers(s.background) })
	}
	s.running.Go(s.History.ServeAwaiters)
	s.running.Go(s.writer.Run)
	return nil
}

// Close commits what has queued, gives up all leases and closes the database.
func (s *Store) Close() error {
	s.stop()
	s.writer.Close()
	s.running.Wait()
	var left error
	if cluster := s.writer.Cluster(); cluster != nil {
		ctx, cancel := context.WithTimeout(context.Background(), commit.WaitTimeout)
		defer cancel()
		left = cluster.Leave(ctx)
	}
	return errors.Join(left, s.db.Database.Close())
}

// Space returns the store's disk use.
func (s *Store) Space(ctx context.Context) (Space, error) {
	space, err := s.db.Database.Space(ctx)
	return space, database.Unavailable(err)
}
