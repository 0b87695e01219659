package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite"
)

// The files beside a SQLite store, by what follows its name.
const (
	format1Suffix = ".format1"
	format2Suffix = ".format2"
)

// currentFormat is the format that this release writes.
const currentFormat = 3

// OpenSQLite takes a file's lock, or fails with sqlite.ErrInUse. It then completes a restore, and starts
// or resumes the migration.
func OpenSQLite(ctx context.Context, path string, opts Options) (*Migration, error) {
	path, err := sqlite.Resolve(path)
	if err != nil {
		return nil, err
	}
	lock, err := sqlite.Lock(path)
	if err != nil {
		return nil, err
	}
	if err := prepareFile(ctx, path, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the SQLite store %s: %w", path, err), lock.Close())
	}
	db, err := sqlite.OpenLocked(ctx, path, lock)
	if err != nil {
		return nil, err
	}
	m := newMigration(db, opts)
	if err = m.openFormat1File(ctx, path+format1Suffix); err == nil {
		err = m.convertWaiting(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// withFormat1 is a database that closes the old file with itself.
type withFormat1 struct {
	database.Database

	old                io.Closer
	discardIfConverted func(context.Context) error
}

func (w withFormat1) Close() error { return errors.Join(w.old.Close(), w.Database.Close()) }

// Scrub removes the old file if its history has just been converted, and Run has yet to do so.
func (w withFormat1) Scrub(ctx context.Context) error {
	if err := w.discardIfConverted(ctx); err != nil {
		return err
	}
	return w.Database.Scrub(ctx)
}

func (m *Migration) discardIfConverted(ctx context.Context) error {
	if unfinished, err := m.refresh(ctx); err != nil || len(unfinished) > 0 {
		return err
	}
	return m.discard(ctx)
}

func (m *Migration) openFormat1File(ctx context.Context, path string) error {
	m.discard = func(context.Context) error { return sqlite.Remove(path) }
	if unfinished, err := m.refresh(ctx); err != nil || len(unfinished) == 0 {
		return err
	}
	old, err := sqlite.OpenFile(path)
	if err != nil {
		return fmt.Errorf("part of the store's history is still in the file of the previous format; put that back, or restore a backup: %w", err)
	}
	m.old, m.Database = old, withFormat1{m.Database, old, m.discardIfConverted}
	m.discard = func(context.Context) error { return errors.Join(old.Close(), sqlite.Remove(path)) }
	return nil
}

// inspect returns a file's format, which is 0 for one that is missing or no store yet, and whether
// part of its history is still in another file.
func inspect(ctx context.Context, path string) (format int64, converting bool, err error) {
	file, err := sqlite.OpenFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if isStore, err := file.HasTable(ctx, "entrega_migrations"); err != nil || !isStore {
		return 0, false, err
	}
	if err := file.Run(ctx, schema.FormatOf(&format)); err != nil || format < 2 || format > currentFormat {
		return format, false, err
	}
	var unfinished int64
	err = file.Run(ctx, schema.CountUnconverted(&unfinished))
	return format, unfinished > 0, err
}

// prepareFile leaves no format 1 at path. Until its last rename, path is the old store, whole, and
// whatever lies beside it is made anew.
func prepareFile(ctx context.Context, path string, opts Options) error {
	if restored, err := completeRestore(path); err != nil {
		return err
	} else if restored {
		opts.Logger.Info("The store has been replaced with a restored backup")
	}
	if format, _, err := inspect(ctx, path); err != nil || format != 1 {
		return err
	}
	next := path + format2Suffix
	if err := errors.Join(sqlite.RemoveLogs(next), sqlite.Remove(next, path+format1Suffix)); err != nil {
		return err
	}
	if err := beginFormat2(ctx, path, next); err != nil {
		return errors.Join(err, sqlite.RemoveLogs(next), sqlite.Remove(next))
	}
	if err := os.Link(path, path+format1Suffix); err != nil {
		return err
	}
	opts.Logger.Info("Upgrading the store from format 1")
	return sqlite.Rename(next, path)
}

// beginFormat2 writes a new file with an old one's namespaces and endpoints, and leaves both without a log.
func beginFormat2(ctx context.Context, path, next string) (err error) {
	old, err := sqlite.OpenFile(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, old.Close()) }()
	db, err := sqlite.Open(ctx, next)
	if err != nil {
		return err
	}
	if err := errors.Join(carryOver(ctx, old, db), db.Close()); err != nil {
		return err
	}
	// Closing moves the log into the file, but says nothing if that fails.
	written, err := sqlite.OpenFile(next)
	if err != nil {
		return err
	}
	if err := errors.Join(written.DropLog(ctx), written.Close()); err != nil {
		return err
	}
	if err := old.DropLog(ctx); err != nil {
		return fmt.Errorf("the upgrade needs the file to itself; is a backup or another program reading it? %w", err)
	}
	return sqlite.RemoveLogs(path)
}

func carryOver(ctx context.Context, old *sqlite.File, db database.Database) error {
	size, sizeErr := old.Size(ctx)
	space, spaceErr := db.Space(ctx)
	if err := errors.Join(sizeErr, spaceErr); err != nil {
		return err
	}
	if err := checkRoom(size, space.Room, "enlarge its volume"); err != nil {
		return err
	}
	sql := schema.SQL{Dialect: db.Dialect()}
	format1 := schema.Format1{SQL: sql}
	var changes schema.Changes
	var endpoints []schema.Endpoint
	if err := old.Run(ctx, format1.Namespaces(&changes.Namespaces), format1.Endpoints(&endpoints)); err != nil {
		return err
	}
	for i := range endpoints {
		changes.Endpoints = append(changes.Endpoints, &endpoints[i])
	}
	return db.Write(ctx, func(tx database.Tx) error { return sql.Write(ctx, tx, &changes) })
}

// OpenConvertedSQLite opens a file that a dispatcher may be using, and refuses one that is not all in the current format.
func OpenConvertedSQLite(ctx context.Context, path string) (database.Database, error) {
	if format, _, err := inspect(ctx, path); err != nil {
		return nil, fmt.Errorf("opening the SQLite store %s: %w", path, err)
	} else if err := refuseEarlier(format); err != nil {
		return nil, err
	}
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return refuseUnfinished(ctx, db)
}
