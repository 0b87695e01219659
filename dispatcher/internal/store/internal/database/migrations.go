package database

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// Migrate brings a database up to the format of the migrations in files. It refuses, untouched, one
// that a newer release has written. The caller keeps other processes from migrating at the same time.
func Migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB, files fs.FS) error {
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName("entrega_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("the store has format %d, written by a newer Entrega; this one knows formats up to %d", found, known)
	}
	_, err = provider.Up(ctx)
	return err
}
