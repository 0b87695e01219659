package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
)

// standbyTimeout bounds each wait for a standby. It is long because tests share their machine.
const standbyTimeout = 2 * time.Minute

// Standby is a private server that streams the log of another, asynchronously, and takes reads.
type Standby struct {
	*Server

	primary *Server
}

// NewStandby copies a private server, and starts the copy as its standby.
func (s *Server) NewStandby(ctx context.Context) (*Standby, error) {
	if s.process == nil {
		return nil, errNotPrivate
	}
	// Distributions link only some of the programs into PATH.
	postgres, err := filepath.EvalSymlinks(s.process.Path)
	if err != nil {
		return nil, err
	}
	server, err := newPrivate(ctx, func(standby *Server, ctx context.Context) error {
		standby.admin.User = s.admin.User
		password, _ := s.admin.User.Password()
		cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(postgres), "pg_basebackup"),
			"--host", s.admin.Hostname(), "--port", s.admin.Port(), "--username", s.admin.User.Username(),
			"--pgdata", standby.dataDir(), "--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest")
		cmd.Env = append(os.Environ(), "PGPASSWORD="+password, "PGSSLMODE=disable")
		return standby.run(cmd)
	})
	if err != nil {
		return nil, err
	}
	return &Standby{Server: server, primary: s}, nil
}

// CatchUp returns when the standby shows everything that the primary had committed at the call.
func (s *Standby) CatchUp(ctx context.Context) error {
	position, err := value[string](ctx, s.primary, `SELECT pg_current_wal_flush_lsn()::text`)
	if err != nil {
		return err
	}
	return s.await(ctx, `SELECT pg_last_wal_replay_lsn() >= $1::pg_lsn`, position)
}

// PauseReplay makes the standby lag: it goes on receiving the log, and its readers see none of it.
func (s *Standby) PauseReplay(ctx context.Context) error {
	if err := s.exec(ctx, `SELECT pg_wal_replay_pause()`); err != nil {
		return err
	}
	return s.await(ctx, `SELECT pg_get_wal_replay_pause_state() = 'paused'`)
}

// StopStreaming returns when no further commit can reach the standby.
func (s *Standby) StopStreaming(ctx context.Context) error {
	if err := s.exec(ctx, `ALTER SYSTEM SET primary_conninfo = ''`); err != nil {
		return err
	}
	return s.Restart(ctx)
}

// Promote returns when the standby has become a primary.
func (s *Standby) Promote(ctx context.Context) error {
	if err := s.exec(ctx, `SELECT pg_promote(wait => false)`); err != nil {
		return err
	}
	return s.await(ctx, `SELECT NOT pg_is_in_recovery()`)
}

// Clients counts the connections to the databases that NewDatabase made.
func (s *Server) Clients(ctx context.Context) (int, error) {
	return value[int](ctx, s, `SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND datname <> current_database()`)
}

func (s *Standby) await(ctx context.Context, condition string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, standbyTimeout)
	defer cancel()
	for {
		if met, err := value[bool](ctx, s.Server, condition, args...); err != nil {
			return fmt.Errorf("wait for %q: %w\n%s", condition, err, s.process.Tail())
		} else if met {
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func value[T any](ctx context.Context, s *Server, sql string, args ...any) (result T, err error) {
	conn, err := pgx.Connect(ctx, s.admin.String())
	if err != nil {
		return result, err
	}
	err = conn.QueryRow(ctx, sql, args...).Scan(&result)
	return result, errors.Join(err, conn.Close(ctx))
}
