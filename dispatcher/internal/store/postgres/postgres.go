// Package postgres is the store's database for any number of dispatchers.
package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	// migrationLock is the key of the advisory lock under which replicas migrate in turn.
	migrationLock = 0x656e7472656761

	// replanEvery is how many transactions a plan lasts, on average.
	replanEvery = 100

	duplicateTableCode = "42P07"

	connectTimeout = 5 * time.Second
	// readTimeout bounds a query on a connection that has gone silent.
	readTimeout = 15 * time.Second
)

// A dispatcher's connections do not depend on the size of its node. It has one more, which listens.
// The writers leave two of theirs for the session's renewal, notifications and the writes that take no lock.
const sendingConnections, writingConnections = 3, database.RemoteWriters + 2

// LimitParameter is the URL's parameter for the bytes that the store may take.
const LimitParameter = "entrega_max_bytes"

// Database implements database.Database.
type Database struct {
	// The pools are apart, so that slow lists cannot hold up sending, a commit or a session's renewal.
	users, sending, writes *pgxpool.Pool
	// direct is false behind a pooler.
	direct bool
	// limit is 0 if the URL gives none.
	limit int64
	// cluster is nil until Join.
	cluster atomic.Pointer[cluster]
}

// Open connects to the database at url and migrates it.
func Open(ctx context.Context, url string) (*Database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the PostgreSQL URL is not valid: %w", withoutURL(err))
	}
	db, conn := &Database{}, config.ConnConfig
	if text, given := conn.RuntimeParams[LimitParameter]; given {
		delete(conn.RuntimeParams, LimitParameter)
		if db.limit, err = strconv.ParseInt(text, 10, 64); err != nil || db.limit <= 0 {
			return nil, fmt.Errorf("the PostgreSQL URL is not valid: %s must be a whole number of bytes", LimitParameter)
		}
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "entrega"
	}
	// The default is the database's own encoding, and pgx needs UTF-8.
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.ValidateConnect, config.PingTimeout = requirePrimary, connectTimeout
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = database.UserConnections
	}
	if err := db.connect(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the PostgreSQL store: %w", err), db.Close())
	}
	return db, nil
}

var errStandby = errors.New("the server is read-only, as a standby is; Entrega needs the primary")

// requirePrimary keeps a standby's connection out of the pools, where it would stay and show the past.
func requirePrimary(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, `SHOW transaction_read_only`).ReadAll()
	if err == nil && string(results[0].Rows[0][0]) == "on" {
		return errStandby
	}
	return err
}

func (d *Database) connect(ctx context.Context, config *pgxpool.Config) (err error) {
	// Reads use unnamed statements, which are planned for their arguments and the tables' present size.
	conn, wanted := config.ConnConfig, config.ConnConfig.DefaultQueryExecMode
	if wanted == pgx.QueryExecModeCacheStatement {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if d.users, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
		return err
	}
	if d.direct, err = isDirect(ctx, d.users); err != nil {
		return err
	}
	// The others keep their statements and plans, unless a pooler might lose them.
	if d.direct {
		conn.DefaultQueryExecMode = wanted
	}
	config.MaxConns, config.MinConns, config.MinIdleConns = sendingConnections, 0, 0
	if d.sending, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
		return err
	}
	config.MaxConns = writingConnections
	if d.writes, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return err
	}
	err = d.migrate(ctx)
	if hasCode(err, duplicateTableCode) {
		return fmt.Errorf("%w; give Entrega a schema of its own, and name it in the URL as search_path=SCHEMA", err)
	}
	return err
}

