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
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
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
	sending   *sending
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
	if d.telemetry, err = telemetry.New(ctx); err != nil {
		return nil, err
	}
	d.gauges = d.telemetry.NewGauges()
	d.sending, err = newSending(&config, d.telemetry)
	return d, err
}

func (d *dispatcher) close(ctx context.Context) {
	d.sending.close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := d.telemetry.Close(ctx); err != nil {
		d.Logger.Error(err, "The last spans were not sent")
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

	endpoints, err := registry.New(registry.Options{
		Config: d.cluster, Namespaces: d.Namespaces, Defaults: d.defaults, Store: st, Clock: clk, Logger: d.Logger,
		OnChange: d.sending.endpointChanged,
	})
	if err != nil {
		return fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	d.sending.connect(st, endpoints)
	svc := d.newService(st, endpoints)
	err = st.Start(ctx, store.Hooks{
		Grant: d.sending.grant, Changed: endpoints.Changed, Announce: svc.Announce, Committed: d.telemetry.Committed, Waited: d.telemetry.Waited,
	})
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
	d.gauges.Watch(telemetry.Sources{Store: st, Registry: endpoints, Load: d.sending.load, Clock: clk})
	d.gate.Open(svc)
	d.ready.Store(true)
	d.Logger.Info("The dispatcher is ready")

	workers.Go(func() { d.sending.run(ctx) })
	workers.Go(func() { d.maintain(ctx, st) })
	<-ctx.Done()
	d.Logger.Info("Shutting down")
	d.ready.Store(false)
	drain()
	workers.Wait()
	return nil
}
