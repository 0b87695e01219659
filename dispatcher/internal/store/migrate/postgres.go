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

const connectTimeout = 5 * time.Second

// OpenPostgres starts or resumes the migration of the database at url, beside any other replicas.
func OpenPostgres(ctx context.Context, url string, opts Options) (*Migration, error) {
	_, old, err := inspectPostgres(ctx, url)
	if err == nil && old.RoomKnown {
		err = checkRoom(old.Size, old.Room, "raise "+postgres.LimitParameter+" if the server has the space")
	}
	if err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	if old.Size > 0 {
		opts.Logger.Info("Upgrading the store from format 1", "format1Bytes", old.Size)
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

// OpenConvertedPostgres refuses a database that is not all in the current format, and so never shuts out the
// dispatchers of an earlier release.
func OpenConvertedPostgres(ctx context.Context, url string) (database.Database, error) {
	if format, _, err := inspectPostgres(ctx, url); err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	} else if err := refuseEarlier(format); err != nil {
		return nil, err
	}
	db, err := postgres.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	return refuseUnfinished(ctx, db)
}

// inspectPostgres returns a database's format, which is 0 for an empty one, and the space that format 1 takes.
// It has a connection of its own because postgres.Open would switch the schema, and leaves it to that to say
// what is wrong with a URL.
func inspectPostgres(ctx context.Context, url string) (format int64, space database.Space, err error) {
	config, invalid := pgx.ParseConfig(url)
	if invalid != nil {
		return format, space, nil //nolint:nilerr // the error may quote the password
	}
	limit, _ := strconv.ParseInt(config.RuntimeParams[postgres.LimitParameter], 10, 64)
	// The server would refuse these.
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return name == postgres.LimitParameter || strings.HasPrefix(name, "pool_") })
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return format, space, err
	}
	defer conn.Close(ctx)
	read := func(statement schema.Statement) error {
		return statement.Each(conn.QueryRow(ctx, statement.SQL, pgx.QueryExecModeSimpleProtocol))
	}
	var isStore bool
	if err := read(schema.IsPostgresStore(&isStore)); err != nil || !isStore {
		return format, space, err
	}
	if err := errors.Join(read(schema.FormatOf(&format)), read(schema.Format1Size(&space.Size))); err != nil {
		return format, space, err
	}
	space.Room, space.RoomKnown = limit-space.Size, limit > 0 && space.Size > 0
	return format, space, nil
}
