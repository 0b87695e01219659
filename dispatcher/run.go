package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	clientrest "k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/scheduler"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/postgres"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

// grace is how long requests in flight, incoming and outgoing, get at shutdown. The Deployment's
// terminationGracePeriodSeconds must be longer.
const grace = 25 * time.Second

// dispatcher is the parts that exist before the store is open.
type dispatcher struct {
	Config

	cluster   *clientrest.Config
	database  location
	defaults  endpointspec.Defaults
	guard     sender.Guard
	sender    *sender.Sender
	telemetry *telemetry.Telemetry
	gauges    *telemetry.Gauges
	gate      service.Gate
	// ready does not depend on the database: the history API's discovery must stay up without it,
	// or deleting a namespace stalls across the cluster.
	ready atomic.Bool
}

// Run runs a dispatcher until ctx ends, and then shuts it down gracefully. A process may call it more than once.
func Run(ctx context.Context, cluster *clientrest.Config, config Config) (err error) {
	ctx, stop := context.WithCancelCause(logr.NewContext(ctx, config.Logger))
	defer stop(nil)
	d, err := newDispatcher(ctx, cluster, config)
	if err != nil {
		return err
	}
	defer d.close(ctx)
	servers, err := d.listen(ctx, stop)
	defer servers.close()
	if err != nil {
		return err
	}
	if err = d.run(ctx, servers.drain); ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	if failure, ok := errors.AsType[listenerError](context.Cause(ctx)); ok {
		return errors.Join(failure, err)
	}
	return err
}

func newDispatcher(ctx context.Context, cluster *clientrest.Config, config Config) (d *dispatcher, err error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	d = &dispatcher{Config: config, cluster: cluster}
	if d.database, err = locate(config.Database); err != nil {
		return nil, fmt.Errorf("--database: %w", err)
	}
	if d.defaults, err = endpointspec.LoadDefaults(config.EndpointDefaultsFile); err != nil {
		return nil, err
	}
	sending, err := config.senderOptions()
	if err != nil {
		return nil, err
	}
	d.guard, sending.Clock = sending.Guard, clock.RealClock{}
	if d.sender, err = sender.New(sending); err != nil {
		return nil, fmt.Errorf("--header-prefix: %w", err)
	}
	if d.telemetry, err = telemetry.New(ctx); err != nil {
		return nil, err
	}
	d.gauges = d.telemetry.NewGauges()
	return d, nil
}

func (d *dispatcher) close(ctx context.Context) {
	d.sender.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := d.telemetry.Close(ctx); err != nil {
		d.Logger.Error(err, "The last spans were not sent")
	}
}

// open waits for a PostgreSQL server that cannot be reached. Any other failure is final.
func (d *dispatcher) open(ctx context.Context) (store.Database, error) {
	for {
		db, err := d.database.open(ctx)
		if err == nil || !d.database.postgres || !postgres.Unreachable(err) || ctx.Err() != nil {
			return db, err
		}
		d.Logger.Error(err, "The database cannot be reached; answering 503 until it can")
		d.ready.Store(true)
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

// run connects the parts that need the store. At the end it calls drain while the store still commits.
func (d *dispatcher) run(ctx context.Context, drain func()) (err error) {
	db, err := d.open(ctx)
	if err != nil {
		return err
	}
	clk := clock.RealClock{}
	st := store.New(db, clk)
	defer func() { err = errors.Join(err, st.Close()) }()

	var lanes *scheduler.Scheduler
	var endpoints *registry.Registry
	endpoints, err = registry.New(registry.Options{
		Config: d.cluster, Namespaces: d.Namespaces, Defaults: d.defaults, Store: st, Clock: clk, Logger: d.Logger,
		OnChange: func(id string) {
			if endpoints.ByID(id) == nil {
				d.sender.Forget(id)
			}
			lanes.EndpointChanged(id)
		},
	})
	if err != nil {
		return fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	lanes = scheduler.New(scheduler.Options{
		Store: st, Endpoint: endpoints.Endpoint, Send: d.telemetry.Attempts(d.sender.Send),
		Clock: clk, Logger: d.Logger, MaxRequests: d.MaxRequests, Grace: grace,
	})
	svc := service.New(service.Options{
		Store: st, Registry: endpoints, Send: d.sender.Send, CheckURL: d.guard.CheckURL,
		Telemetry: d.telemetry, Clock: clk, MaxPayloadBytes: d.MaxPayloadBytes,
	})
	err = st.Start(ctx, store.Hooks{Grant: lanes.Grant, Changed: endpoints.Changed, Announce: svc.Announce, Committed: d.telemetry.Committed})
	if err != nil {
		return err
	}

	// The registry outlives ctx, since requests that are draining still wait on its cache.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watcher, workers sync.WaitGroup
	watcher.Go(func() { endpoints.Run(watching) })
	defer watcher.Wait()
	defer stopWatching()
	select {
	case <-ctx.Done():
		return nil
	case <-endpoints.Synced():
	}
	d.gauges.Watch(telemetry.Sources{Store: st, Registry: endpoints, Load: lanes.Load, Clock: clk})
	d.gate.Open(svc)
	d.ready.Store(true)
	d.Logger.Info("The dispatcher is ready")

	workers.Go(func() { lanes.Run(ctx) })
	workers.Go(func() { lanes.Maintain(ctx, d.Retention) })
	<-ctx.Done()
	d.Logger.Info("Shutting down")
	d.ready.Store(false)
	drain()
	workers.Wait()
	return nil
}
