package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// maxRowsPerInsert is a power of two. Rows go in statements of that many, of half as many, and so on.
const maxRowsPerInsert = 32

// writer implements store.Tx on the connection that writes. It detaches each context, because the
// driver starts a goroutine for every statement that can be cancelled.
type writer struct {
	statements

	conn *sql.Conn
	// bulk has the driver's own statements, since database/sql would copy and convert every value.
	bulk map[bulkShape]bulkStatement
	args []driver.NamedValue
}

// bulkShape is an insert of some rows, or with no rows an update.
type bulkShape struct {
	table *store.Table
	rows  int
}

type bulkStatement interface {
	driver.Stmt
	driver.StmtExecContext
}

func newWriter(conn *sql.Conn) *writer {
	return &writer{statements: statements{on: conn}, conn: conn, bulk: map[bulkShape]bulkStatement{}}
}

func (w *writer) Query(ctx context.Context, each func(store.Scanner) error, query string, args ...any) error {
	return w.statements.Query(context.WithoutCancel(ctx), each, query, args...)
}

func (w *writer) Exec(ctx context.Context, query string, args ...any) error {
	ctx = context.WithoutCancel(ctx)
	return w.use(ctx, query, func(stmt *sql.Stmt) error {
		_, err := stmt.ExecContext(ctx, args...)
		return err
	})
}

func (w *writer) Insert(ctx context.Context, table *store.Table, rows []store.Row) error {
	ctx = context.WithoutCancel(ctx)
	for len(rows) > 0 {
		n := min(1<<(bits.Len(uint(len(rows)))-1), maxRowsPerInsert)
		if _, err := w.run(ctx, bulkShape{table, n}, rows[:n]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func (w *writer) Update(ctx context.Context, table *store.Table, rows []store.Row) ([]bool, error) {
	ctx = context.WithoutCancel(ctx)
	matched := make([]bool, len(rows))
	for i := range rows {
		changed, err := w.run(ctx, bulkShape{table: table}, rows[i:i+1])
		if err != nil {
			return nil, err
		}
		matched[i] = changed > 0
	}
	return matched, nil
}

func (w *writer) run(ctx context.Context, shape bulkShape, rows []store.Row) (changed int64, err error) {
	w.args = w.args[:0]
	for _, row := range rows {
		for _, value := range row {
			w.args = append(w.args, driver.NamedValue{Ordinal: len(w.args) + 1, Value: value})
		}
	}
	defer clear(w.args)
	err = w.conn.Raw(func(conn any) error {
		if w.bulk[shape] == nil {
			stmt, err := conn.(driver.Conn).Prepare(shape.sql())
			if err != nil {
				return err
			}
			w.bulk[shape] = stmt.(bulkStatement)
		}
		result, err := w.bulk[shape].ExecContext(ctx, w.args)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// sql says OR FAIL to spare SQLite a statement journal; any error rolls the whole transaction back anyway.
func (s bulkShape) sql() string {
	table := s.table
	if s.rows > 0 {
		row := `(?` + strings.Repeat(", ?", len(table.Columns)-1) + `)`
		return `INSERT OR FAIL INTO ` + table.Name + ` (` + table.ColumnList() + `) VALUES ` + row + strings.Repeat(", "+row, s.rows-1)
	}
	terms := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		terms[i] = fmt.Sprintf("%s = ?%d", c.Name, i+1)
	}
	return `UPDATE OR FAIL ` + table.Name + ` SET ` + strings.Join(terms[table.Keys:], ", ") + ` WHERE ` + strings.Join(terms[:table.Keys], " AND ")
}

func (w *writer) close() error {
	err := w.statements.close()
	for _, stmt := range w.bulk {
		err = errors.Join(err, stmt.Close())
	}
	return err
}
