package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT

	// PostgreSQL and PgBouncer refuse to run as root.
	nobody = 65534
)

// NewPrivate starts a server of the caller's own on loopback, with fsync on.
func NewPrivate(ctx context.Context) (*Server, error) {
	s, err := newPrivate(ctx, (*Server).initialize)
	if err != nil {
		return nil, err
	}
	// Tests open thousands of connections, and a random password gains nothing from 4,096 rounds of hashing for each.
	password, _ := s.admin.User.Password()
	if err := s.exec(ctx, "UPDATE pg_settings SET setting = '1' WHERE name = 'scram_iterations'; ALTER ROLE postgres PASSWORD '"+password+"'"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// newPrivate starts a server on the data directory that fill makes.
func newPrivate(ctx context.Context, fill func(*Server, context.Context) error) (*Server, error) {
	dir, err := os.MkdirTemp("", "entrega-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir}
	if err := s.create(ctx, fill); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// unprivileged returns the user that servers run as, or nil for this process's own, and gives it the files.
func unprivileged(files ...string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	var errs []error
	for _, file := range files {
		errs = append(errs, os.Chown(file, nobody, nobody))
	}
	return &syscall.Credential{Uid: nobody, Gid: nobody}, errors.Join(errs...)
}

func (s *Server) dataDir() string { return filepath.Join(s.dir, "data") }

func (s *Server) initialize(ctx context.Context) error {
	initdb, err := programs.Postgres("initdb")
	if err != nil {
		return err
	}
	// Without a password, any local user could run commands as the server's user.
	password, passwordFile := rand.Text(), filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if _, err := unprivileged(passwordFile); err != nil {
		return err
	}
	s.admin.User = url.UserPassword("postgres", password)
	return s.run(exec.CommandContext(ctx, initdb, "--pgdata", s.dataDir(), "--username", "postgres", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync"))
}

// run runs a command as the server's user.
func (s *Server) run(cmd *exec.Cmd) error {
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.user}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, out)
	}
	return nil
}

func (s *Server) create(ctx context.Context, fill func(*Server, context.Context) error) error {
	postgres, err := programs.Postgres("postgres")
	if err != nil {
		return err
	}
	port, err := proc.FreePort()
	if err != nil {
		return err
	}
	if s.user, err = unprivileged(s.dir); err != nil {
		return err
	}
	s.admin = url.URL{Scheme: "postgres", Host: proc.Address(port), Path: "/postgres", RawQuery: "sslmode=disable"}
	if err := fill(s, ctx); err != nil {
		return err
	}
	s.process = &proc.Process{
		Name: "postgres",
		Path: postgres,
		Args: []string{
			"-D", s.dataDir(), "-h", "127.0.0.1", "-p", strconv.Itoa(port),
			"-c", "unix_socket_directories=", "-c", "fsync=on", "-c", "max_connections=300",
		},
		Dir:          s.dir,
		LogFile:      filepath.Join(s.dir, "postgres.log"),
		Ready:        s.ping,
		StopSignal:   fastShutdown,
		OrphanSignal: immediateShutdown,
		Credential:   s.user,
	}
	return s.process.Start(ctx)
}
