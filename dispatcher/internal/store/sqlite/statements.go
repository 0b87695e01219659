package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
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

// Run implements database.Querier.
func (s *statements) Run(ctx context.Context, list ...database.Statement) error {
	for _, statement := range list {
		if statement.SQL == "" {
			continue
		}
		if err := s.run(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *statements) run(ctx context.Context, statement database.Statement) error {
	return s.use(ctx, statement.SQL, func(stmt *sql.Stmt) error {
		if statement.Each == nil {
			_, err := stmt.ExecContext(ctx, statement.Args...)
			return err
		}
		rows, err := stmt.QueryContext(ctx, statement.Args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := statement.Each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func (s *statements) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, stmt := range s.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return err
}

type dialect struct{}

func (dialect) Remote() bool { return false }

func (dialect) Listed(placeholder string) string { return `json_each(` + placeholder + `) AS listed` }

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
	list, _ := json.Marshal(values) // Numbers and strings always encode.
	return string(list)
}