// isDirect reports whether there is no pooler in the way. One makes up the process id that it announces.
func isDirect(ctx context.Context, pool *pgxpool.Pool) (direct bool, err error) {
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_backend_pid() = $1::bigint`, int64(conn.Conn().PgConn().PID())).Scan(&direct)
	})
	return direct, err
}

// withoutURL keeps only the cause of a parse error. pgx quotes the URL, and can mask the password
// only in one that it understands.
func withoutURL(err error) error {
	if cause := errors.Unwrap(err); cause != nil && !strings.ContainsAny(cause.Error(), "@:/") {
		return cause
	}
	return errors.New("check its host, port and parameters, and percent-encode special characters in the password")
}

// migrate holds its lock in a transaction of its own, because a session's lock does not survive a pooler.
func (d *Database) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, d.users, func(tx pgx.Tx) error {
		var encoding string
		err := tx.QueryRow(ctx, `SELECT current_setting('server_encoding') FROM pg_advisory_xact_lock($1)`, migrationLock).Scan(&encoding)
		if err != nil {
			return err
		}
		if encoding != "UTF8" && encoding != "SQL_ASCII" {
			return fmt.Errorf("its encoding is %s, which cannot hold every text; create the database with ENCODING 'UTF8'", encoding)
		}
		db := stdlib.OpenDBFromPool(d.writes)
		return errors.Join(database.Migrate(ctx, goose.DialectPostgres, db, files), db.Close())
	})
}

// Reader implements database.Database.
func (d *Database) Reader(purpose database.Purpose) database.Querier {
	return reader{[...]*pgxpool.Pool{database.ForUsers: d.users, database.ForSending: d.sending, database.ForWriter: d.writes}[purpose]}
}

type reader struct{ pool *pgxpool.Pool }

// Run sends one batch, which the server runs as one transaction with a snapshot for each statement.
func (r reader) Run(ctx context.Context, statements ...database.Statement) error {
	batch := &pgx.Batch{}
	queuePlanSettings(batch)
	if !queue(batch, statements) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return r.pool.SendBatch(ctx, batch).Close()
}

// queuePlanSettings makes settings that are local to the transaction, so they pass through a pooler. Every
// statement here looks up a few keys, but the planner would rather read a table that it believes small.
func queuePlanSettings(batch *pgx.Batch) {
	batch.Queue(`SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`)
	// A plan made for an empty table would otherwise last until the table is next analysed.
	if rand.N(replanEvery) == 0 {
		batch.Queue(`DISCARD PLANS`)
	}
}

// writeSettings are local to the transaction too.
//   - A replica frozen in mid-transaction would keep a namespace's lock from all the others.
//   - A server that does not wait for its log would acknowledge events that a crash loses.
//   - Planning each statement for its lists would take longer than running it.
const writeSettings = `SELECT set_config('idle_in_transaction_session_timeout', $1, true), set_config('plan_cache_mode', 'force_generic_plan', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

// Write implements database.Database.
func (d *Database) Write(ctx context.Context, fn func(database.Tx) error) error {
	// The writer's transactions have a deadline. A copy has none, and may pause to read its source.
	idle := "0"
	if _, bounded := ctx.Deadline(); bounded {
		idle = "5s"
	}
	err := transact(ctx, d.writes, `BEGIN ISOLATION LEVEL READ COMMITTED`, func(t *transaction) error {
		t.held.Queue(writeSettings, idle)
		queuePlanSettings(t.held)
		return fn(t)
	})
	if hasCode(err, otherServerCode) {
		d.cluster.Load().checkServer()
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		d.evictStalled(ctx)
	}
	return err
}

// evictStalled ends the connections that hold a namespace's lock while their client has fallen silent.
// idle_in_transaction_session_timeout does not, if that happened in the middle of a batch of statements.
func (d *Database) evictStalled(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If the server is out of reach instead, the write's own error says so.
	_, _ = d.sending.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
			AND wait_event = 'ClientRead' AND query_start < now() - interval '8 seconds' AND backend_xid IS NOT NULL
			AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'namespaces'::regclass)`)
}

// Snapshot implements database.Database.
func (d *Database) Snapshot(ctx context.Context, fn func(database.Querier) error) error {
	return transact(ctx, d.users, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`, func(t *transaction) error { return fn(t) })
}

// Space implements database.Database. Rows that retention has deleted count until their space is used again.
func (d *Database) Space(ctx context.Context) (database.Space, error) {
	space := database.Space{RoomKnown: d.limit > 0}
	err := reader{d.sending}.Run(ctx, database.Statement{
		SQL: `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
			WHERE relkind = 'r' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'entries'::regclass)`,
		Each: func(s database.Scanner) error { return s.Scan(&space.Size) },
	})
	if space.RoomKnown {
		space.Room = max(d.limit-space.Size, 0)
	}
	return space, err
}

// Reclaim implements database.Database. It leaves that to autovacuum, which shortens a table whose end is empty.
func (*Database) Reclaim(context.Context) (int64, error) { return 0, nil }

// Scrub implements database.Database. It does nothing, since SQL cannot reach a server's files.
func (*Database) Scrub(context.Context) error { return nil }

// Fullness implements database.Database. SQL cannot see a server's disk.
func (*Database) Fullness() database.Fullness { return database.HasRoom }

// Dialect implements database.Database.
func (*Database) Dialect() database.Dialect { return dialect{} }

// Close implements database.Database.
func (d *Database) Close() error {
	for _, pool := range []*pgxpool.Pool{d.users, d.sending, d.writes} {
		if pool != nil {
			pool.Close()
		}
	}
	return nil
}

type dialect struct{}

func (dialect) Listed(placeholder string) string {
	return `unnest(` + placeholder + `::bigint[]) AS listed (value)`
}

func (dialect) Remote() bool                 { return true }
func (dialect) In(placeholder string) string { return `= ANY(` + placeholder + `)` }
func (dialect) Ints(values []int64) any      { return values }
func (dialect) Texts(values []string) any    { return values }
func (dialect) ForUpdate() string            { return `FOR UPDATE` }
func (dialect) Using(string) string          { return "" }

// Unreachable reports whether an error of Open may pass by itself, unlike a wrong password or a newer schema.
func Unreachable(err error) bool {
	if refusal, answered := errors.AsType[*pgconn.PgError](err); answered {
		// Connection exceptions, insufficient resources, and a server that is starting or stopping.
		// PgBouncer has one code for all of its own errors, its unusable statement mode among them.
		return slices.Contains([]string{"08", "53", "57"}, refusal.Code[:min(2, len(refusal.Code))]) && !strings.Contains(refusal.Message, "pooling mode")
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, errStandby) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
