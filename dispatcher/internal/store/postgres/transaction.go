package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// maxHeldInserts bounds the memory of a long transaction. One group commit stays below it.
const maxHeldInserts = 5

// wrongGuessCode is the SQLSTATE that the function entrega_wrong_guess raises.
const wrongGuessCode = "40E01"

// transaction implements store.Tx. It holds back the statements that return nothing and sends them
// with the next query or the commit, so a group commit takes three round trips, or one on a guess.
type transaction struct {
	conn     *pgx.Conn
	held     *pgx.Batch
	inserts  int
	guessing bool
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
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == wrongGuessCode {
		_, err = t.conn.Exec(ctx, `ROLLBACK`)
		return errors.Join(store.ErrWrongGuess, err)
	}
	return err
}

func (t *transaction) Query(ctx context.Context, each func(store.Scanner) error, sql string, args ...any) error {
	t.held.Queue(sql, args...).Query(func(rows pgx.Rows) error { return scan(rows, each) })
	return t.send(ctx)
}

func (t *transaction) Exec(_ context.Context, sql string, args ...any) error {
	t.held.Queue(sql, args...)
	return nil
}

func (t *transaction) Insert(ctx context.Context, table *store.Table, rows []store.Row) error {
	if len(rows) == 0 {
		return nil
	}
	source, args := unnest(table, rows)
	t.held.Queue(`INSERT INTO `+table.Name+` (`+table.ColumnList()+`) SELECT `+source, args...)
	if t.inserts++; t.inserts >= maxHeldInserts {
		return t.send(ctx)
	}
	return nil
}

func (t *transaction) Update(ctx context.Context, table *store.Table, rows []store.Row) ([]bool, error) {
	matched := make([]bool, len(rows))
	if len(rows) == 0 {
		return matched, nil
	}
	source, args := unnest(table, rows)
	terms := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		terms[i] = fmt.Sprintf("%s = c%d", c.Name, i)
	}
	update := `UPDATE ` + table.Name + ` SET ` + strings.Join(terms[table.Keys:], ", ") +
		` FROM (SELECT ` + source + `, generate_subscripts($1, 1) AS ordinal) AS given
		WHERE ` + strings.Join(terms[:table.Keys], " AND ") + ` RETURNING ordinal`
	if t.guessing {
		return slices.Repeat([]bool{true}, len(rows)), t.Exec(ctx, `WITH matched AS (`+update+`)
			SELECT entrega_wrong_guess() FROM matched HAVING count(*) <> cardinality($1)`, args...)
	}
	return matched, t.Query(ctx, func(row store.Scanner) error {
		var ordinal int
		if err := row.Scan(&ordinal); err != nil {
			return err
		}
		matched[ordinal-1] = true
		return nil
	}, update, args...)
}

// unnest turns rows into one array for each column, and returns the select list, c0 to cN, that turns them back.
func unnest(table *store.Table, rows []store.Row) (string, []any) {
	list, arrays := make([]string, len(table.Columns)), make([]any, len(table.Columns))
	for i, c := range table.Columns {
		var name string
		switch c.Type {
		case store.Int:
			name, arrays[i] = "bigint", array[int64](rows, i)
		case store.Text:
			name, arrays[i] = "text", array[string](rows, i)
		case store.Bytes:
			name, arrays[i] = "bytea", array[[]byte](rows, i)
		}
		list[i] = fmt.Sprintf("unnest($%d::%s[]) AS c%d", i+1, name, i)
	}
	return strings.Join(list, ", "), arrays
}

func array[T int64 | string | []byte](rows []store.Row, column int) pgtype.FlatArray[T] {
	values := make(pgtype.FlatArray[T], len(rows))
	for i, row := range rows {
		values[i] = row[column].(T)
	}
	return values
}
