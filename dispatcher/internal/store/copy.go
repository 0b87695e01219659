package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

// One insert holds up to this much.
const maxCopiedRows, maxCopiedBytes = 2000, 4 << 20

// Progress reports how many of a table's rows have been copied.
type Progress func(table string, copied, total int64)

// Copy moves a snapshot of one database into another that is empty, in one transaction, and checks
// the counts. Positions are kept, and with them ids, cursors and the order of waiting deliveries.
func Copy(ctx context.Context, from, to Database, progress Progress) error {
	return from.Snapshot(ctx, func(source database.Querier) error {
		return to.Write(ctx, func(target database.Tx) error {
			sql := schema.SQL{Dialect: to.Dialect()}
			var namespaces []schema.Namespace
			// The source's secret takes the place of the target's, since its ids and cursors rest on it.
			if err := target.Run(ctx, sql.AllNamespaces(&namespaces), sql.DeleteSettings()); err != nil {
				return err
			}
			if len(namespaces) > 0 {
				return errors.New("the target already holds data; copy into an empty database, before any dispatcher uses it")
			}
			for _, table := range schema.Tables() {
				if err := copyTable(ctx, source, target, table, progress); err != nil {
					return fmt.Errorf("copying %s: %w", table.Name, err)
				}
			}
			return nil
		})
	})
}

func count(ctx context.Context, q database.Querier, table *database.Table) (int64, error) {
	var n int64
	err := q.Run(ctx, schema.Count(table, &n))
	return n, err
}

func copyTable(ctx context.Context, source database.Querier, target database.Tx, table *database.Table, progress Progress) error {
	total, err := count(ctx, source, table)
	if err != nil {
		return err
	}
	var rows []database.Row
	var copied int64
	bytes := 0
	flush := func() error {
		err := target.Insert(ctx, table, rows)
		copied += int64(len(rows))
		rows, bytes = nil, 0
		progress(table.Name, copied, total)
		return err
	}
	err = source.Run(ctx, schema.Dump(table, func(scanner database.Scanner) error {
		row, size, err := scanRow(scanner, table)
		rows, bytes = append(rows, row), bytes+size
		if err == nil && (len(rows) >= maxCopiedRows || bytes >= maxCopiedBytes) {
			return flush()
		}
		return err
	}))
	if err == nil {
		err = flush()
	}
	if err != nil {
		return err
	}
	arrived, err := count(ctx, target, table)
	if err == nil && arrived != total {
		return fmt.Errorf("the source has %d rows but the target has %d", total, arrived)
	}
	return err
}

// scanRow also returns the size of the row's text and bytes.
func scanRow(scanner database.Scanner, table *database.Table) (database.Row, int, error) {
	type cell struct {
		number int64
		text   string
		bytes  []byte
	}
	cells, row := make([]cell, len(table.Columns)), make(database.Row, len(table.Columns))
	for i, c := range table.Columns {
		row[i] = database.Row{database.Int: &cells[i].number, database.Text: &cells[i].text, database.Bytes: &cells[i].bytes}[c.Type]
	}
	err := scanner.Scan(row...)
	size := 0
	for i, c := range table.Columns {
		row[i] = database.Row{database.Int: cells[i].number, database.Text: cells[i].text, database.Bytes: cells[i].bytes}[c.Type]
		size += len(cells[i].text) + len(cells[i].bytes)
	}
	return row, size, err
}
