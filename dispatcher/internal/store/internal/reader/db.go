// Package reader reads the log for the other packages of the store. The log is the entries of events and of
// their copies, by position; each entry lists its deliveries.
package reader

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Converter brings single events over from an earlier format, ahead of the rest of its history.
type Converter interface {
	// ConvertID converts the event that an event's or a delivery's id belongs to, if there is one.
	ConvertID(ctx context.Context, id string) error
	// ConvertKeys converts the events that have the publications' idempotency keys.
	ConvertKeys(ctx context.Context, namespace string, events []webhook.Publication) error
}

// DB is an open database, with what every part of the store needs to read it.
type DB struct {
	Database database.Database
	SQL      schema.SQL
	Clock    clock.PassiveClock
	// Own is the connections of the dispatcher's own reads, which users' reads cannot use up.
	Own database.Querier
	// Converter is nil unless a migration is under way.
	Converter Converter
	// Codec makes and reads ids, cursors and tokens. It is nil before Start.
	Codec *schema.Codec

	waited      fair.Observer
	connections *fair.Pool
}

// New wraps a migrated database.
func New(db database.Database, clk clock.PassiveClock) *DB {
	d := &DB{Database: db, SQL: schema.SQL{Dialect: db.Dialect()}, Clock: clk, Own: db.Reader(database.ForSending)}
	d.connections = d.NewPool("read_connections", database.UserConnections)
	return d
}

// Start reads the store's secret. From then on waited, which may be nil, is told of waits for any pool.
func (d *DB) Start(ctx context.Context, waited fair.Observer) error {
	var secret []byte
	if err := d.Run(ctx, d.SQL.Secret(&secret)); err != nil {
		return database.Unavailable(err)
	}
	d.Codec, d.waited = schema.NewCodec(secret), waited
	return nil
}

// NewPool returns a pool of one of the store's shared resources.
func (d *DB) NewPool(resource string, capacity int) *fair.Pool {
	return fair.NewPool(resource, capacity, func(resource string, o fair.Owner, waited time.Duration, granted bool) {
		if d.waited != nil {
			d.waited(resource, o, waited, granted)
		}
	})
}

// Run runs statements on the dispatcher's own connections.
func (d *DB) Run(ctx context.Context, statements ...database.Statement) error {
	return d.Own.Run(ctx, statements...)
}

// Log reads the log on the dispatcher's own connections.
func (d *DB) Log(ctx context.Context) Log { return d.LogOn(ctx, d.Own) }

// LogOn reads the log through q, which may be a transaction.
func (d *DB) LogOn(ctx context.Context, q database.Querier) Log {
	return Log{Ctx: ctx, SQL: d.SQL, q: q}
}

// Search begins a read for a user of a scope.
func (d *DB) Search(ctx context.Context, scope webhook.Scope) *Search {
	return d.SearchAs(ctx, fair.Owner{Namespace: scope.Namespace, Tenant: scope.Tenant})
}

// SearchAs begins a read that counts against an owner's share of the users' connections.
func (d *DB) SearchAs(ctx context.Context, owner fair.Owner) *Search {
	return &Search{Log: d.LogOn(ctx, userQuerier{d, owner}), DB: d, Owner: owner, Deadline: time.Now().Add(SearchTimeout)}
}

// IsInFuture is true of a time that only a wrong clock can have given.
func (d *DB) IsInFuture(at time.Time) bool { return at.After(d.Clock.Now().Add(schema.ClockTolerance)) }

// userQuerier waits for its owner's turn at a connection before each round trip.
type userQuerier struct {
	db    *DB
	owner fair.Owner
}

func (u userQuerier) Run(ctx context.Context, statements ...database.Statement) error {
	if !slices.ContainsFunc(statements, func(st database.Statement) bool { return st.SQL != "" }) {
		return nil
	}
	if !u.db.connections.Acquire(ctx, u.owner, 1, ConnectionTimeout) {
		return webhook.Errorf(webhook.Unavailable, "too many reads at once: this caller's share of the store's %d connections is in use", database.UserConnections)
	}
	defer u.db.connections.Release(u.owner, 1)
	return u.db.Database.Reader(database.ForUsers).Run(ctx, statements...)
}

// ErrConverting is the refusal of a read that reaches history which a migration has yet to convert.
var ErrConverting = webhook.Errorf(webhook.Unavailable, "this part of the history is still being converted after an upgrade; try again in a few minutes")

// CheckConverted refuses a span that reaches history which may still be in the earlier format only.
func CheckConverted(n *schema.Namespace, sp schema.Span) error {
	if !sp.UpTo(n.Unconverted).Empty() {
		return ErrConverting
	}
	return nil
}
