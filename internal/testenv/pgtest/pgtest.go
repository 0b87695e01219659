// Package pgtest gives tests a real PostgreSQL server and fresh databases on it.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

const urlVariable = "ENTREGA_TEST_POSTGRES"

var errNotPrivate = errors.New("the server in " + urlVariable + " cannot be stopped or started: use pgtest.NewPrivate")

// Server is a running PostgreSQL server.
type Server struct {
	admin   url.URL
	dir     string
	user    *syscall.Credential
	process *proc.Process // nil unless the server is private

	mu        sync.Mutex
	databases []string
}

// New returns the server whose URL is in ENTREGA_TEST_POSTGRES, or else starts a private one.
func New(ctx context.Context) (*Server, error) {
	raw := os.Getenv(urlVariable)
	if raw == "" {
		return NewPrivate(ctx)
	}
	admin, err := url.Parse(raw)
	if err != nil || (admin.Scheme != "postgres" && admin.Scheme != "postgresql") {
		return nil, errors.New(urlVariable + " must be a postgres:// URL")
	}
	s := &Server{admin: *admin}
	if err := s.ping(ctx); err != nil {
		return nil, fmt.Errorf("reach the server in %s: %w", urlVariable, err)
	}
	return s, nil
}

// NewDatabase creates an empty database and returns its URL.
func (s *Server) NewDatabase(ctx context.Context) (string, error) {
	name := "entrega_test_" + strings.ToLower(rand.Text())
	if err := s.exec(ctx, "CREATE DATABASE "+name); err != nil {
		return "", fmt.Errorf("create a database: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.databases = append(s.databases, name)
	database := s.admin
	database.Path = "/" + name
	return database.String(), nil
}

// AdminURL is the superuser's, for the server's first database.
func (s *Server) AdminURL() url.URL { return s.admin }

// Address is the server's host:port.
func (s *Server) Address() string { return s.admin.Host }

// Stop shuts a private server down, cutting its connections and keeping its data.
func (s *Server) Stop() error {
	if s.process == nil {
		return errNotPrivate
	}
	return s.process.Stop()
}

// Crash ends a private server without a checkpoint, so that the next Start must recover from the log.
func (s *Server) Crash() error {
	if s.process == nil {
		return errNotPrivate
	}
	if err := s.process.Signal(immediateShutdown); err != nil {
		return err
	}
	<-s.process.Done()
	return nil
}

// Start starts a private server again, on the same address, and waits until it takes queries.
func (s *Server) Start(ctx context.Context) error {
	if s.process == nil {
		return errNotPrivate
	}
	return s.process.Start(ctx)
}

// Restart is Stop followed by Start.
func (s *Server) Restart(ctx context.Context) error {
	if err := s.Stop(); err != nil {
		return err
	}
	return s.Start(ctx)
}

// Close removes a private server with its data. On any other it drops the databases that NewDatabase made.
func (s *Server) Close() error {
	var errs []error
	if s.process != nil {
		if s.process.Running() {
			errs = append(errs, s.Crash())
		}
		return errors.Join(append(errs, os.RemoveAll(s.dir))...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.databases {
		errs = append(errs, s.exec(context.Background(), "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"))
	}
	return errors.Join(errs...)
}

func (s *Server) ping(ctx context.Context) error { return s.exec(ctx, "SELECT 1") }

func (s *Server) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, s.admin.String())
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
