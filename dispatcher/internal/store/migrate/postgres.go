package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/postgres"
)

const (
	limitParameter = "entrega_max_bytes"
	connectTimeout = 5 * time.Second
)

// OpenPostgres starts or resumes the migration of the database at url, beside any other replicas.
func OpenPostgres(ctx context.Context, url string, opts Options) (*Migration, error) {
	old, err := format1Space(ctx, url)
	if err == nil && old.RoomKnown {
		err = checkRoom(old.Size, old.Room, "raise "+limitParameter+" if the server has the space")
	}
	if err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	if old.Size > 0 {
		opts.Logger.Info("Upgrading the store to format 2", "format1Bytes", old.Size)
	}
	db, err := postgres.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	m := newMigration(db, opts)
	m.old = m.current
	m.discard = func(ctx context.Context) error {
		if err := db.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, m.format1.Drop()...) }); err != nil {
			return fmt.Errorf("dropping the tables of format 1: %w", err)
		}
		return nil
	}
	if err := m.convertWaiting(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return m, nil
}

// OpenConvertedPostgres refuses a database that is not all in format 2, and so never shuts out the
// dispatchers of an earlier release.
func OpenConvertedPostgres(ctx context.Context, url string) (database.Database, error) {
	if old, err := format1Space(ctx, url); err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	} else if old.Size > 0 {
		return nil, errFormat1
	}
	db, err := postgres.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	return refuseUnfinished(ctx, db)
}

// format1Space is zero unless a database has format 1. It has a connection of its own because postgres.Open
// would switch the schema, and leaves it to that to say what is wrong with a URL.
func format1Space(ctx context.Context, url string) (space database.Space, err error) {
	config, invalid := pgx.ParseConfig(url)
	if invalid != nil {
		return space, nil //nolint:nilerr // the error may quote the password
	}
	limit, _ := strconv.ParseInt(config.RuntimeParams[limitParameter], 10, 64)
	// The server would refuse these.
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return name == limitParameter || strings.HasPrefix(name, "pool_") })
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return space, err
	}
	defer conn.Close(ctx)
	size := schema.Format1Size(&space.Size)
	if err := size.Each(conn.QueryRow(ctx, size.SQL, pgx.QueryExecModeSimpleProtocol)); err != nil {
		return space, err
	}
	space.Room, space.RoomKnown = limit-space.Size, limit > 0 && space.Size > 0
	return space, nil
}
