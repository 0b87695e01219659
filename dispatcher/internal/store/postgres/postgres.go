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
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	// migrationLock is the key of the advisory lock under which replicas migrate in turn.
	migrationLock = 0x656e7472656761

	// replanEvery is how many transactions a plan lasts, on average.
	replanEvery = 100

	connectTimeout = 5 * time.Second
	// readTimeout bounds a query on a connection that has gone silent.
	readTimeout = 15 * time.Second
)

// Database implements store.Database.
type Database struct {
	// reads is apart from writes, so that slow lists cannot hold up a commit or a session's renewal.
	reads, writes *pgxpool.Pool
}

// Open connects to the database at url and migrates it.
func Open(ctx context.Context, url string) (*Database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the PostgreSQL URL is not valid: %w", withoutURL(err))
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "entrega"
	}
	config.PingTimeout = connectTimeout
	// Reads use unnamed statements, which are planned for their arguments and the tables' present size.
	wanted := conn.DefaultQueryExecMode
	if wanted == pgx.QueryExecModeCacheStatement {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	db := &Database{}
	if db.reads, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
		return nil, err
	}
	direct, err := isDirect(ctx, db.reads)
	if err != nil {
		db.reads.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	// Writes keep their statements and plans, unless a pooler might lose them.
	if direct {
		conn.DefaultQueryExecMode = wanted
	}
	config.MaxConns, config.MinConns, config.MinIdleConns = 3, 0, 0
	if db.writes, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		db.reads.Close()
		return nil, err
	}
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the PostgreSQL store: %w", err), db.Close())
	}
	return db, nil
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
	return pgx.BeginFunc(ctx, d.reads, func(tx pgx.Tx) error {
		var encoding string
		err := tx.QueryRow(ctx, `SELECT current_setting('server_encoding') FROM pg_advisory_xact_lock($1)`, migrationLock).Scan(&encoding)
		if err != nil {
			return err
		}
		if encoding != "UTF8" && encoding != "SQL_ASCII" {
			return fmt.Errorf("its encoding is %s, which cannot hold every text; create the database with ENCODING 'UTF8'", encoding)
		}
		db := stdlib.OpenDBFromPool(d.writes)
		return errors.Join(store.Migrate(ctx, goose.DialectPostgres, db, files), db.Close())
	})
}

// Query implements store.Querier.
func (d *Database) Query(ctx context.Context, each func(store.Scanner) error, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	rows, err := d.reads.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	return scan(rows, each)
}

func scan(rows pgx.Rows, each func(store.Scanner) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// writeSettings are local to the transaction, so they pass through a pooler.
//   - A replica frozen in mid-transaction would keep a namespace's lock from all the others.
//   - Every statement here looks up a few keys, but the planner would rather read a table that it believes small.
//   - A server that does not wait for its log would acknowledge events that a crash loses.
const writeSettings = `SELECT set_config('idle_in_transaction_session_timeout', $1, true),
	set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

// Write implements store.Database.
func (d *Database) Write(ctx context.Context, fn func(store.Tx) error) error {
	return d.write(ctx, false, fn)
}

// WriteOptimistic implements store.Remote.
func (d *Database) WriteOptimistic(ctx context.Context, fn func(store.Tx) error) error {
	return d.write(ctx, true, fn)
}

func (d *Database) write(ctx context.Context, guessing bool, fn func(store.Tx) error) error {
	// The writer's transactions have a deadline. A copy has none, and may pause to read its source.
	idle := "0"
	if _, bounded := ctx.Deadline(); bounded {
		idle = "5s"
	}
	err := transact(ctx, d.writes, `BEGIN ISOLATION LEVEL READ COMMITTED`, func(t *transaction) error {
		t.held.Queue(writeSettings, idle)
		// A plan made for an empty table would otherwise last until the table is next analysed.
		if rand.N(replanEvery) == 0 {
			t.held.Queue(`DISCARD PLANS`)
		}
		t.guessing = guessing
		return fn(t)
	})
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
	_, _ = d.reads.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
			AND wait_event = 'ClientRead' AND query_start < now() - interval '8 seconds' AND backend_xid IS NOT NULL
			AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'namespaces'::regclass)`)
}

// Snapshot implements store.Database.
func (d *Database) Snapshot(ctx context.Context, fn func(store.Querier) error) error {
	return transact(ctx, d.reads, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`, func(t *transaction) error { return fn(t) })
}

// Dialect implements store.Database.
func (*Database) Dialect() store.Dialect { return dialect{} }

// Close implements store.Database.
func (d *Database) Close() error {
	d.reads.Close()
	d.writes.Close()
	return nil
}

type dialect struct{}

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
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
