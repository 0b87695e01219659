// Package system runs all of Entrega on a test control plane: inside this process, or as the real
// programs with the identities and arguments that are shipped. Receivers on loopback are allowed.
package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
)

const (
	patience = 2 * time.Minute
	loopback = "127.0.0.0/8"
)

// Options configure a System. The zero value is one dispatcher on a fresh SQLite file.
type Options struct {
	// Database is a SQLite path or a postgres:// URL.
	Database string
	// Logger receives the logs of StartInProcess. Real programs write to files; see System.Logs.
	Logger logr.Logger

	// The rest apply to StartPrograms only.

	// APIAddress is where the first dispatcher serves REST. The default is a free loopback port.
	APIAddress string
	// Replicas is the number of dispatchers. More than one needs PostgreSQL.
	Replicas int
	// OperatorArgs and DispatcherArgs follow the shipped arguments, so they override them.
	OperatorArgs, DispatcherArgs []string
	// Env is added to both programs' environment, as NAME=value.
	Env []string
	// Binary replaces bin/entrega.
	Binary string
	// Dir keeps the logs and the volumes, SQLite's among them, after Stop. By default they are removed.
	Dir string
}

// System is a running Entrega. Its Client knows both of Entrega's API groups.
type System struct {
	*testenv.ControlPlane
	// URL is the base URL of the first dispatcher's REST API.
	URL string
	// Database is the SQLite path or PostgreSQL URL in use.
	Database string
	// Operator and Dispatchers are set by StartPrograms only.
	Operator    *Program
	Dispatchers []*Program

	dir      string
	cleanups []func() error
	// newDispatcher is set by StartPrograms only.
	newDispatcher func() (*Program, error)
}

func start(ctx context.Context, opts Options, run func(*System, context.Context, Options) error) (*System, error) {
	cluster, err := testenv.Start(entregav1.AddToScheme, historyv1.AddToScheme)
	if err != nil {
		return nil, err
	}
	s := &System{ControlPlane: cluster, cleanups: []func() error{cluster.Stop}}
	if s.dir, err = filepath.Abs(cmp.Or(opts.Dir, cluster.Dir)); err == nil {
		err = os.MkdirAll(s.dir, 0o700)
	}
	if err == nil {
		err = run(s, ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Stop ends everything, the control plane last, and reports a program that did not exit cleanly.
func (s *System) Stop() error {
	var errs []error
	for _, cleanup := range slices.Backward(s.cleanups) {
		errs = append(errs, cleanup())
	}
	s.cleanups = nil
	return errors.Join(errs...)
}

// Logs returns the end of each real program's log, for the report of a failed test.
func (s *System) Logs() string {
	var logs strings.Builder
	for _, p := range append([]*Program{s.Operator}, s.Dispatchers...) {
		if p != nil {
			fmt.Fprintf(&logs, "--- %s\n%s\n", p.Name, p.Tail())
		}
	}
	return logs.String()
}

// background runs a job until Stop. If the job ends sooner, so does the returned context, with the cause.
func (s *System) background(ctx context.Context, name string, job func(context.Context) error) context.Context {
	alive, ended := context.WithCancelCause(ctx)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() {
		err := job(running)
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		ended(err)
		result <- err
	}()
	s.cleanups = append(s.cleanups, func() error {
		stop()
		return <-result
	})
	return alive
}

// await polls check until it passes. Giving up, it reports the last failure.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", what, errors.Join(err, last))
	}
	return nil
}
