package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/sleep"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

const (
	onSQLite   = "sqlite"
	onPostgres = "postgres"
)

// rig is what a part works with: the system under measurement, and all that surrounds it.
type rig struct {
	opts       options
	report     report
	work       workspace
	receivers  receivers
	install    installation
	endpoints  endpoints
	publisher  publisher
	bystanders bystanders

	// api has the key of the namespace of endpoints, and heavy and small have those of its tenants of these names.
	api, heavy, small caller
	// topRate is the most events a second that a part has delivered, for each database.
	topRate map[string]float64
	// typed has the key of a namespace with an event type, once the part of that name has made it.
	typed caller
	// customers is nil until the part of that name has made them.
	customers *customers
	// withoutCustomers is what the control plane took before that.
	withoutCustomers controlPlaneBytes
	// containers is nil unless a part that needs them is selected.
	containers *containers
	// internets has those that a part has made, by their number of hosts.
	internets map[int]*internet
}

// start brings everything up but the dispatchers. The caller must close r.work, even after an error.
func (r *rig) start(ctx context.Context) (err error) {
	if r.work.dir, err = os.MkdirTemp("", "entrega-bench-"); err != nil {
		return err
	}
	r.work.add(func() error { return os.RemoveAll(r.work.dir) })
	if r.opts.selects("customers") || r.opts.selects("customers/most") {
		if r.containers, err = newContainers(&r.work.cleanups); err != nil {
			return err
		}
	}
	if err := r.receivers.start(ctx, &r.work); err != nil {
		return err
	}
	r.install = installation{opts: &r.opts, work: &r.work, sink: &r.receivers.sink, proxies: map[time.Duration]string{}}
	if err := r.install.start(ctx); err != nil {
		return err
	}
	r.api = r.install.api
	r.publisher = publisher{sink: &r.receivers.sink, api: r.api, runs: r.opts.runs}
	r.endpoints = endpoints{
		client: r.install.sys.Client, namespace: r.install.namespace, url: r.receivers.sinkURL, discardStore: r.install.discardStore, made: map[string]int{},
	}
	if r.heavy, err = r.install.newKey(ctx, r.install.namespace, heavyTenant); err != nil {
		return err
	}
	if r.small, err = r.install.newKey(ctx, r.install.namespace, smallTenant); err != nil {
		return err
	}
	return errors.Join(
		r.bystanders.start(ctx, &r.work, &r.install),
		r.endpoints.ensure(ctx, "plain", plainEndpoints, func(int, *spec) {}),
		r.endpoints.ensure(ctx, "everyday", r.scaled(everydayTenants), func(i int, s *spec) {
			s.URL, s.Tenant, s.Events = r.receivers.tlsURL, tenantName(i), []string{orderField}
		}),
	)
}

// scaled applies -scale to a number of events, endpoints or clients.
func (r *rig) scaled(n int) int { return max(1, int(float64(n)*r.opts.scale)) }

// cleanups are undone in the reverse of the order in which they were added.
type cleanups []func() error

func (c *cleanups) add(steps ...func() error) { *c = append(*c, steps...) }

func (c *cleanups) close() (err error) {
	for _, step := range slices.Backward(*c) {
		err = errors.Join(err, step())
	}
	return err
}

// workspace is a run's temporary directory and its processes.
type workspace struct {
	cleanups

	dir string
	// env makes a program trust the TLS receiver.
	env []string
}

// startRole runs this program again, so that the role does not queue behind the load's goroutines. It returns the role's address.
func (w *workspace) startRole(ctx context.Context, role string, args ...string) (string, error) {
	_, address, err := w.launchRole(ctx, nil, role, args...)
	return address, err
}

// launchRole is startRole through a launcher, which is a command that runs its arguments. It may be empty.
func (w *workspace) launchRole(ctx context.Context, launcher []string, role string, args ...string) (*proc.Process, string, error) {
	self, selfErr := os.Executable()
	address, addressErr := proc.FreeAddress()
	if err := errors.Join(selfErr, addressErr); err != nil {
		return nil, "", err
	}
	command := slices.Concat(launcher, []string{self, "-role", role, address}, args)
	process := &proc.Process{
		Name: role, Path: command[0], Args: command[1:], Env: w.env, LogFile: filepath.Join(w.dir, role+".log"),
		Ready: func(context.Context) error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}
	w.add(process.Stop)
	return process, address, process.Start(ctx)
}

type caller = apicall.Caller

var pause = sleep.For

// poll repeats check until it passes. Giving up, it reports the last failure.
func poll(ctx context.Context, every, limit time.Duration, check func() error) error {
	for began := time.Now(); ; pause(ctx, every) {
		if err := check(); err == nil || ctx.Err() != nil || time.Since(began) > limit {
			return err
		}
	}
}
