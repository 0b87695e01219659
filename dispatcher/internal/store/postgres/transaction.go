package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// maxHeldInserts bounds the memory of a long transaction. One group commit stays below it.
const maxHeldInserts = 10

// The SQLSTATEs that the functions entrega_wrong_guess and entrega_other_server raise.
const optimisticConflictCode, otherServerCode = "40E01", "40E02"

// transaction implements database.Tx. It holds statements back, and sends them with the next Run or the commit.
type transaction struct {
	conn    *pgx.Conn
	held    *pgx.Batch
	inserts int
}

func transact(ctx context.Context, pool *pgxpool.Pool, begin string, fn func(*transaction) error) error {
	// The pool closes a connection that comes back inside a transaction, which rolls that back.
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		t := &transaction{conn: conn.Conn(), held: &pgx.Batch{}}
		t.held.Queue(begin)
		if err := fn(t); err != nil {
			return err
		}
		t.held.Queue(`COMMIT`)
		return t.send(ctx)
	})
}

func (t *transaction) send(ctx context.Context) error {
	batch := t.held
	t.held, t.inserts = &pgx.Batch{}, 0
	err := t.conn.SendBatch(ctx, batch).Close()
	if hasCode(err, optimisticConflictCode) {
		_, err = t.conn.Exec(ctx, `ROLLBACK`)
		return errors.Join(database.ErrOptimisticConflict, err)
	}
	return err
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

// queue adds statements to a batch, and reports whether there were any.
func queue(batch *pgx.Batch, statements []database.Statement) (queued bool) {
	for _, statement := range statements {
		if statement.SQL == "" {
			continue
		}
		queued = true
		if q := batch.Queue(statement.SQL, statement.Args...); statement.Each != nil {
			q.Query(func(rows pgx.Rows) error {
				for rows.Next() {
					if err := statement.Each(rows); err != nil {
						return err
					}
				}
				return rows.Err()
			})
		}
	}
	return queued
}

func (t *transaction) Run(ctx context.Context, statements ...database.Statement) error {
	if !queue(t.held, statements) {
		return nil
	}
	return t.send(ctx)
}

func (t *transaction) Send(_ context.Context, statements ...database.Statement) error {
	queue(t.held, statements)
	return nil
}

func (t *transaction) Insert(ctx context.Context, table *database.Table, rows []database.Row) error {
	if len(rows) == 0 {
		return nil
	}
	list, args := unnest(table, rows)
	source := `SELECT ` + list
	if table.Select != "" {
		source = `WITH given AS (` + source + `) ` + table.Select
	}
	t.held.Queue(`INSERT INTO `+table.Name+` (`+table.ColumnList()+`) `+source+table.OnConflict(), args...)
	t.inserts++
	if t.inserts >= maxHeldInserts {
		return t.send(ctx)
	}
	return nil
}

// unnest turns rows into one array for each column, and returns the select list, c0 to cN, that turns them back.
func unnest(table *database.Table, rows []database.Row) (string, []any) {
	list, arrays := make([]string, len(table.Columns)), make([]any, len(table.Columns))
	for i, c := range table.Columns {
		var name string
		switch c.Type {
		case database.Int:
			name, arrays[i] = "bigint", array[int64](rows, i)
		case database.Text:
			name, arrays[i] = "text", array[string](rows, i)
		case database.Bytes:
			name, arrays[i] = "bytea", array[[]byte](rows, i)
		}
		list[i] = fmt.Sprintf("unnest($%d::%s[]) AS c%d", i+1, name, i)
	}
	return strings.Join(list, ", "), arrays
}

func array[T int64 | string | []byte](rows []database.Row, column int) pgtype.FlatArray[T] {
	values := make(pgtype.FlatArray[T], len(rows))
	for i, row := range rows {
		values[i] = row[column].(T)
	}
	return values
}
