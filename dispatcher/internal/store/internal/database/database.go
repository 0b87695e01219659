// Package database is what the store needs of SQLite or PostgreSQL. The SQL above it is shared: it uses
// $n placeholders, and only integers, text and bytes, never NULL.
package database

import (
	"context"
	"errors"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Database is one open database.
type Database interface {
	// Reader returns the connections kept for a purpose.
	Reader(Purpose) Querier
	// Write runs fn in a transaction and returns once that is durable.
	Write(ctx context.Context, fn func(Tx) error) error
	// Snapshot runs fn on a consistent, read-only view.
	Snapshot(ctx context.Context, fn func(Querier) error) error
	Dialect() Dialect
	// Join makes this process one of the store's dispatchers until the Cluster is left.
	Join(ctx context.Context) (Cluster, error)
	Space(ctx context.Context) (Space, error)
	// Reclaim gives some unused space back to the file system, and reports how many bytes.
	Reclaim(ctx context.Context) (int64, error)
	// Scrub returns once the database's files hold no byte of what was deleted before the call.
	Scrub(ctx context.Context) error
	// Fullness needs no I/O.
	Fullness() Fullness
	Close() error
}

// Fullness says which writes a database has no room for. It keeps its last room for those that remove data.
type Fullness int32

// A database that is full for outcomes is full for events too.
const (
	HasRoom Fullness = iota
	FullForEvents
	FullForOutcomes
)

// Purpose keeps users' reads and the dispatcher's own on different connections.
type Purpose int

// The purposes, and the connections that users' reads have.
const (
	ForUsers Purpose = iota
	ForSending
	// ForWriter is for the writer's reads outside a transaction, which must not wait behind the lanes'.
	ForWriter

	// Six is the least that leaves one for another tenant and one for another namespace.
	UserConnections = 6
)

// RemoteWriters is how many transactions of different namespaces a dispatcher has in flight on a remote database.
const RemoteWriters = 4

// Space is a store's disk use, in bytes.
type Space struct {
	// Size is what holds data, and Room how much more would fit.
	Size, Room int64
	// RoomKnown is false for a server that was given no limit, since SQL cannot see its disk.
	RoomKnown bool
}

// ErrOptimisticConflict is the error of a transaction that assumed what was not so. Nothing of it has committed.
var ErrOptimisticConflict = errors.New("a row was not as expected")

// Unavailable gives a failure of the database its kind. It returns nil and refusals as they are.
func Unavailable(err error) error {
	if err == nil || webhook.KindOf(err) != webhook.Internal {
		return err
	}
	return &webhook.Error{Kind: webhook.Unavailable, Message: "the store is unavailable", Cause: err}
}

// Scanner copies the columns of the current row.
type Scanner interface {
	Scan(dest ...any) error
}

// Row holds an int64, a string or a []byte for each column or placeholder.
type Row []any

// Statement is SQL with its arguments. Each, which may be nil, is called for every row.
type Statement struct {
	SQL  string
	Args Row
	Each func(Scanner) error
}

// Querier runs statements in order, in one round trip. It passes over those without SQL.
type Querier interface {
	Run(ctx context.Context, statements ...Statement) error
}

// Tx is a write transaction. Send and Insert may hold their statements back to save a round trip; those
// still run in order, and their error fails a later call or the commit.
type Tx interface {
	Querier
	Send(ctx context.Context, statements ...Statement) error
	Insert(ctx context.Context, table *Table, rows []Row) error
}

// Dialect spells the few constructs that the two databases do not share.
type Dialect interface {
	// Remote is true where other dispatchers may write too, and a round trip costs more than a statement.
	Remote() bool
	// In is the operator that tests membership in the list bound to placeholder.
	In(placeholder string) string
	// Listed is a table named listed, whose column value has the integers bound to placeholder.
	Listed(placeholder string) string
	// Ints and Texts encode a list.
	Ints(values []int64) any
	Texts(values []string) any
	// ForUpdate ends a SELECT whose rows stay locked until commit.
	ForUpdate() string
	// Using follows a table's name to choose its index, or with "" its primary key, where the planner
	// has no statistics.
	Using(index string) string
}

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

// Table describes a bulk write.
type Table struct {
	Name    string
	Columns []Column
	// Replaces makes a row replace the one that has the same first column.
	Replaces bool
	// Conflict, if set, follows ON CONFLICT in place of that.
	Conflict string
	// Select, which only a remote database takes, computes the rows to insert from the table given,
	// whose columns are c0 to cN.
	Select string
}

// ColumnList returns the names of the columns, separated by commas.
func (t *Table) ColumnList() string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

// OnConflict is the clause that ends an insert.
func (t *Table) OnConflict() string {
	if t.Conflict != "" {
		return ` ON CONFLICT ` + t.Conflict
	}
	if !t.Replaces {
		return ""
	}
	var terms []string
	for _, c := range t.Columns[1:] {
		terms = append(terms, c.Name+" = excluded."+c.Name)
	}
	return ` ON CONFLICT (` + t.Columns[0].Name + `) DO UPDATE SET ` + strings.Join(terms, ", ")
}

// Cluster is this dispatcher's place among those that share the store.
type Cluster interface {
	// Session is the identity under which leases are taken now. It is replaced if it lapses.
	Session() Session
	// Confirm makes a transaction fail unless it runs on the server on which the session began. Another
	// one may lack commits that the session has seen.
	Confirm(ctx context.Context, tx Tx, s Session) error
	// Peers lists the live sessions, this one included, by id.
	Peers(ctx context.Context, q Querier) ([]Peer, error)
	// Advertise tells the peers how many endpoints keep this dispatcher busy.
	Advertise(busy int)
	// Wake asks a peer to look at an endpoint. It may be lost, and never blocks.
	Wake(session, endpointID string)
	// Woken yields the endpoints that peers have asked this dispatcher to look at.
	Woken() <-chan string
	// Published tells a peer that a namespace has new deliveries for it. It may be lost, and never blocks.
	Published(session, namespace string)
	// Arrivals yields the namespaces that peers have published to, and now and then "" for any.
	Arrivals() <-chan string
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

// Signal wakes one goroutine. Signals coalesce.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
