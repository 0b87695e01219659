package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// store is the database that the dispatchers use. It has a directory on SQLite, and a name on PostgreSQL.
type store struct {
	address, dir, name string
	// history is set if this is the large store.
	history *history
}

// installation is Entrega on a real API server, with the store that its dispatchers use.
type installation struct {
	sys  *system.System
	opts *options
	work *workspace
	sink *sink
	// namespace has every endpoint but one bystander's, and api has its key.
	namespace string
	api       caller

	// database is the kind that the current part is to use.
	database string
	store    store
	postgres *pgtest.Server
	proxies  map[time.Duration]string
	// program and shipped are the dispatchers' path and their arguments at the start.
	program string
	shipped [][]string
	pprof   string
	// launcher is empty, or a command through which the next dispatchers start.
	launcher []string
	// peakAnon is the most anonymous memory seen in the first dispatcher since it started, in KiB.
	peakAnon atomic.Int64
}

// start leaves the operator running, and no dispatcher.
func (in *installation) start(ctx context.Context) (err error) {
	if in.postgres, err = pgtest.New(ctx); err != nil {
		return err
	}
	in.work.add(in.postgres.Close)
	opts := system.Options{Replicas: 3, Env: in.work.env, DispatcherArgs: []string{"--allow-for-tenants"}}
	if opts.Database, err = in.postgres.NewDatabase(ctx); err != nil {
		return err
	}
	if in.opts.programs != "" {
		opts.Binary = filepath.Join(in.opts.programs, "entrega")
	}
	if in.sys, err = system.StartPrograms(ctx, opts); err != nil {
		return err
	}
	in.work.add(in.sys.Stop, func() error { return in.discardStore(context.WithoutCancel(ctx)) })
	in.program = in.first().Path
	for _, dispatcher := range in.sys.Dispatchers {
		in.shipped = append(in.shipped, dispatcher.Args)
		dispatcher.Kill()
	}
	go in.sampleMemory(ctx)
	in.namespace, in.api, err = in.newNamespace(ctx, "shop")
	if err != nil || in.opts.profile == "" {
		return err
	}
	in.pprof, err = proc.FreeAddress()
	return errors.Join(err, os.MkdirAll(in.opts.profile, 0o755))
}

func (in *installation) newNamespace(ctx context.Context, prefix string) (namespace string, api caller, err error) {
	if namespace, err = in.sys.NewNamespace(ctx, prefix); err == nil {
		api, err = in.newKey(ctx, namespace, "")
	}
	return namespace, api, err
}

func (in *installation) newKey(ctx context.Context, namespace, tenant string) (caller, error) {
	key, err := in.sys.NewKey(ctx, namespace, system.KeyOptions{Tenant: tenant})
	return caller{URL: in.sys.URL, Key: key}, err
}

// useEmpty starts one dispatcher on a new store.
func (in *installation) useEmpty(ctx context.Context, flags ...string) error {
	return in.useEmptyWith(ctx, in.program, flags...)
}

func (in *installation) useEmptyWith(ctx context.Context, program string, flags ...string) error {
	if err := in.newStore(ctx); err != nil {
		return err
	}
	return in.restartWith(ctx, program, 1, flags...)
}

func (in *installation) newStore(ctx context.Context) (err error) {
	if err := in.discardStore(ctx); err != nil {
		return err
	}
	if in.database == onSQLite {
		in.store.dir, err = os.MkdirTemp(in.work.dir, "store-")
		in.store.address = filepath.Join(in.store.dir, "entrega.db")
		return err
	}
	if in.store.address, err = in.postgres.NewDatabase(ctx); err != nil {
		return err
	}
	address, err := url.Parse(in.store.address)
	if err == nil {
		in.store.name = strings.TrimPrefix(address.Path, "/")
	}
	return err
}

// discardStore kills the dispatchers, since a clean stop would wait for the requests that hang. It
// removes their store, so that vacuuming it and writing it back cannot slow a later part.
func (in *installation) discardStore(ctx context.Context) error {
	for _, dispatcher := range in.sys.Dispatchers {
		dispatcher.Kill()
	}
	in.sink.behave(answers)
	old := in.store
	in.store = store{}
	if old.name == "" {
		return os.RemoveAll(old.dir)
	}
	conn, err := pgx.Connect(ctx, in.sys.Database)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "DROP DATABASE "+old.name+" WITH (FORCE)")
	return errors.Join(err, conn.Close(ctx))
}

