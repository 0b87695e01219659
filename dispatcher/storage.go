package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/migrate"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/postgres"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite"
)

// location is a SQLite path or a PostgreSQL URL.
type location struct {
	address  string
	postgres bool
}

// locate refuses what is meant as a URL or a connection string but would be taken for a file's name.
// It trims white space, which a value from a Secret often ends with.
func locate(address string) (location, error) {
	address = strings.TrimSpace(address)
	scheme, _, isURL := strings.Cut(address, "://")
	switch {
	case address == "":
		return location{}, errors.New("no database is named: give a SQLite path or a postgres:// URL")
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return location{address: address, postgres: true}, nil
	case isURL:
		return location{}, fmt.Errorf("a database URL must begin with postgres://, not %q; for SQLite give a plain path", scheme+"://")
	case address == ":memory:" || strings.HasPrefix(address, "file:") || strings.Contains(address, "host=") || strings.Contains(address, "dbname="):
		return location{}, errors.New("the database must be a plain SQLite path or a postgres:// URL, not a connection string")
	default:
		return location{address: address}, nil
	}
}

// open upgrades the store as far as serving needs, and holds a SQLite file's lock until it is closed.
func (l location) open(ctx context.Context, logger logr.Logger) (*migrate.Migration, error) {
	opts := migrate.Options{Clock: clock.RealClock{}, Logger: logger}
	if l.postgres {
		return migrate.OpenPostgres(ctx, l.address, opts)
	}
	return migrate.OpenSQLite(ctx, l.address, opts)
}

// open waits, alive but not ready, for a PostgreSQL server that cannot be reached or a SQLite file that
// another dispatcher has yet to leave. Any other failure is final. History in an earlier format is converted
// in the background from then on.
func (d *dispatcher) open(ctx context.Context) (*migrate.Migration, error) {
	logThrottle := rate.Sometimes{Interval: 10 * time.Second}
	for {
		db, err := d.database.open(ctx, d.Logger)
		pause := 2 * time.Second
		switch {
		case ctx.Err() != nil && err != nil:
			return nil, ctx.Err()
		case errors.Is(err, sqlite.ErrInUse):
			logThrottle.Do(func() { d.Logger.Info("Waiting for the store", "cause", err.Error()) })
			pause = 50 * time.Millisecond
		case err != nil && d.database.postgres && postgres.Unreachable(err):
			d.Logger.Error(err, "The database cannot be reached; this replica is not ready until it can")
		case err != nil:
			return nil, err
		default:
			db.Start(ctx)
			return db, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// openConverted is for commands that may run beside dispatchers, and so must not upgrade the store. It
// does not create a SQLite file whose name is misspelt.
func (l location) openConverted(ctx context.Context) (store.Database, error) {
	if l.postgres {
		return migrate.OpenConvertedPostgres(ctx, l.address)
	}
	if _, err := os.Stat(l.address); err != nil {
		return nil, err
	}
	return migrate.OpenConvertedSQLite(ctx, l.address)
}

// BackupStore writes a consistent copy of a SQLite store, which may be in use, to a new file.
func BackupStore(ctx context.Context, database, file string) error {
	source, err := locate(database)
	if err != nil {
		return err
	}
	if source.postgres {
		return errors.New("backup copies a SQLite store; back PostgreSQL up with pg_dump or its own archiving")
	}
	return migrate.Backup(ctx, source.address, file)
}

// RestoreStore checks a backup and replaces a SQLite store with it, all or nothing. If a dispatcher is using
// the store that is an error, unless atNextStart is set: waiting then says that the dispatcher's next start does it.
func RestoreStore(ctx context.Context, database string, backup io.Reader, atNextStart bool) (waiting bool, err error) {
	target, err := locate(database)
	if err != nil {
		return false, err
	}
	if target.postgres {
		return false, errors.New("restore replaces a SQLite store; restore PostgreSQL with its own tools")
	}
	waiting, err = migrate.Restore(ctx, target.address, backup, atNextStart)
	if errors.Is(err, sqlite.ErrInUse) {
		err = fmt.Errorf("a dispatcher is using %s; stop it first, or add --at-next-start and then restart it", target.address)
	}
	return waiting, err
}

// CopyStore moves everything from a SQLite store that no dispatcher is using into an empty
// PostgreSQL database, all or nothing, and checks the counts. It first upgrades a source in an earlier format.
func CopyStore(ctx context.Context, from, to string, progress func(table string, copied, total int64)) (err error) {
	source, sourceErr := locate(from)
	target, targetErr := locate(to)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	if source.postgres || !target.postgres {
		return errors.New("copy goes from a SQLite path to a postgres:// URL")
	}
	if _, err := os.Stat(source.address); err != nil {
		return err
	}
	// Holding the file's lock keeps events from being accepted behind the copy.
	sourceDB, err := source.open(ctx, logr.FromContextOrDiscard(ctx))
	if errors.Is(err, sqlite.ErrInUse) {
		return fmt.Errorf("stop the dispatcher before copying its store: %w", err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sourceDB.Close()) }()
	targetDB, err := target.openConverted(ctx)
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	defer func() { err = errors.Join(err, targetDB.Close()) }()
	if err := sourceDB.Finish(ctx); err != nil {
		return err
	}
	return store.Copy(ctx, sourceDB, targetDB, progress)
}

// EraseNamespace removes a namespace's history from a store, which may be in use, and returns the number of events
// removed. The histories of earlier namespaces with that name go too.
func EraseNamespace(ctx context.Context, database, namespace string) (events int, err error) {
	err = withStore(ctx, database, "", func(s *store.Store) error {
		earlier, err := s.Namespaces.SetAside(ctx, namespace)
		for _, name := range append(earlier, namespace) {
			if err == nil {
				var erased int
				erased, err = s.Eraser.EraseNamespace(ctx, name)
				events += erased
			}
		}
		return err
	})
	return events, err
}

// AdoptNamespace joins a namespace that has been made again to the history that it had before, in a store that may be in use.
func AdoptNamespace(ctx context.Context, database, namespace string) error {
	return withStore(ctx, database, "", func(s *store.Store) error {
		return s.Namespaces.Adopt(ctx, namespace)
	})
}

// withStore runs fn on a store that takes no leases. Without a directory of keys, fn can move and delete encrypted rows but not read them.
func withStore(ctx context.Context, database, keys string, fn func(*store.Store) error) (err error) {
	at, err := locate(database)
	if err != nil {
		return err
	}
	db, err := at.openConverted(ctx)
	if err != nil {
		return err
	}
	s := store.New(db, clock.RealClock{})
	defer func() { err = errors.Join(err, s.Close()) }()
	if keys == "" {
		s.Keys.LeaveSealed()
	} else if err := s.Keys.Unlock(ctx, keys); err != nil {
		return err
	}
	if err := s.Start(ctx, store.Hooks{}); err != nil {
		return err
	}
	return fn(s)
}
