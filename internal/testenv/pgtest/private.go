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

	// PostgreSQL refuses to run as root.
	nobody = 65534
)

// NewPrivate starts a server of the caller's own on loopback, with fsync on.
func NewPrivate(ctx context.Context) (*Server, error) {
	dir, err := os.MkdirTemp("", "entrega-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir}
	if err := s.create(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

func (s *Server) create(ctx context.Context) error {
	initdb, err := programs.Postgres("initdb")
	if err != nil {
		return err
	}
	postgres, err := programs.Postgres("postgres")
	if err != nil {
		return err
	}
	port, err := proc.FreePort()
	if err != nil {
		return err
	}

	// Without a password, any local user could run commands as the server's user.
	password, passwordFile := rand.Text(), filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := errors.Join(os.Chown(s.dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody)); err != nil {
			return err
		}
	}

	data := filepath.Join(s.dir, "data")
	cmd := exec.CommandContext(ctx, initdb, "--pgdata", data, "--username", "postgres", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: user}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}

	s.admin = url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", password),
		Host: proc.Address(port), Path: "/postgres", RawQuery: "sslmode=disable",
	}
	s.process = &proc.Process{
		Name: "postgres",
		Path: postgres,
		Args: []string{
			"-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(port),
			"-c", "unix_socket_directories=", "-c", "fsync=on", "-c", "max_connections=300",
		},
		Dir:          s.dir,
		LogFile:      filepath.Join(s.dir, "postgres.log"),
		Ready:        s.ping,
		StopSignal:   fastShutdown,
		OrphanSignal: immediateShutdown,
		Credential:   user,
	}
	return s.process.Start(ctx)
}
