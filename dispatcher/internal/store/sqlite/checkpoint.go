package sqlite

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

const (
	// checkpointAfter is how many pages of the log are worth copying to the file.
	checkpointAfter = 2000
	checkpointGap   = 20 * time.Millisecond
)

// checkpoint copies the log to the file beside the writer, until ctx ends. Only the writer's own
// checkpoint lets the log start over, but that then has little left to copy, and holds up no commit for long.
// It drops errors, since the writer meets the same ones.
func (d *Database) checkpoint(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.committed:
		}
		var busy, logged, copied int
		counts := func(s database.Scanner) error { return s.Scan(&busy, &logged, &copied) }
		q := d.readers[database.ForWriter]
		if q.Run(ctx, database.Statement{SQL: `PRAGMA wal_checkpoint(NOOP)`, Each: counts}) == nil && logged-copied >= checkpointAfter {
			_ = q.Run(ctx, database.Statement{SQL: `PRAGMA wal_checkpoint(PASSIVE)`, Each: counts})
		}
		select {
		case <-ctx.Done():
		case <-time.After(checkpointGap):
		}
	}
}
