package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// File is a store of any format, opened without migrating it.
type File struct {
	statements
	pool *sql.DB
}

// OpenFile opens a file that exists.
func OpenFile(path string) (*File, error) {
	path, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	if err := checkAccess(path); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := releaseReserveIfFull(path, 0); err != nil {
		return nil, err
	}
	pool, err := openPool(path, database.UserConnections)
	if err != nil {
		return nil, err
	}
	return &File{statements: statements{on: pool}, pool: pool}, nil
}

// HasTable reports whether the file has a table.
func (f *File) HasTable(ctx context.Context, name string) (has bool, err error) {
	err = f.pool.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = $1`, name).Scan(&has)
	return has, err
}

// Size returns the bytes that hold data.
func (f *File) Size(ctx context.Context) (size int64, err error) {
	err = f.pool.QueryRowContext(ctx, `SELECT (page_count - freelist_count) * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size)
	return size, err
}

// CheckIntegrity reads the whole file, and returns the first damage that it finds.
func (f *File) CheckIntegrity(ctx context.Context) error {
	var verdict string
	if err := f.pool.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return errors.New(verdict)
}

// DropLog moves the write-ahead log into the file, which can then change its name. It fails while
// another program has the file open.
func (f *File) DropLog(ctx context.Context) error {
	var mode string
	if err := f.pool.QueryRowContext(ctx, `PRAGMA journal_mode = DELETE`).Scan(&mode); err != nil || mode == "delete" {
		return err
	}
	return fmt.Errorf("its journal mode stays %s", mode)
}

// Close may be called more than once.
func (f *File) Close() error { return f.pool.Close() }

// Resolve returns a file's absolute name without links, beside which its other files lie. The file need not exist.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	return resolved, err
}

// RemoveLogs removes the files that SQLite would replay into whatever has a file's name.
func RemoveLogs(path string) error { return Remove(path+"-wal", path+"-shm", path+"-journal") }

// Remove removes those of the files that exist.
func Remove(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Rename is durable, and so are the directory's changes before it, in that order.
func Rename(from, to string) error {
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return dir.Sync()
}
