// Package kube assembles the dispatcher's view of Kubernetes from the packages below it, which hold its only client.
package kube

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/internalfields"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/identity"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/status"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/suspension"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/kubecache"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// Options configure a View.
type Options struct {
	Config *rest.Config
	// Namespaces is empty for all.
	Namespaces []string
	// Settings is kept up to date. Nil stands for an installation with the built-in defaults.
	Settings *webhooksettings.Index
	Store    *store.Store
	// OnChange is told of each endpoint for which Endpoint may have a new answer. Several goroutines call it at once.
	OnChange func(endpointID string)
	// ForgetTokens drops what has been read of tokens, after a ledger has changed the store.
	ForgetTokens func()
	// Waited hears of each wait to decode a payload. It may be nil.
	Waited fair.Observer
	Clock  clock.PassiveClock
	Logger logr.Logger
}

// View has the parts that follow Kubernetes, connected to each other. Each is safe for concurrent use.
type View struct {
	// Client reaches the API server directly.
	Client         client.WithWatch
	Namespaces     *watch.Namespaces
	Cache          *watch.Cache
	Directory      *directory.Directory
	Keys           *apikeys.Keyring
	Sources        *sources.Index
	EventTypes     *eventtype.Catalogue
	InternalFields *internalfields.Fields
	Suspensions    *suspension.Tenants
	Identities     *identity.Keeper
	Reporter       *status.Reporter

	syncer    *status.Syncer
	auditor   *audit.Auditor
	retention *status.RetentionReporter
	logger    logr.Logger
}

// New does not contact the API server or use the store.
func New(opts Options) (*View, error) {
	api, err := newClient(&opts)
	if err != nil {
		return nil, err
	}
	settings := cmp.Or(opts.Settings, &webhooksettings.Index{})
	v := &View{
		Client: api, Namespaces: watch.NewNamespaces(opts.Namespaces), Directory: directory.New(opts.Waited),
		Keys: apikeys.NewKeyring(), Sources: &sources.Index{}, EventTypes: &eventtype.Catalogue{}, logger: opts.Logger,
	}
	changed := func(entries []*directory.Entry) {
		for _, e := range entries {
			opts.OnChange(e.ID)
		}
	}
	v.InternalFields = internalfields.New(v.EventTypes, opts.Store.FieldRecords, opts.Logger)
	v.Suspensions = &suspension.Tenants{Store: opts.Store, OnChange: func(of webhook.Scope) { changed(v.Directory.OfTenant(of.Namespace, of.Tenant)) }}
	v.Identities = identity.New(identity.Options{
		Store: opts.Store, Client: api, Serves: v.Namespaces.Serves, Logger: opts.Logger,
		StoreChanged: func(ctx context.Context) error {
			opts.ForgetTokens()
			return errors.Join(v.Suspensions.Read(ctx), v.InternalFields.Refresh(ctx))
		},
		OnChange: func(namespace string) {
			var all []*directory.Entry
			v.Directory.EachTenant(namespace, func(_ string, some []*directory.Entry) { all = append(all, some...) })
			changed(all)
		},
	})
	v.Cache = watch.NewCache(watch.Options{
		Client: api, Settings: settings, Directory: v.Directory, Keys: v.Keys, Sources: v.Sources, Identities: v.Identities,
		LacksSettingsCRD: settingsCRD{opts.Config}.missing, Clock: opts.Clock, Logger: opts.Logger,
		OnWatchUpdate: func(obj *entregav1.WebhookEndpoint) { v.auditor.OnWatchUpdate(obj) },
		OnWatchDelete: func(e *watch.Endpoint, deleted bool) {
			if deleted {
				v.syncer.QueueDeletion(e.EndpointLifecycle)
			}
			v.auditor.OnWatchDelete(e.Object(), deleted)
		},
		OnChange: func(id string) {
			opts.OnChange(id)
			// A create through REST is answered only once it is activated, so until then the store need not hear of it.
			if e := v.Directory.ByID(id); e == nil || !e.MadeByREST || !e.Activation.IsZero() {
				v.syncer.Enqueue(id)
			}
		},
	})
	v.retention = &status.RetentionReporter{Settings: settings, Client: api}
	v.Reporter = status.NewReporter(v.Cache, opts.Store, api)
	v.syncer = status.NewSyncer(status.SyncerOptions{
		Store: opts.Store, Namespaces: v.Namespaces, Cache: v.Cache, Directory: v.Directory, Reporter: v.Reporter,
		Confirm: v.Identities.ConfirmUnlessGone, Clock: opts.Clock,
	})
	v.auditor = audit.New(audit.Options{
		Store: opts.Store, Client: api, Namespaces: v.Namespaces, Cache: v.Cache, Directory: v.Directory, Identities: v.Identities,
		Clock: opts.Clock, Logger: opts.Logger,
	})
	return v, nil
}

func newClient(opts *Options) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), entregav1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	// A fixed mapping needs no discovery, which would wait on this very process's history API.
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(entregav1.GroupVersion.WithKind("WebhookEndpoint"), meta.RESTScopeNamespace)
	mapper.Add(entregav1.GroupVersion.WithKind("EventType"), meta.RESTScopeNamespace)
	mapper.Add(entregav1.GroupVersion.WithKind("EventSource"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	webhooksettings.AddTo(mapper)
	config := rest.CopyConfig(opts.Config)
	config.QPS, config.RateLimiter = -1, nil
	return kubecache.NewClient(config, client.Options{Scheme: scheme, Mapper: mapper, Log: opts.Logger, FieldOwner: endpoint.DispatcherManager})
}

// Watch fills the cache until ctx ends. It does not use the store.
func (v *View) Watch(ctx context.Context) {
	v.Cache.Watch(logr.NewContext(ctx, v.logger), v.Namespaces, v.EventTypes)
}

// Reconcile keeps the store and Kubernetes in step, from when the cache is synced until ctx ends. The store must have started.
func (v *View) Reconcile(ctx context.Context) {
	ctx = logr.NewContext(ctx, v.logger)
	select {
	case <-ctx.Done():
	case <-v.Namespaces.Synced():
	}
	var loops sync.WaitGroup
	for _, run := range []func(context.Context){
		v.Identities.Run, v.syncer.Run, v.Reporter.Run, v.retention.Run, v.auditor.Run, v.InternalFields.Run, v.Suspensions.Follow,
	} {
		loops.Go(func() { run(ctx) })
	}
	loops.Wait()
}

// Endpoint returns an endpoint for sending. It is blocked, as if paused, while its namespace is not confirmed or its tenant is suspended.
func (v *View) Endpoint(id string) (*webhook.Endpoint, bool) {
	var reason string
	e := v.Directory.ByID(id)
	switch {
	case e == nil:
		return nil, false
	case !v.Identities.Confirmed(e.Namespace):
		reason = "The namespace's history is being checked against its ledger."
	case v.Suspensions.Suspended(e.Namespace, e.Tenant):
		reason = "The tenant is suspended."
	default:
		return &e.Endpoint, true
	}
	blocked := e.Endpoint
	blocked.Blocked = reason
	return &blocked, true
}

// WriteSourceStatus is status.Patch for an EventSource.
func (v *View) WriteSourceStatus(ctx context.Context, before, after *entregav1.EventSource) (written bool, err error) {
	return status.Patch(ctx, v.Client, before, after)
}
