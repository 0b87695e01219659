package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const (
	onSQLite   = "sqlite"
	onPostgres = "postgres"
)

// rig is the system under measurement, with the sink and the relay.
type rig struct {
	*system.System

	opts     options
	report   report
	database string
	// address is the database's path or URL, and shipped each dispatcher's arguments at the start.
	address  string
	shipped  [][]string
	postgres *pgtest.Server
	account  system.Account
	// made has the prefixes of the endpoints that exist.
	made map[string]bool

	sink              sink
	sinkURL, relayURL string
	http              *http.Client
	header            http.Header
	cleanups          []func() error
}

func newRig(ctx context.Context, opts options) (_ *rig, err error) {
	r := &rig{opts: opts, http: newClient(), made: map[string]bool{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.close())
		}
	}()
	// The server ends with the process: closing it would wait for the requests that hang.
	r.sinkURL = httptest.NewServer(&r.sink).URL

	if r.postgres, err = pgtest.New(ctx); err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, r.postgres.Close)
	url, err := r.postgres.NewDatabase(ctx)
	if err != nil {
		return nil, err
	}
	r.System, err = system.StartPrograms(ctx, system.Options{Database: url, Replicas: 3})
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, r.Stop)
	for _, dispatcher := range r.Dispatchers {
		r.shipped = append(r.shipped, dispatcher.Args)
	}
	if r.account, err = r.NewAccount(ctx); err != nil {
		return nil, err
	}
	r.header = http.Header{"Authorization": {"Bearer " + r.account.Key}, "Content-Type": {"application/json"}}
	if err := r.startRelay(ctx); err != nil {
		return nil, err
	}
	return r, r.endpoints(ctx, "e", 10, nil)
}

func (r *rig) startRelay(ctx context.Context) error {
	self, selfErr := os.Executable()
	address, addressErr := proc.FreeAddress()
	if err := errors.Join(selfErr, addressErr); err != nil {
		return err
	}
	r.relayURL = "http://" + address
	relay := &proc.Process{
		Name: "relay", Path: self, Args: []string{"-relay", address, r.sinkURL}, LogFile: filepath.Join(r.Dir, "relay.log"),
		Ready: func(context.Context) error {
			return exchange(r.http, http.MethodGet, r.relayURL, nil, nil, &bytes.Buffer{})
		},
	}
	r.cleanups = append(r.cleanups, relay.Stop)
	return relay.Start(ctx)
}

func (r *rig) close() error {
	var err error
	for _, cleanup := range slices.Backward(r.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// useEmpty restarts one dispatcher on a new database.
func (r *rig) useEmpty(ctx context.Context, database string) (err error) {
	r.database = database
	if database == onPostgres {
		r.address, err = r.postgres.NewDatabase(ctx)
	} else {
		r.address = filepath.Join(r.Dir, fmt.Sprint(time.Now().UnixNano(), ".db"))
	}
	if err != nil {
		return err
	}
	return r.restart(ctx, 1)
}

// restart runs that many dispatchers on the current database, with extra flags.
func (r *rig) restart(ctx context.Context, replicas int, flags ...string) error {
	r.http.CloseIdleConnections()
	for _, dispatcher := range r.Dispatchers {
		// A clean stop would wait for the requests that hang.
		if r.sink.hanging.Load() > 0 {
			dispatcher.Kill()
		}
		if err := dispatcher.Stop(); err != nil {
			return err
		}
	}
	for i, dispatcher := range r.Dispatchers[:replicas] {
		dispatcher.Args = slices.Concat(r.shipped[i], []string{"--database=" + r.address}, flags)
		if i == 0 {
			dispatcher.Args = append(dispatcher.Args, strings.Fields(r.opts.flags)...)
		}
		if err := dispatcher.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// endpoints makes, unless they exist, n endpoints that are named like the one field that each takes.
func (r *rig) endpoints(ctx context.Context, prefix string, n int, edit func(*entregav1.WebhookEndpointSpec)) error {
	if r.made[prefix] {
		return nil
	}
	r.made[prefix] = true
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i := range n {
		name := prefix + strconv.Itoa(i)
		endpoint := &entregav1.WebhookEndpoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.account.Namespace, Name: name},
			Spec:       entregav1.WebhookEndpointSpec{URL: r.sinkURL + "/", Events: []string{name}},
		}
		if edit != nil {
			edit(&endpoint.Spec)
		}
		group.Go(func() error { return r.CreateEndpoint(ctx, endpoint) })
	}
	err := group.Wait()
	time.Sleep(watchDelay)
	return err
}

// watchDelay lets the dispatchers see a change, and finish what it causes.
const watchDelay = time.Second

func (r *rig) patch(ctx context.Context, prefix string, n int, spec string) error {
	for i := range n {
		endpoint := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: r.account.Namespace, Name: prefix + strconv.Itoa(i)}}
		if err := r.Client.Patch(ctx, endpoint, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))); err != nil {
			return err
		}
	}
	time.Sleep(watchDelay)
	return nil
}

// call makes a REST request and returns the reply's data.
func call[T any](r *rig, method, path, body string) (T, error) {
	var text bytes.Buffer
	var reply struct{ Data T }
	err := exchange(r.http, method, r.URL+path, r.header, []byte(body), &text)
	if err == nil {
		err = json.Unmarshal(text.Bytes(), &reply)
	}
	return reply.Data, err
}

// record holds the keys of events and deliveries that the scenarios read.
type record struct {
	ID, EndpointID, EventID string
}

// notePeakMemory reports the first dispatcher's peak resident memory since it started. It needs Linux.
func (r *rig) notePeakMemory(row string) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Dispatchers[0].PID()))
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return fmt.Errorf("reading VmHWM: %w", err)
	}
	r.report.add(row, r.database, "%d MiB", kib>>10)
	return nil
}
