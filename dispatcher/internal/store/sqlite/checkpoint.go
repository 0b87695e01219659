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
	// reviewEvery is how often an idle store looks at its volume, which others may fill or enlarge.
	reviewEvery = time.Second
)

// logState is what a checkpoint reports.
type logState struct {
	// busy is true if another connection kept it from doing all that it was asked to.
	busy bool
	// logged counts the log's pages, and copied those that the file has too.
	logged, copied int64
}

func runCheckpoint(ctx context.Context, q database.Querier, mode string) (log logState, err error) {
	err = q.Run(ctx, database.Statement{
		SQL: `PRAGMA wal_checkpoint(` + mode + `)`, Each: func(s database.Scanner) error { return s.Scan(&log.busy, &log.logged, &log.copied) },
	})
	return log, err
}

// checkpoint copies the log to the file beside the writer, until ctx ends. Only the writer's own
// checkpoint lets the log start over, but that then has little left to copy, and holds up no commit for long.
// It drops errors, since the writer meets the same ones.
func (d *Database) checkpoint(ctx context.Context) {
	idle := time.NewTicker(reviewEvery)
	defer idle.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.committed:
		case <-idle.C:
		}
		uncopied, _ := d.reviewReserve(ctx)
		if uncopied >= checkpointAfter || uncopied > 0 && d.Fullness() != database.HasRoom {
			_, _ = runCheckpoint(ctx, d.readers[database.ForWriter], "PASSIVE")
		}
		select {
		case <-ctx.Done():
		case <-time.After(checkpointGap):
		}
	}
}

// reviewReserve returns how many of the log's pages the file lacks.
func (d *Database) reviewReserve(ctx context.Context) (uncopied int64, err error) {
	log, err := runCheckpoint(ctx, d.readers[database.ForWriter], "NOOP")
	if err != nil {
		return 0, err
	}
	uncopied = log.logged - log.copied
	return uncopied, d.reserve.review(uncopied * d.pageSize)
}
