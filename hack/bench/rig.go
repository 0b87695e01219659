package main

import (
	"context"
	"encoding/pem"
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const (
	onSQLite   = "sqlite"
	onPostgres = "postgres"
)

// rig is the system under measurement, with the receivers and the relays.
type rig struct {
	*system.System

	opts   options
	report report
	dir    string
	// env makes a program trust the TLS receiver.
	env      []string
	cleanups []func() error

	// database is the kind that the current part is to use.
	database string
	store    store
	postgres *pgtest.Server
	proxies  map[time.Duration]string
	// program and shipped are the dispatchers' path and their arguments at the start.
	program string
	shipped [][]string
	pprof   string
	// peakAnon is the most anonymous memory seen in the first dispatcher since it started, in KiB.
	peakAnon atomic.Int64
	// topRate is the most events a second that a part has delivered, for each database.
	topRate map[string]float64

	// namespace has every endpoint but one bystander's, and api has its key.
	namespace string
	api       caller
	// heavy and small are the keys of those tenants.
	heavy, small caller
	// made has how many endpoints exist with each prefix.
	made map[string]int
	// typed has the key of a namespace with an event type, once the part of that name has made it.
	typed caller
	// customers is nil until the part of that name has made them.
	customers *customers

	sink              sink
	sinkURL, tlsURL   string
	relay, tlsRelay   caller
	bystanders        []bystander
	bystandersAddress string
}

func newRig(ctx context.Context, opts options) (_ *rig, err error) {
	r := &rig{opts: opts, made: map[string]int{}, proxies: map[time.Duration]string{}, topRate: map[string]float64{}}
	if r.dir, err = os.MkdirTemp("", "entrega-bench-"); err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, func() error { return os.RemoveAll(r.dir) })
	for _, step := range []func(context.Context) error{r.startReceivers, r.startSystem, r.makeKeys, r.makeCommonEndpoints} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, r.close())
		}
	}
	go r.sampleMemory(ctx)
	return r, nil
}

// startReceivers starts servers that end with the process: closing them would wait for the requests that hang.
func (r *rig) startReceivers(ctx context.Context) error {
	cleartext, secure := httptest.NewUnstartedServer(&r.sink), httptest.NewUnstartedServer(&r.sink)
	cleartext.Config.ConnState, secure.EnableHTTP2 = r.sink.countSockets, true
	cleartext.Start()
	secure.StartTLS()
	r.sinkURL, r.tlsURL = cleartext.URL+"/", secure.URL+"/"

	roots := filepath.Join(r.dir, "roots.pem")
	r.env = []string{"SSL_CERT_FILE=" + roots}
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		return err
	}
	relay, relayErr := r.startRole(ctx, "relay", r.sinkURL)
	tlsRelay, tlsErr := r.startRole(ctx, "relay", r.tlsURL)
	r.relay, r.tlsRelay = caller{URL: "http://" + relay}, caller{URL: "http://" + tlsRelay}
	return errors.Join(relayErr, tlsErr)
}

// startRole runs this program again, so that the role does not queue behind the load's goroutines. It returns the role's address.
func (r *rig) startRole(ctx context.Context, role string, args ...string) (string, error) {
	self, selfErr := os.Executable()
	address, addressErr := proc.FreeAddress()
	if err := errors.Join(selfErr, addressErr); err != nil {
		return "", err
	}
	process := &proc.Process{
		Name: role, Path: self, Args: append([]string{"-role", role, address}, args...), Env: r.env, LogFile: filepath.Join(r.dir, role+".log"),
		Ready: func(context.Context) error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}
	r.cleanups = append(r.cleanups, process.Stop)
	return address, process.Start(ctx)
}

func (r *rig) startSystem(ctx context.Context) (err error) {
	if r.postgres, err = pgtest.New(ctx); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.postgres.Close)
	opts := system.Options{Replicas: 3, Env: r.env, DispatcherArgs: []string{"--allow-for-tenants"}}
	if opts.Database, err = r.postgres.NewDatabase(ctx); err != nil {
		return err
	}
	if r.opts.programs != "" {
		opts.Binary = filepath.Join(r.opts.programs, "entrega")
	}
	if r.System, err = system.StartPrograms(ctx, opts); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.Stop, func() error { return r.discardStore(context.WithoutCancel(ctx)) })
	r.program = r.Dispatchers[0].Path
	for _, dispatcher := range r.Dispatchers {
		r.shipped = append(r.shipped, dispatcher.Args)
		dispatcher.Kill()
	}
	if r.opts.profile == "" {
		return nil
	}
	r.pprof, err = proc.FreeAddress()
	return errors.Join(err, os.MkdirAll(r.opts.profile, 0o755))
}

func (r *rig) makeKeys(ctx context.Context) (err error) {
	if r.namespace, err = r.NewNamespace(ctx, "shop"); err != nil {
		return err
	}
	for tenant, c := range map[string]*caller{"": &r.api, heavyTenant: &r.heavy, smallTenant: &r.small} {
		c.URL = r.URL
		if c.Key, err = r.NewKey(ctx, r.namespace, system.KeyOptions{Tenant: tenant}); err != nil {
			return err
		}
	}
	return r.makeBystanders(ctx)
}

func (r *rig) close() error {
	var err error
	for _, cleanup := range slices.Backward(r.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// scaled applies -scale to a number of events, endpoints or clients.
func (r *rig) scaled(n int) int { return max(1, int(float64(n)*r.opts.scale)) }
