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
	"time"

	"github.com/jackc/pgx/v5"
)

// store is the database that the dispatchers use. It has a directory on SQLite, and a name on PostgreSQL.
type store struct {
	address, dir, name string
	// history is set if this is the large store.
	history *history
}

// useEmpty starts one dispatcher on a new store.
func (r *rig) useEmpty(ctx context.Context) error {
	if err := r.newStore(ctx); err != nil {
		return err
	}
	return r.restart(ctx, 1)
}

func (r *rig) newStore(ctx context.Context) (err error) {
	if err := r.discardStore(ctx); err != nil {
		return err
	}
	if r.database == onSQLite {
		r.store.dir, err = os.MkdirTemp(r.dir, "store-")
		r.store.address = filepath.Join(r.store.dir, "entrega.db")
		return err
	}
	if r.store.address, err = r.postgres.NewDatabase(ctx); err != nil {
		return err
	}
	address, err := url.Parse(r.store.address)
	if err == nil {
		r.store.name = strings.TrimPrefix(address.Path, "/")
	}
	return err
}

// discardStore kills the dispatchers, since a clean stop would wait for the requests that hang. It
// removes their store, so that vacuuming it and writing it back cannot slow a later part.
func (r *rig) discardStore(ctx context.Context) error {
	for _, dispatcher := range r.Dispatchers {
		dispatcher.Kill()
	}
	r.sink.behave(answers)
	old := r.store
	if r.store = (store{}); old.name == "" {
		return os.RemoveAll(old.dir)
	}
	conn, err := pgx.Connect(ctx, r.Database)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "DROP DATABASE "+old.name+" WITH (FORCE)")
	return errors.Join(err, conn.Close(ctx))
}

// storeSize is the bytes of all of SQLite's files, or of PostgreSQL's database without the server's log.
func (r *rig) storeSize(ctx context.Context) (size int64, err error) {
	if r.store.name != "" {
		conn, err := pgx.Connect(ctx, r.Database)
		if err != nil {
			return 0, err
		}
		err = conn.QueryRow(ctx, "SELECT pg_database_size($1::name)", r.store.name).Scan(&size)
		return size, errors.Join(err, conn.Close(ctx))
	}
	err = filepath.WalkDir(r.store.dir, func(_ string, entry fs.DirEntry, err error) error {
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

func (r *rig) stopDispatchers() error {
	httpClient.CloseIdleConnections()
	var err error
	for _, dispatcher := range r.Dispatchers {
		err = errors.Join(err, dispatcher.Stop())
	}
	return err
}

// restart runs that many dispatchers on the current store, and returns when they have done what a start brings.
func (r *rig) restart(ctx context.Context, replicas int) error {
	if err := r.launch(r.program, replicas); err != nil {
		return err
	}
	return r.awaitIdle(ctx, replicas)
}

// launch stops the dispatchers cleanly and starts others, without waiting for them.
func (r *rig) launch(program string, replicas int, flags ...string) error {
	if err := r.stopDispatchers(); err != nil {
		return err
	}
	r.peakAnon.Store(0)
	for i, dispatcher := range r.Dispatchers[:replicas] {
		dispatcher.Path, dispatcher.Args = program, slices.Concat(r.shipped[i], []string{"--database=" + r.store.address}, flags)
		if program == r.program {
			dispatcher.Args = append(dispatcher.Args, strings.Fields(r.opts.flags)...)
			if i == 0 && r.pprof != "" {
				dispatcher.Args = append(dispatcher.Args, "--pprof-bind-address="+r.pprof)
			}
		}
		// So that a failure shows this run's log alone.
		if err := errors.Join(os.Truncate(dispatcher.LogFile, 0), dispatcher.Launch()); err != nil {
			return err
		}
	}
	return nil
}

// awaitIdle waits until the dispatchers serve, and then a while for them to finish storing the endpoints.
func (r *rig) awaitIdle(ctx context.Context, replicas int) error {
	for i, c := range r.replicas(replicas) {
		if err := r.Dispatchers[i].WaitReady(ctx); err != nil {
			return err
		}
		if err := poll(ctx, 20*time.Millisecond, time.Minute, func() error { return c.get(ctx, "/events?limit=1") }); err != nil {
			return fmt.Errorf("the dispatcher does not serve: %w", err)
		}
	}
	return awaitRest(ctx, r.Dispatchers[0].PID())
}

// replicas has the namespace's key at each of the first n dispatchers.
func (r *rig) replicas(n int) []caller {
	callers := make([]caller, n)
	for i := range callers {
		callers[i] = caller{URL: r.Dispatchers[i].URL, Key: r.api.Key}
	}
	return callers
}
