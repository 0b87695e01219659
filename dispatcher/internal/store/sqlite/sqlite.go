// Package sqlite is the store's database in one file, for one dispatcher.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

const readConnections = 4

// Database implements store.Database.
type Database struct {
	path    string
	readers *statements
	pool    *sql.DB

	// mu guards the one connection that writes.
	mu     sync.Mutex
	conn   *sql.Conn
	writer *writer
}

// Open opens the file, which it creates if need be, and migrates it.
func Open(ctx context.Context, path string) (*Database, error) {
	db, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("opening the SQLite store %s: %w", path, err)
	}
	return db, nil
}

func open(ctx context.Context, path string) (*Database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would create the file readable by all, and would not say why it cannot open one.
	// Closing a descriptor drops this process's SQLite locks, so an existing file is only examined.
	if err := create(path); errors.Is(err, fs.ErrExist) {
		err = checkAccess(path)
		if err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	pool, err := sql.Open("sqlite", dsn(path, "synchronous(FULL)", "temp_store(MEMORY)"))
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(1 + readConnections)
	pool.SetMaxIdleConns(1 + readConnections)
	db := &Database{path: path, pool: pool, readers: &statements{on: pool}}
	if err := db.prepare(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func dsn(path string, pragmas ...string) string {
	query := url.Values{"_pragma": append([]string{"busy_timeout(3000)"}, pragmas...)}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

func create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func (d *Database) prepare(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	if err := store.Migrate(ctx, goose.DialectSQLite3, d.pool, files); err != nil {
		return err
	}
	if d.conn, err = d.pool.Conn(ctx); err != nil {
		return err
	}
	d.writer = newWriter(d.conn)
	// Fewer, larger checkpoints write each hot index page once instead of many times.
	_, err = d.conn.ExecContext(ctx, `PRAGMA journal_mode = WAL; PRAGMA cache_size = -4096;
		PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864`)
	return err
}

// Query implements store.Querier.
func (d *Database) Query(ctx context.Context, each func(store.Scanner) error, query string, args ...any) error {
	return d.readers.Query(ctx, each, query, args...)
}

// Write implements store.Database. A local transaction cannot hang, so it is not cancelled.
func (d *Database) Write(ctx context.Context, fn func(store.Tx) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.writer.Exec(ctx, `BEGIN IMMEDIATE`); err != nil {
		return err
	}
	err := fn(d.writer)
	if err == nil {
		err = d.writer.Exec(ctx, `COMMIT`)
	}
	if err != nil {
		// After some errors, such as a full disk, SQLite has already rolled back and this one fails.
		_ = d.writer.Exec(ctx, `ROLLBACK`)
	}
	return err
}

// Snapshot implements store.Database.
func (d *Database) Snapshot(ctx context.Context, fn func(store.Querier) error) error {
	tx, err := d.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	return errors.Join(fn(&statements{on: tx}), tx.Rollback())
}

// Dialect implements store.Database.
func (*Database) Dialect() store.Dialect { return dialect{} }

// Close implements store.Database.
func (d *Database) Close() error {
	var err error
	if d.writer != nil {
		err = errors.Join(d.writer.close(), d.conn.Close())
	}
	return errors.Join(err, d.readers.close(), d.pool.Close())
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
