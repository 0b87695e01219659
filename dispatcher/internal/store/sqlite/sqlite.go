// Package sqlite is the store's database in one file, for one dispatcher.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/pressly/goose/v3"
	driver "modernc.org/sqlite"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

//go:embed migrations/*.sql
var migrations embed.FS

// sendingConnections are kept for the dispatcher's own reads.
const sendingConnections = 2

// upkeepConnections are for the writer, its reads outside a transaction, the checkpointer and a scrub.
const upkeepConnections = 4

const usualBusyTimeout = "busy_timeout(3000)"

// Database implements database.Database.
type Database struct {
	path     string
	pageSize int64
	// lock is nil in a process that is not the file's dispatcher.
	lock    io.Closer
	pools   [3]*sql.DB
	readers [3]*statements

	// mu guards the one connection that writes.
	mu     sync.Mutex
	conn   *sql.Conn
	writer *writer

	// committed wakes the checkpointer, which stop ends.
	committed database.Signal
	stop      func()

	reserve reserve
	scrubs  scrubTurns
}

// Open opens the file, which it creates if need be, and migrates it.
func Open(ctx context.Context, path string) (*Database, error) { return OpenLocked(ctx, path, nil) }

// OpenLocked is Open for the holder of the file's Lock. The database owns the lock from here on, even after an error.
func OpenLocked(ctx context.Context, path string, lock io.Closer) (*Database, error) {
	db := &Database{lock: lock, scrubs: scrubTurns{turn: make(chan struct{}, 1)}}
	if err := db.open(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the SQLite store %s: %w", path, err), db.Close())
	}
	return db, nil
}

// resolve creates the file if need be, and returns its absolute name without links.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	// SQLite would create the file readable by all, and would not say why it cannot open one.
	// Closing a descriptor drops this process's SQLite locks, so an existing file is only examined.
	if err = create(path); errors.Is(err, fs.ErrExist) {
		err = checkAccess(path)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (d *Database) open(ctx context.Context, path string) (err error) {
	if d.path, err = resolve(path); err != nil {
		return err
	}
	if err := releaseReserveIfFull(d.path, 0); err != nil {
		return err
	}
	// As durable as fsync, without a journal entry for the file's times. It fails where there is no such call.
	_, _ = driver.Fdatasync(true)
	for purpose, size := range [...]int{database.ForUsers: database.UserConnections, database.ForSending: sendingConnections, database.ForWriter: upkeepConnections} {
		pool, err := openPool(d.path, size)
		if err != nil {
			return err
		}
		d.pools[purpose], d.readers[purpose] = pool, &statements{on: pool}
	}
	if err := d.prepare(ctx, d.pools[database.ForWriter]); err != nil {
		return err
	}
	d.reserve.path, d.reserve.renews = d.path, d.lock != nil
	if _, err := d.reviewReserve(ctx); err != nil {
		return err
	}
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	d.committed, d.stop = database.NewSignal(), func() { cancel(); running.Wait() }
	running.Go(func() { d.checkpoint(ctx) })
	return nil
}

func openPool(path string, size int) (*sql.DB, error) {
	pool, err := sql.Open("sqlite", dsn(path, "synchronous(FULL)", "temp_store(MEMORY)"))
	if err == nil {
		pool.SetMaxOpenConns(size)
		pool.SetMaxIdleConns(size)
	}
	return pool, err
}

func dsn(path string, pragmas ...string) string {
	query := url.Values{"_pragma": append([]string{usualBusyTimeout}, pragmas...)}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

func create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func (d *Database) prepare(ctx context.Context, pool *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	var pages int
	if err := pool.QueryRowContext(ctx, `SELECT page_count, page_size FROM pragma_page_count, pragma_page_size`).Scan(&pages, &d.pageSize); err != nil {
		return err
	}
	// Only a file without tables can be made able to shrink.
	if pages == 0 {
		if _, err := pool.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
	}
	if err := database.Migrate(ctx, goose.DialectSQLite3, pool, files); err != nil {
		return err
	}
	if d.conn, err = pool.Conn(ctx); err != nil {
		return err
	}
	d.writer = newWriter(d.conn)
	// Fewer, larger checkpoints write each hot index page once instead of many times.
	// The fast kind of secure_delete clears only pages that are being written anyway, which leaves a scrub less to do.
	_, err = d.conn.ExecContext(ctx, `PRAGMA journal_mode = WAL; PRAGMA cache_size = -8192; PRAGMA secure_delete = FAST;
		PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864`)
	return err
}

// Reader implements database.Database.
func (d *Database) Reader(purpose database.Purpose) database.Querier { return d.readers[purpose] }

// Write implements database.Database. A local transaction cannot hang, so it is not cancelled.
func (d *Database) Write(ctx context.Context, fn func(database.Tx) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.writer.exec(ctx, `BEGIN IMMEDIATE`); err != nil {
		return err
	}
	err := fn(d.writer)
	if err == nil {
		err = d.writer.exec(ctx, `COMMIT`)
	}
	if err != nil {
		// After some errors, such as a full disk, SQLite has already rolled back and this one fails.
		_ = d.writer.exec(ctx, `ROLLBACK`)
	}
	if d.Fullness() != database.HasRoom {
		// This lets the next transaction reuse the log, which would otherwise grow into the released reserve.
		_, _ = runCheckpoint(ctx, d.writer, "PASSIVE")
	}
	d.committed.Notify()
	return err
}

// Snapshot implements database.Database.
func (d *Database) Snapshot(ctx context.Context, fn func(database.Querier) error) error {
	return d.snapshot(ctx, database.ForUsers, fn)
}

func (d *Database) snapshot(ctx context.Context, purpose database.Purpose, fn func(database.Querier) error) error {
	tx, err := d.pools[purpose].BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	return errors.Join(fn(&statements{on: tx}), tx.Rollback())
}

// Dialect implements database.Database.
func (*Database) Dialect() database.Dialect { return dialect{} }

// Close implements database.Database.
func (d *Database) Close() error {
	if d.stop != nil {
		d.stop()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	if d.writer != nil {
		err = errors.Join(d.writer.close(), d.conn.Close())
	}
	for purpose, pool := range d.pools {
		if pool != nil {
			err = errors.Join(err, d.readers[purpose].close(), pool.Close())
		}
	}
	if d.lock != nil {
		err = errors.Join(err, d.lock.Close())
	}
	return err
}

// Backup writes a consistent copy of a store, which may be in use, to a file that must not exist.
// It does not migrate, so it also serves just before an upgrade.
func Backup(ctx context.Context, path, target string) (err error) {
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if err := checkAccess(path); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	db, err := sql.Open("sqlite", dsn(path, "synchronous(FULL)"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if target, err = filepath.Abs(target); err != nil {
		return err
	}
	if err := create(target); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, `VACUUM INTO $1`, target); err != nil {
		return errors.Join(fmt.Errorf("copying %s: %w", path, err), os.Remove(target))
	}
	return nil
}
