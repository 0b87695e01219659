package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math/bits"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// maxRowsPerInsert is a power of two. Rows go in statements of that many, of half as many, and so on.
const maxRowsPerInsert = 32

// writer implements database.Tx on the connection that writes. It detaches each context, because the
// driver starts a goroutine for every statement that can be cancelled.
type writer struct {
	statements

	conn *sql.Conn
	// bulk has the driver's own statements, since database/sql would copy and convert every value.
	bulk map[bulkShape]bulkStatement
	args []driver.NamedValue
}

// bulkShape is an insert of some rows.
type bulkShape struct {
	table *database.Table
	rows  int
}

type bulkStatement interface {
	driver.Stmt
	driver.StmtExecContext
}

func newWriter(conn *sql.Conn) *writer {
	return &writer{statements: statements{on: conn}, conn: conn, bulk: map[bulkShape]bulkStatement{}}
}

func (w *writer) Run(ctx context.Context, list ...database.Statement) error {
	return w.statements.Run(context.WithoutCancel(ctx), list...)
}

func (w *writer) Send(ctx context.Context, list ...database.Statement) error {
	return w.Run(ctx, list...)
}

func (w *writer) exec(ctx context.Context, query string) error {
	return w.Run(ctx, database.Statement{SQL: query})
}

func (w *writer) Insert(ctx context.Context, table *database.Table, rows []database.Row) error {
	ctx = context.WithoutCancel(ctx)
	for len(rows) > 0 {
		n := min(1<<(bits.Len(uint(len(rows)))-1), maxRowsPerInsert)
		if err := w.insert(ctx, bulkShape{table, n}, rows[:n]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func (w *writer) insert(ctx context.Context, shape bulkShape, rows []database.Row) error {
	w.args = w.args[:0]
	for _, row := range rows {
		for _, value := range row {
			w.args = append(w.args, driver.NamedValue{Ordinal: len(w.args) + 1, Value: value})
		}
	}
	defer clear(w.args)
	return w.conn.Raw(func(conn any) error {
		if w.bulk[shape] == nil {
			stmt, err := conn.(driver.Conn).Prepare(shape.sql())
			if err != nil {
				return err
			}
			w.bulk[shape] = stmt.(bulkStatement)
		}
		_, err := w.bulk[shape].ExecContext(ctx, w.args)
		return err
	})
}

// sql says OR FAIL to spare SQLite a statement journal; any error rolls the whole transaction back anyway.
func (s bulkShape) sql() string {
	row := `(?` + strings.Repeat(", ?", len(s.table.Columns)-1) + `)`
	return `INSERT OR FAIL INTO ` + s.table.Name + ` (` + s.table.ColumnList() + `) VALUES ` + row + strings.Repeat(", "+row, s.rows-1) + s.table.OnConflict()
}

func (w *writer) close() error {
	err := w.statements.close()
	for _, stmt := range w.bulk {
		err = errors.Join(err, stmt.Close())
	}
	return err
}
