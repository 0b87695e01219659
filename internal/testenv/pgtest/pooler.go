package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

const poolerSettings = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
`

// Pooler is a PgBouncer in transaction mode, with every other setting at its default.
type Pooler struct {
	*proc.Process

	// Address is its host:port. It takes the server's credentials.
	Address string
}

// NewPooler starts one in front of a private server. Kill it before the server is closed.
func (s *Server) NewPooler(ctx context.Context) (*Pooler, error) {
	if s.process == nil {
		return nil, errNotPrivate
	}
	pgbouncer, err := programs.PgBouncer()
	if err != nil {
		return nil, err
	}
	port, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.dir, "pooler-")
	if err != nil {
		return nil, err
	}
	password, _ := s.admin.User.Password()
	settings, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users")
	if err := errors.Join(
		os.WriteFile(settings, fmt.Appendf(nil, poolerSettings, s.admin.Hostname(), s.admin.Port(), port), 0o600),
		os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", s.admin.User.Username(), password), 0o600),
	); err != nil {
		return nil, err
	}
	user, err := unprivileged(dir, settings, users)
	if err != nil {
		return nil, err
	}
	pooled := &Server{admin: s.admin}
	pooled.admin.Host = proc.Address(port)
	p := &Pooler{Address: pooled.Address(), Process: &proc.Process{
		Name: "pgbouncer", Path: pgbouncer, Args: []string{settings}, Dir: dir,
		LogFile: filepath.Join(dir, "pgbouncer.log"), Ready: pooled.ping, Credential: user,
	}}
	return p, p.Start(ctx)
}
