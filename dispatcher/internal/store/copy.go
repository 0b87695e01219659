package store

import (
	"context"
	"errors"
	"fmt"
)

// Progress reports how many of a table's rows have been copied.
type Progress func(table string, copied, total int64)

// Copy moves a snapshot of one database into another that is empty, in one transaction, and checks
// the counts. Positions are kept, and with them ids, cursors and the order of waiting deliveries.
func Copy(ctx context.Context, from, to Database, progress Progress) error {
	return from.Snapshot(ctx, func(source Querier) error {
		return to.Write(ctx, func(target Tx) error {
			namespaces, err := count(ctx, target, namespacesTable)
			if err != nil {
				return err
			}
			if namespaces > 0 {
				return errors.New("the target already holds data; copy into an empty database, before any dispatcher uses it")
			}
			for _, table := range allTables {
				if err := copyTable(ctx, source, target, table, progress); err != nil {
					return fmt.Errorf("copying %s: %w", table.Name, err)
				}
			}
			return nil
		})
	})
}

func count(ctx context.Context, q Querier, table *Table) (int64, error) {
	var n int64
	_, err := one(ctx, q, Row{&n}, `SELECT count(*) FROM `+table.Name)
	return n, err
}

func copyTable(ctx context.Context, source Querier, target Tx, table *Table, progress Progress) error {
	total, err := count(ctx, source, table)
	if err != nil {
		return err
	}
	var rows []Row
	var copied int64
	bytes := 0
	flush := func() error {
		err := target.Insert(ctx, table, rows)
		copied += int64(len(rows))
		rows, bytes = nil, 0
		progress(table.Name, copied, total)
		return err
	}
	err = source.Query(ctx, func(scanner Scanner) error {
		row, size, err := scanRow(scanner, table)
		rows, bytes = append(rows, row), bytes+size
		if err == nil && (len(rows) >= maxBatchRows || bytes >= maxBatchBytes) {
			return flush()
		}
		return err
	}, `SELECT `+table.ColumnList()+` FROM `+table.Name+` ORDER BY `+table.Columns[0].Name)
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
func scanRow(scanner Scanner, table *Table) (Row, int, error) {
	type cell struct {
		number int64
		text   string
		bytes  []byte
	}
	cells, row := make([]cell, len(table.Columns)), make(Row, len(table.Columns))
	for i, c := range table.Columns {
		row[i] = Row{Int: &cells[i].number, Text: &cells[i].text, Bytes: &cells[i].bytes}[c.Type]
	}
	err := scanner.Scan(row...)
	size := 0
	for i, c := range table.Columns {
		row[i] = Row{Int: cells[i].number, Text: cells[i].text, Bytes: cells[i].bytes}[c.Type]
		size += len(cells[i].text) + len(cells[i].bytes)
	}
	return row, size, err
}
