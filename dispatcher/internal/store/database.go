package store

import (
	"context"
	"errors"
	"time"
)

// Database is what differs between SQLite and PostgreSQL. The SQL around it is shared: it uses $n
// placeholders, and only integers, text and bytes, never NULL.
type Database interface {
	Querier
	// Write runs fn in a transaction and returns once that is durable.
	Write(ctx context.Context, fn func(Tx) error) error
	// Snapshot runs fn on a consistent, read-only view.
	Snapshot(ctx context.Context, fn func(Querier) error) error
	Dialect() Dialect
	// Join makes this process one of the store's dispatchers until the Cluster is left.
	Join(ctx context.Context) (Cluster, error)
	Close() error
}

// Remote is a Database to which a round trip costs more than a statement.
type Remote interface {
	// WriteOptimistic is Write, except that Update reports a match for every row without waiting. If one
	// does not match, nothing commits and the error is ErrWrongGuess.
	WriteOptimistic(ctx context.Context, fn func(Tx) error) error
}

// ErrWrongGuess is the error of a WriteOptimistic that may be repeated as a Write.
var ErrWrongGuess = errors.New("a row was not as expected")

// Scanner copies the columns of the current row.
type Scanner interface {
	Scan(dest ...any) error
}

// Querier runs a statement and calls each for every row.
type Querier interface {
	Query(ctx context.Context, each func(Scanner) error, sql string, args ...any) error
}

// Tx is a write transaction. Exec and Insert may hold their statement back to save a round trip; it
// still runs in order, and its error fails a later call or the commit.
type Tx interface {
	Querier
	Exec(ctx context.Context, sql string, args ...any) error
	Insert(ctx context.Context, table *Table, rows []Row) error
	// Update matches each row on the table's first Keys columns, sets the others, and reports which matched.
	Update(ctx context.Context, table *Table, rows []Row) ([]bool, error)
}

// Dialect spells the few constructs that the two databases do not share.
type Dialect interface {
	// In is the operator that tests membership in the list bound to placeholder.
	In(placeholder string) string
	// Ints and Texts encode a list for In.
	Ints(values []int64) any
	Texts(values []string) any
	// ForUpdate ends a SELECT whose rows stay locked until commit.
	ForUpdate() string
	// Using follows a table's name to choose its index, or with "" its primary key, where the planner
	// has no statistics.
	Using(index string) string
}

// Row holds an int64, a string or a []byte for each column of a Table.
type Row []any

// Type is a column's type.
type Type int

// The column types.
const (
	Int Type = iota
	Text
	Bytes
)

// Column is a name and a type.
type Column struct {
	Name string
	Type Type
}

// Table names the columns of a bulk write.
type Table struct {
	Name    string
	Keys    int
	Columns []Column
}

// Cluster is this dispatcher's place among those that share the store.
type Cluster interface {
	// Session is the identity under which leases are taken now. It is replaced if it lapses.
	Session() Session
	// Peers lists the live sessions, this one included.
	Peers(ctx context.Context, q Querier) ([]Peer, error)
	// Advertise tells the peers how many endpoints keep this dispatcher busy.
	Advertise(busy int)
	// Wake asks a peer to look at an endpoint. It may be lost, and never blocks.
	Wake(session, endpointID string)
	// Woken yields the endpoints that peers have asked this dispatcher to look at.
	Woken() <-chan string
	// Leave ends the session, which frees its leases at once.
	Leave(ctx context.Context) error
}

// Session is a stretch of time in which a dispatcher is known to be alive.
type Session interface {
	ID() string
	// Context is cancelled before any peer may take the session's leases.
	Context() context.Context
	// Alive reads the clock, so it is right even in a process that has just been thawed.
	Alive() bool
}

// Peer is a live session.
type Peer struct {
	Session string
	Busy    int
}

// micros and fromMicros convert between a time and its stored form, in which the zero time is 0.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(micros int64) time.Time {
	if micros <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// column collects the single column of every row.
func column[T int64 | string](ctx context.Context, q Querier, sql string, args ...any) ([]T, error) {
	var values []T
	err := q.Query(ctx, func(row Scanner) error {
		var value T
		err := row.Scan(&value)
		values = append(values, value)
		return err
	}, sql, args...)
	return values, err
}

// one scans a query's only row, and reports whether there was one.
func one(ctx context.Context, q Querier, dest Row, sql string, args ...any) (bool, error) {
	found := false
	err := q.Query(ctx, func(row Scanner) error {
		found = true
		return row.Scan(dest...)
	}, sql, args...)
	return found, err
}