// storeSize is the bytes of all of SQLite's files, or of PostgreSQL's database without the server's log.
func (in *installation) storeSize(ctx context.Context) (size int64, err error) {
	if in.store.name != "" {
		conn, err := pgx.Connect(ctx, in.sys.Database)
		if err != nil {
			return 0, err
		}
		err = conn.QueryRow(ctx, "SELECT pg_database_size($1::name)", in.store.name).Scan(&size)
		return size, errors.Join(err, conn.Close(ctx))
	}
	err = filepath.WalkDir(in.store.dir, func(_ string, entry fs.DirEntry, err error) error {
		// The reserve has a fixed size, and holds no data.
		if err != nil || entry.IsDir() || filepath.Ext(entry.Name()) == ".reserve" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// first is the dispatcher that is measured.
func (in *installation) first() *system.Program { return in.sys.Dispatchers[0] }

func (in *installation) stopDispatchers() error {
	apicall.Client.CloseIdleConnections()
	var err error
	for _, dispatcher := range in.sys.Dispatchers {
		err = errors.Join(err, dispatcher.Stop())
	}
	return err
}

// restart runs that many dispatchers on the current store, and waits until they serve and have stored the endpoints.
func (in *installation) restart(ctx context.Context, replicas int) error {
	return in.restartWith(ctx, in.program, replicas)
}

func (in *installation) restartWith(ctx context.Context, program string, replicas int, flags ...string) error {
	if err := in.launch(program, replicas, flags...); err != nil {
		return err
	}
	for i, c := range in.replicas(replicas) {
		if err := in.sys.Dispatchers[i].WaitReady(ctx); err != nil {
			return err
		}
		if err := poll(ctx, 20*time.Millisecond, time.Minute, func() error { return c.Get(ctx, "/events?limit=1") }); err != nil {
			return fmt.Errorf("the dispatcher does not serve: %w", err)
		}
	}
	return awaitRest(ctx, in.first().PID())
}

// launch stops the dispatchers cleanly and starts others, without waiting for them.
func (in *installation) launch(program string, replicas int, flags ...string) error {
	if err := in.stopDispatchers(); err != nil {
		return err
	}
	in.peakAnon.Store(0)
	for i, dispatcher := range in.sys.Dispatchers[:replicas] {
		command := slices.Concat(in.launcher, []string{program}, in.shipped[i], []string{"--database=" + in.store.address}, flags)
		dispatcher.Path, dispatcher.Args = command[0], command[1:]
		if program == in.program {
			dispatcher.Args = append(dispatcher.Args, strings.Fields(in.opts.flags)...)
			if i == 0 && in.pprof != "" {
				dispatcher.Args = append(dispatcher.Args, "--pprof-bind-address="+in.pprof)
			}
		}
		// So that a failure shows this run's log alone.
		if err := errors.Join(os.Truncate(dispatcher.LogFile, 0), dispatcher.Launch()); err != nil {
			return err
		}
	}
	return nil
}

// replicas has the namespace's key at each of the first n dispatchers.
func (in *installation) replicas(n int) []caller {
	callers := make([]caller, n)
	for i := range callers {
		callers[i] = caller{URL: in.sys.Dispatchers[i].URL, Key: in.api.Key}
	}
	return callers
}

// serveOnly starts one dispatcher for a namespace on a new store, and waits until it has nothing left to do.
func (in *installation) serveOnly(ctx context.Context, namespace string, api caller) error {
	if err := errors.Join(in.newStore(ctx), in.launch(in.program, 1, "--namespaces="+namespace)); err != nil {
		return err
	}
	if err := poll(ctx, 100*time.Millisecond, 5*time.Minute, func() error { return api.Get(ctx, "/events?limit=1") }); err != nil {
		return err
	}
	return awaitRest(ctx, in.first().PID())
}

// useDistant is useEmpty with PostgreSQL a round trip away. It returns the milliseconds that a query then takes.
func (in *installation) useDistant(ctx context.Context, roundTrip time.Duration, replicas int) (float64, error) {
	if in.proxies[roundTrip] == "" {
		address, err := in.work.startRole(ctx, "delay", in.postgres.Address(), roundTrip.String())
		if err != nil {
			return 0, err
		}
		in.proxies[roundTrip] = address
	}
	if err := in.newStore(ctx); err != nil {
		return 0, err
	}
	distant, err := url.Parse(in.store.address)
	if err != nil {
		return 0, err
	}
	distant.Host = in.proxies[roundTrip]
	in.store.address = distant.String()

	conn, err := pgx.Connect(ctx, in.store.address)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	var millis []float64
	for range 15 {
		began := time.Now()
		if err := conn.Ping(ctx); err != nil {
			return 0, err
		}
		millis = append(millis, millisSince(began))
	}
	return median(millis), in.restart(ctx, replicas)
}
