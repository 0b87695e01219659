package sqlite

import (
	"context"
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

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
