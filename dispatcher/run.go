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

	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/endpointrepo"
	"github.com/entrega-dev/entrega/dispatcher/internal/maintenance"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/encryption"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/clockjump"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// grace is how long requests in flight, incoming and outgoing, get at shutdown. The Deployment's
// terminationGracePeriodSeconds must be longer than this and lastRequestsGrace together.
const grace = 25 * time.Second

// lastRequestsGrace is what incoming requests get beyond grace, where they were accepted until its end.
const lastRequestsGrace = 5 * time.Second

// dispatcher is the parts that exist before the store is open.
type dispatcher struct {
	Config

	cluster   *clientrest.Config
	database  location
	settings  *webhooksettings.Index
	mail      mailSettings
	signIn    signIn
	sending   *sending
	telemetry *telemetry.Telemetry
	gauges    *telemetry.Gauges
	gate      service.Gate
	// ready outlasts an outage of the database, which would otherwise take every replica out of the Service at once.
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
	if err = d.run(ctx, servers.drain, stop); ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	if failure, ok := errors.AsType[listenerError](context.Cause(ctx)); ok {
		return errors.Join(failure, err)
	}
	if lacking, ok := errors.AsType[*encryption.KeyError](context.Cause(ctx)); ok {
		return errors.Join(lacking, err)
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
	if err := checkKeyFiles(config.EncryptionKeys); err != nil {
		return nil, err
	}
	if d.mail, err = config.mailSettings(); err != nil {
		return nil, err
	}
	if d.settings, err = config.newSettings(&d.mail.sender); err != nil {
		return nil, err
	}
	if d.signIn, err = config.newSignIn(cluster); err != nil {
		return nil, err
	}
	if d.telemetry, err = telemetry.New(ctx); err != nil {
		return nil, err
	}
	d.gauges = d.telemetry.NewGauges()
	d.sending, err = newSending(&config, d.settings, d.telemetry)
	return d, err
}

func (d *dispatcher) close(ctx context.Context) {
	d.sending.sender.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := d.telemetry.Close(ctx); err != nil {
		d.Logger.Error(err, "The last spans were not sent")
	}
}

// run connects the parts that need the store. At the end it calls drain while the store still commits.
func (d *dispatcher) run(ctx context.Context, drain func(), fail context.CancelCauseFunc) (err error) {
	db, err := d.open(ctx)
	if err != nil {
		return err
	}
	clk := clock.RealClock{}
	watch := clockjump.NewWatch(clk, clk)
	st := store.New(db, watch)
	st.ConvertOnDemand(db)
	defer func() { err = errors.Join(err, st.Close()) }()
	if err := st.Keys.Begin(ctx, d.EncryptionKeys); err != nil {
		return err
	}
	if err := maintenance.ResumeWatch(ctx, st, watch); err != nil {
		return err
	}

	var svc *service.Service
	view, err := kube.New(kube.Options{
		Config: d.cluster, Namespaces: d.Namespaces, Settings: d.settings, Store: st, Clock: clk, Logger: d.Logger,
		OnChange: d.sending.endpointChanged, ForgetTokens: func() { svc.Tenancy.ForgetTokens() }, Waited: d.telemetry.Waited,
	})
	if err != nil {
		return fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	d.sending.connect(st, view)
	svc = d.newService(st, view)

	// The watch outlives ctx, since requests that are draining still wait on its cache.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watchers, workers sync.WaitGroup
	watchers.Go(func() { view.Watch(watching) })
	defer watchers.Wait()
	defer stopWatching()
	select {
	case <-ctx.Done():
		return nil
	case <-view.Namespaces.Synced():
	}
	if err := view.Suspensions.Read(ctx); err != nil {
		return err
	}
	hooks := store.Hooks{
		Grant: d.sending.lanes.Grant, Announce: svc.Publishing.Announce, Committed: d.telemetry.Committed, Waited: d.telemetry.Waited,
		LedgerChanged: view.Identities.Record, Changed: func(state webhook.EndpointState) { view.Reporter.Consider(&state) },
	}
	mail := d.newMailer(st, view, clk)
	if mail != nil {
		hooks.TenantToMail = mail.TenantToMail
	}
	// Peers hand lanes to whoever has joined them, so that comes only once this replica can send.
	if err := st.Start(ctx, hooks); err != nil {
		return err
	}
	watchers.Go(func() { d.keepKeys(watching, st.Keys, fail) })
	watchers.Go(func() { view.Reconcile(watching) })
	watchers.Go(func() { svc.Tenancy.Run(watching) })
	d.gauges.Watch(telemetry.Sources{
		Store: st, Directory: view.Directory, EventTypes: view.EventTypes, EventSources: view.Sources, Suspensions: view.Suspensions.All,
		Load: d.sending.lanes.Load, Clock: clk,
	})
	d.gate.Open(svc)
	d.ready.Store(true)
	d.Logger.Info("The dispatcher is ready")

	workers.Go(func() { d.sending.lanes.Run(ctx) })
	workers.Go(func() {
		maintenance.Run(ctx, maintenance.Options{
			Store: st, Retention: d.Retention, NamespaceRetention: d.namespaceRetention(view), Clock: clk, Watch: watch, Logger: d.Logger,
		})
	})
	workers.Go(func() { d.readSources(ctx, st, view, svc) })
	if mail != nil {
		workers.Go(func() { mail.Run(ctx) })
	}
	<-ctx.Done()
	d.shutDown(context.WithoutCancel(ctx), st, &workers, func() {
		svc.History.EndWaits()
		drain()
	})
	return nil
}

func (d *dispatcher) newService(st *store.Store, view *kube.View) *service.Service {
	return service.New(service.Options{
		Store: st, Directory: view.Directory, Settings: d.settings, EventTypes: view.EventTypes, InternalFields: view.InternalFields,
		Sources: view.Sources, Keys: view.Keys, Suspensions: view.Suspensions, Serves: view.Namespaces.Serves,
		Repository: endpointrepo.New(endpointrepo.Options{
			Client: view.Client, Cache: view.Cache, Directory: view.Directory,
			Fingerprint: st.Copier.Fingerprint, Clock: clock.RealClock{},
		}),
		OpenID: d.signIn.provider, Users: d.signIn.users,
		// No lane holds a test request back, and no metric counts it.
		Send: d.sending.sender.Send, CheckURL: d.sending.guard.CheckURL, RebuildRequest: sender.Rebuild,
		Telemetry: d.telemetry, Clock: clock.RealClock{}, MaxPayloadBytes: d.MaxPayloadBytes, Namespaces: d.Namespaces,
		PublicURL: d.PublicURL, ConfirmNamespace: view.Identities.Confirm,
	})
}

// shutDown stops taking requests at once if a peer can take them. The only replica goes on accepting events
// while its last attempts end, and its successor sends them.
func (d *dispatcher) shutDown(ctx context.Context, st *store.Store, workers *sync.WaitGroup, drain func()) {
	ctx, cancel := context.WithTimeout(ctx, grace+lastRequestsGrace)
	defer cancel()
	alone := d.isAlone(ctx, st)
	d.Logger.Info("Shutting down", "acceptsUntilExit", alone)
	if alone {
		workers.Wait()
	}
	d.ready.Store(false)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		drain()
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	workers.Wait()
}

func (d *dispatcher) isAlone(ctx context.Context, st *store.Store) bool {
	if !d.database.postgres {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	peers, err := st.Queue.Peers(ctx)
	return err == nil && len(peers) == 1
}
