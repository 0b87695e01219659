package brokertest

import (
	"context"
	"errors"
	"net/url"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/internal/outbox"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
)

// postgres has outboxes in its first database. Its login has only the rights that an outbox needs.
type postgres struct {
	*Server
	database *pgtest.Server
	admin    url.URL
}

func (p *postgres) start(ctx context.Context) (err error) {
	if p.database != nil {
		return p.database.Start(ctx)
	}
	if p.database, err = pgtest.NewPrivate(ctx); err != nil {
		return err
	}
	p.admin, p.Address = p.database.AdminURL(), p.database.Address()
	return p.Exec(ctx, "CREATE ROLE "+p.Login.Name+" LOGIN PASSWORD '"+p.Login.Secret+"'")
}

func (p *postgres) stop() error { return p.database.Stop() }

func (p *postgres) close() error {
	if p.database == nil {
		return nil
	}
	return p.database.Close()
}

// Connect reaches an outbox's database as its owner.
func (s *Server) Connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.Connect(ctx, s.driver.(*postgres).admin.String())
}

// Exec runs statements there.
func (s *Server) Exec(ctx context.Context, sql string, args ...any) error {
	conn, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql, args...)
	return errors.Join(err, conn.Close(ctx))
}

// NewPooler puts a PgBouncer in transaction mode before an outbox's server. It takes the owner's login only.
func (s *Server) NewPooler(ctx context.Context) (*pgtest.Pooler, error) {
	return s.driver.(*postgres).database.NewPooler(ctx)
}

// FailOver replaces an outbox's server by a standby, at another address. lag runs once that has stopped following.
func (s *Server) FailOver(ctx context.Context, lag func()) error {
	p := s.driver.(*postgres)
	standby, err := p.database.NewStandby(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(standby.CatchUp(ctx), standby.StopStreaming(ctx)); err != nil {
		return errors.Join(err, standby.Close())
	}
	lag()
	err = errors.Join(p.database.Close(), standby.Promote(ctx))
	p.database, p.admin, p.Address = standby.Server, standby.AdminURL(), standby.Address()
	return err
}

func (p *postgres) create(ctx context.Context, table string) error {
	return p.Exec(ctx, outbox.Schema(table)+"GRANT SELECT, DELETE ON "+table+" TO "+p.Login.Name)
}

func (p *postgres) put(ctx context.Context, table string, messages []Message) error {
	var fields, tenants, payloads []string
	for _, m := range messages {
		fields, tenants, payloads = append(fields, m.Headers["field"]), append(tenants, m.Headers["tenant"]), append(payloads, m.Body)
	}
	return p.Exec(ctx, "INSERT INTO "+table+` (field, tenant, payload)
		SELECT f, nullif(t, ''), p FROM unnest($1::text[], $2::text[], $3::text[]) AS given (f, t, p)`, fields, tenants, payloads)
}

// take returns the rows that are still there.
func (p *postgres) take(ctx context.Context, table string) ([]Message, error) {
	conn, err := p.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, "SELECT id::text, coalesce(payload, '') FROM "+table+" ORDER BY position") // The rows have its error.
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (m Message, err error) {
		err = row.Scan(&m.ID, &m.Body)
		return m, err
	})
}
