package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/maintenance"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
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

func (l location) open(ctx context.Context) (store.Database, error) {
	if l.postgres {
		return postgres.Open(ctx, l.address)
	}
	return sqlite.Open(ctx, l.address)
}

// open waits, alive but not ready, for a PostgreSQL server that cannot be reached or a SQLite file that
// another dispatcher has yet to leave. Any other failure is final.
func (d *dispatcher) open(ctx context.Context) (store.Database, error) {
	logThrottle := rate.Sometimes{Interval: 10 * time.Second}
	for {
		db, err := d.database.openAsDispatcher(ctx)
		pause := 2 * time.Second
		switch {
		case ctx.Err() != nil && err != nil:
			return nil, ctx.Err()
		case errors.Is(err, sqlite.ErrInUse):
			logThrottle.Do(func() { d.Logger.Info("Waiting for the store", "cause", err.Error()) })
			pause = 50 * time.Millisecond
		case err != nil && d.database.postgres && postgres.Unreachable(err):
			d.Logger.Error(err, "The database cannot be reached; this replica is not ready until it can")
		default:
			return db, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// openAsDispatcher takes a SQLite file's lock first, so that no other dispatcher has it open while it is migrated.
func (l location) openAsDispatcher(ctx context.Context) (store.Database, error) {
	if l.postgres {
		return l.open(ctx)
	}
	lock, err := sqlite.Lock(l.address)
	if err != nil {
		return nil, fmt.Errorf("opening the SQLite store %s: %w", l.address, err)
	}
	return sqlite.OpenLocked(ctx, l.address, lock)
}

// maintain returns when ctx ends.
func (d *dispatcher) maintain(ctx context.Context, st *store.Store) {
	maintenance.Run(ctx, maintenance.Options{Store: st, Retention: d.Retention, Clock: clock.RealClock{}, Logger: d.Logger})
}

// openExisting does not create a SQLite file whose name is misspelt.
func (l location) openExisting(ctx context.Context) (store.Database, error) {
	if !l.postgres {
		if _, err := os.Stat(l.address); err != nil {
			return nil, err
		}
	}
	return l.open(ctx)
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
	return sqlite.Backup(ctx, source.address, file)
}

// CopyStore moves everything from a SQLite store that no dispatcher is using into an empty
// PostgreSQL database, all or nothing, and checks the counts.
func CopyStore(ctx context.Context, from, to string, progress func(table string, copied, total int64)) (err error) {
	source, sourceErr := locate(from)
	target, targetErr := locate(to)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	if source.postgres || !target.postgres {
		return errors.New("copy goes from a SQLite path to a postgres:// URL")
	}
	sourceDB, err := source.openExisting(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sourceDB.Close()) }()
	// Standing in for the file's one dispatcher keeps events from being accepted behind the copy.
	sole, err := sourceDB.Join(ctx)
	if err != nil {
		return fmt.Errorf("stop the dispatcher before copying its store: %w", err)
	}
	defer func() { err = errors.Join(err, sole.Leave(ctx)) }()
	targetDB, err := target.open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(store.Copy(ctx, sourceDB, targetDB, progress), targetDB.Close())
}

// EraseNamespace removes a namespace's history from a store, which may be in use, and returns the
// number of events removed.
func EraseNamespace(ctx context.Context, database, namespace string) (events int, err error) {
	at, err := locate(database)
	if err != nil {
		return 0, err
	}
	db, err := at.openExisting(ctx)
	if err != nil {
		return 0, err
	}
	s := store.New(db, clock.RealClock{})
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Start(ctx, store.Hooks{}); err != nil {
		return 0, err
	}
	return s.EraseNamespace(ctx, namespace)
}
