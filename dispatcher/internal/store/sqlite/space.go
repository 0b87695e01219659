package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// SQLite needs free space even to delete, because each change first goes to the log. So a dispatcher keeps
// a file of zeros beside the store, the reserve, and deletes it when the volume is full. The store then takes
// no events until the reserve fits again, which leaves that space to retention and erasure.

const (
	reserveSuffix = ".reserve"
	// maxReserve is as much as the log usually holds. A small volume gives a quarter of itself.
	maxReserve = 64 << 20
	// minFree is the free space below which a volume counts as full.
	minFree = 1 << 20
)

// volume is a file system's space, in bytes.
type volume struct{ free, total int64 }

func volumeOf(path string) (volume, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(filepath.Dir(path), &stat)
	//nolint:unconvert // the fields' types differ between platforms
	return volume{free: int64(stat.Bavail) * int64(stat.Bsize), total: int64(stat.Blocks) * int64(stat.Bsize)}, err
}

// releaseReserveIfFull deletes a store's reserve unless its volume has room for needed bytes and some more.
// It must precede opening the store, which already takes some space.
func releaseReserveIfFull(path string, needed int64) error {
	v, err := volumeOf(path)
	if err != nil || v.free >= needed+minFree {
		return err
	}
	return Remove(path + reserveSuffix)
}

// reserve watches one store's volume.
type reserve struct {
	path string
	// renews is true in the file's dispatcher. Other programs may use the reserve up, but do not make it.
	renews bool

	mu       sync.Mutex
	fullness atomic.Int32
}

func (r *reserve) state() database.Fullness { return database.Fullness(r.fullness.Load()) }

// review releases or renews the reserve. needed is what the file may have to grow by to take in its log.
func (r *reserve) review(needed int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := releaseReserveIfFull(r.path, needed); err != nil {
		return err
	}
	v, err := volumeOf(r.path)
	if err != nil {
		return err
	}
	_, statErr := os.Stat(r.path + reserveSuffix)
	size, spare, state := min(maxReserve, v.total/4), v.free-needed, database.HasRoom
	switch {
	case statErr == nil || v.total == 0:
	case spare < size/2:
		state = database.FullForOutcomes
	case spare < size+size/4:
		state = database.FullForEvents
	case r.renews:
		err = writeZeros(r.path+reserveSuffix, size)
	}
	r.fullness.Store(int32(state))
	return err
}

// writeZeros leaves no file if it fails.
func writeZeros(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	zeros := make([]byte, 256<<10)
	for written := int64(0); written < size && err == nil; written += int64(len(zeros)) {
		_, err = file.Write(zeros)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, Remove(path))
	}
	return nil
}

const (
	// A file keeps free pages up to minSlack, or a sixteenth of itself, since publishing soon fills those again. On a full volume it keeps none.
	minSlack = 4 << 20
	// pagesPerReclaim keeps the writer from waiting long.
	pagesPerReclaim = 1024
)

// pages returns the file's size and what is free in it, in bytes.
func (d *Database) pages(ctx context.Context) (total, free int64, err error) {
	err = d.readers[database.ForSending].Run(ctx, database.Statement{
		SQL:  `SELECT page_count * page_size, freelist_count * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
		Each: func(s database.Scanner) error { return s.Scan(&total, &free) },
	})
	return total, free, err
}

// Space implements database.Database.
func (d *Database) Space(ctx context.Context) (database.Space, error) {
	total, free, err := d.pages(ctx)
	if err != nil {
		return database.Space{}, err
	}
	v, err := volumeOf(d.path)
	if err != nil {
		return database.Space{}, err
	}
	space := database.Space{Size: total - free, RoomKnown: true}
	if d.Fullness() == database.HasRoom {
		space.Room = free + v.free
	}
	return space, nil
}

// Fullness implements database.Database.
func (d *Database) Fullness() database.Fullness { return d.reserve.state() }

// Reclaim implements database.Database.
func (d *Database) Reclaim(ctx context.Context) (int64, error) {
	before, free, err := d.pages(ctx)
	slack := max(minSlack, before/16)
	if d.Fullness() != database.HasRoom {
		slack = 0
	}
	if err != nil || free <= slack {
		return 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// The pragma frees one page for each row that is read. The file itself shrinks at the checkpoint.
	skip := func(database.Scanner) error { return nil }
	err = d.writer.Run(ctx,
		database.Statement{SQL: fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, pagesPerReclaim), Each: skip},
		database.Statement{SQL: `PRAGMA wal_checkpoint(PASSIVE)`, Each: skip})
	if err != nil {
		return 0, err
	}
	after, _, err := d.pages(ctx)
	return max(before-after, 0), err
}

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
