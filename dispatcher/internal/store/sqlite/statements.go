package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// maxStatements bounds the cache, since list queries come in many shapes.
const maxStatements = 128

// statements runs SQL on a pool, a connection or a transaction, preparing each text once.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

// statement returns a prepared statement, and whether it is cached or the caller's to close.
func (s *statements) statement(ctx context.Context, query string) (stmt *sql.Stmt, cached bool, err error) {
	s.mu.Lock()
	stmt = s.prepared[query]
	s.mu.Unlock()
	if stmt != nil {
		return stmt, true, nil
	}
	if stmt, err = s.on.PrepareContext(ctx, query); err != nil {
		return nil, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prepared == nil {
		s.prepared = map[string]*sql.Stmt{}
	}
	if cached = len(s.prepared) < maxStatements && s.prepared[query] == nil; cached {
		s.prepared[query] = stmt
	}
	return stmt, cached, nil
}

// use calls fn with the prepared statement.
func (s *statements) use(ctx context.Context, query string, fn func(*sql.Stmt) error) error {
	stmt, cached, err := s.statement(ctx, query)
	if err != nil {
		return err
	}
	if !cached {
		defer stmt.Close()
	}
	return fn(stmt)
}

func (s *statements) Query(ctx context.Context, each func(store.Scanner) error, query string, args ...any) error {
	return s.use(ctx, query, func(stmt *sql.Stmt) error {
		rows, err := stmt.QueryContext(ctx, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func (s *statements) close() error {
	var err error
	for _, stmt := range s.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return err
}

// writer implements store.Tx on the connection that writes. It detaches each context, because the
// driver starts a goroutine for every statement that can be cancelled.
type writer struct {
	statements
}

func (w *writer) Query(ctx context.Context, each func(store.Scanner) error, query string, args ...any) error {
	return w.statements.Query(context.WithoutCancel(ctx), each, query, args...)
}

func (w *writer) Exec(ctx context.Context, query string, args ...any) error {
	_, err := w.each(ctx, query, []store.Row{args})
	return err
}

func (w *writer) Insert(ctx context.Context, table *store.Table, rows []store.Row) error {
	if len(rows) == 0 {
		return nil
	}
	// OR FAIL spares SQLite a statement journal; any error rolls the whole transaction back anyway.
	_, err := w.each(ctx, `INSERT OR FAIL INTO `+table.Name+` (`+table.ColumnList()+`) VALUES (?`+
		strings.Repeat(", ?", len(table.Columns)-1)+`)`, rows)
	return err
}

func (w *writer) Update(ctx context.Context, table *store.Table, rows []store.Row) ([]bool, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	terms := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		terms[i] = fmt.Sprintf("%s = ?%d", c.Name, i+1)
	}
	return w.each(ctx, `UPDATE OR FAIL `+table.Name+` SET `+strings.Join(terms[table.Keys:], ", ")+
		` WHERE `+strings.Join(terms[:table.Keys], " AND "), rows)
}

// each runs a statement once for every row, and reports which runs changed something.
func (w *writer) each(ctx context.Context, query string, rows []store.Row) ([]bool, error) {
	ctx = context.WithoutCancel(ctx)
	changed := make([]bool, len(rows))
	return changed, w.use(ctx, query, func(stmt *sql.Stmt) error {
		for i, row := range rows {
			result, err := stmt.ExecContext(ctx, row...)
			if err != nil {
				return err
			}
			n, err := result.RowsAffected()
			if err != nil {
				return err
			}
			changed[i] = n > 0
		}
		return nil
	})
}

type dialect struct{}

func (dialect) In(placeholder string) string {
	return `IN (SELECT value FROM json_each(` + placeholder + `))`
}
func (dialect) Ints(values []int64) any   { return jsonList(values) }
func (dialect) Texts(values []string) any { return jsonList(values) }

// ForUpdate is empty because BEGIN IMMEDIATE has locked the whole file.
func (dialect) ForUpdate() string { return "" }

func (dialect) Using(index string) string {
	if index == "" {
		return "NOT INDEXED"
	}
	return "INDEXED BY " + index
}

func jsonList[T int64 | string](values []T) string {
	if len(values) == 0 {
		return "[]"
	}
	list, _ := json.Marshal(values) //nolint:errchkjson // numbers and strings always encode
	return string(list)
}
