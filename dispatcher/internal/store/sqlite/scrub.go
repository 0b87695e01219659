package sqlite

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// A deleted row stays in the write-ahead log, in free pages, and in the unused parts of live pages. SQLite's
// secure_delete does not reach the copies that rebalancing a tree leaves, or what was deleted without it, and
// VACUUM stops all writing and needs room for a second file. So a scrub reads every page beside the writer,
// and has the writer overwrite the few that hold such bytes, in ordinary transactions.

const (
	// pagesPerScrub is how many pages one transaction reads, or at most rewrites.
	pagesPerScrub = 512
	// maxLogWait is how long a scrub waits for readers to let go of the log.
	maxLogWait = time.Minute
)

var errLogInUse = errors.New("a backup or another program is reading the store's file, which keeps erased data in it")

// scrubTurns runs one scrub at a time, and lets it serve everyone who asked before it began.
type scrubTurns struct {
	// turn holds a value while a scrub runs, and guards succeeded.
	turn chan struct{}
	// begun counts the scrubs, and succeeded is the number of the latest that did.
	begun     atomic.Int64
	succeeded int64
}

func (t *scrubTurns) run(ctx context.Context, scrub func(context.Context) error) error {
	begunBefore := t.begun.Load()
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.succeeded > begunBefore {
		return nil
	}
	number := t.begun.Add(1)
	err := scrub(ctx)
	if err == nil {
		t.succeeded = number
	}
	return err
}

// Scrub implements database.Database.
func (d *Database) Scrub(ctx context.Context) error { return d.scrubs.run(ctx, d.scrub) }

func (d *Database) scrub(ctx context.Context) error {
	var pages, vacuumMode int64
	err := d.readers[database.ForWriter].Run(ctx, database.Statement{
		SQL:  `SELECT page_count, auto_vacuum FROM pragma_page_count, pragma_auto_vacuum`,
		Each: func(s database.Scanner) error { return s.Scan(&pages, &vacuumMode) },
	})
	if err == nil && vacuumMode == 0 {
		pages, err = 0, d.rebuild(ctx)
	}
	// Reclaim moves pages towards the front, so going that way too misses none.
	for last := pages; last > 0 && err == nil; last -= pagesPerScrub {
		err = d.scrubPages(ctx, max(last-pagesPerScrub+1, 1), last)
	}
	if err != nil {
		return err
	}
	return d.emptyLog(ctx)
}

// rebuild is for a file that another program has made from a dump. It lacks the pointer map that tells what each page is, and gets one.
func (d *Database) rebuild(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, err := d.conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA auto_vacuum = INCREMENTAL; VACUUM`)
	return err
}

func (d *Database) scrubPages(ctx context.Context, first, last int64) error {
	var numbers, dirty []int64
	for number := first; number <= last; number++ {
		numbers = append(numbers, number)
	}
	err := d.snapshot(ctx, database.ForWriter, func(q database.Querier) error {
		return eachCleaned(ctx, q, numbers, func(number int64, _ []byte, differs bool) error {
			if differs {
				dirty = append(dirty, number)
			}
			return nil
		})
	})
	if err != nil || len(dirty) == 0 {
		return err
	}
	// The pages may have changed since, so the writer reads them again. It writes even those that look clean,
	// because its cache of a free page need not match the file.
	return d.Write(ctx, func(tx database.Tx) error {
		return eachCleaned(ctx, tx, dirty, func(number int64, clean []byte, _ bool) error {
			return tx.Run(ctx, database.Statement{SQL: `UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, Args: database.Row{number, clean}})
		})
	})
}

// eachCleaned passes over the pages that the file no longer has.
func eachCleaned(ctx context.Context, q database.Querier, numbers []int64, visit func(number int64, clean []byte, differs bool) error) error {
	reader, err := newPageReader(ctx, q)
	if err != nil {
		return err
	}
	if err := reader.load(ctx, numbers); err != nil {
		return err
	}
	for _, number := range numbers {
		if number > reader.count {
			continue
		}
		clean, differs, err := reader.cleaned(ctx, number)
		if err != nil {
			return err
		}
		if err := visit(number, clean, differs); err != nil {
			return err
		}
	}
	return nil
}

// emptyLog copies the whole log into the file and cuts it to nothing, which needs a moment without readers of older data.
func (d *Database) emptyLog(ctx context.Context) error {
	deadline := time.After(maxLogWait)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		// Most of the copying happens here, beside the writer.
		if _, err := runCheckpoint(ctx, d.readers[database.ForWriter], "PASSIVE"); err != nil {
			return err
		}
		if log, err := d.truncateLog(context.WithoutCancel(ctx)); err != nil || !log.busy {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return errLogInUse
		case <-time.After(pause):
		}
	}
}

// truncateLog waits only briefly for readers, since nothing commits meanwhile.
func (d *Database) truncateLog(ctx context.Context) (logState, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := d.conn.ExecContext(ctx, `PRAGMA busy_timeout(100)`); err != nil {
		return logState{}, err
	}
	log, err := runCheckpoint(ctx, d.writer, "TRUNCATE")
	_, resetErr := d.conn.ExecContext(ctx, `PRAGMA `+usualBusyTimeout)
	return log, errors.Join(err, resetErr)
}
