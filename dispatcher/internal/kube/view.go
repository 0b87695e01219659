// Package registry is the dispatcher's view of Kubernetes: endpoints, API keys, event types and sources from watches, kept
// in step with the store, and status reported back. While the API server is down it goes on
// answering from what it last saw.
package registry

import (
	"context"
	"errors"
	"sync"

	"github.com/go-logr/logr"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

// Options configure a Registry.
type Options struct {
	Config *rest.Config
	// Namespaces is empty for all.
	Namespaces []string
	Defaults   endpoint.Defaults
	Store      *store.Store
	// OnChange is told of each endpoint whose snapshot has been replaced or removed. Several goroutines call it at once.
	OnChange func(endpointID string)
	// Waited hears of each wait to decode a payload. It may be nil.
	Waited fair.Observer
	Clock  clock.PassiveClock
	Logger logr.Logger
}

// Registry is safe for concurrent use.
type Registry struct {
	opts   Options
	client client.WithWatch
	// listings has a key for each watched namespace, and never changes.
	listings    map[string]*namespaceListings
	synced      chan struct{}
	closeSynced sync.Once
	builder     *entryBuilder
	// decoding counts the bytes of the large payloads that schemas, tags and filters are reading.
	decoding *fair.Pool
	reads    singleflight.Group
	syncer   *syncer
	reporter *reporter
	auditor  *auditor
	types    eventtype.Catalogue
	fields   *InternalFields

	suspensions suspensions
	identities  Identities

	mu     sync.RWMutex
	byName map[client.ObjectKey]*Entry
	byID   map[string]*Entry
	routes map[route][]*Entry
	// namespaces has those that have endpoints.
	namespaces map[string]*namespaceIndex
	arrived    int64
	secrets    secretCache
	// users has the endpoints that depend on each Secret, by name.
	users   map[client.ObjectKey][]*Entry
	keys    keyring
	sources sources
}

// New does not contact the API server.
func New(opts Options) (*Registry, error) {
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
	config := rest.CopyConfig(opts.Config)
	config.QPS, config.RateLimiter = -1, nil
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper, Log: opts.Logger, FieldOwner: endpoint.DispatcherManager})
	if err != nil {
		return nil, err
	}
	r := &Registry{
		opts: opts, client: c, listings: newListings(opts.Namespaces), synced: make(chan struct{}), identities: identitiesByName{},
		builder:  &entryBuilder{defaults: opts.Defaults, clock: opts.Clock},
		decoding: fair.NewPool("filter_memory", decodingBytes, opts.Waited),
		byName:   map[client.ObjectKey]*Entry{}, byID: map[string]*Entry{}, routes: map[route][]*Entry{},
		namespaces: map[string]*namespaceIndex{},
		secrets:    secretCache{}, users: map[client.ObjectKey][]*Entry{}, keys: newKeyring(), sources: sources{},
	}
	r.syncer, r.reporter = newSyncer(r), newReporter(r)
	r.auditor = newAuditor(r)
	r.fields = newInternalFields(&r.types, opts.Store.Fields(), opts.Logger)
	return r, nil
}

// Watch fills the cache until ctx ends. It does not use the store.
func (r *Registry) Watch(ctx context.Context) {
	ctx = logr.NewContext(ctx, r.opts.Logger)
	var loops sync.WaitGroup
	loops.Go(func() { r.watchEndpointsAndSecrets(ctx) })
	loops.Go(func() { r.watchSources(ctx) })
	r.watchEventTypes(ctx)
	loops.Wait()
}

// Reconcile keeps the store and the statuses in step, from when the cache is synced until ctx ends.
func (r *Registry) Reconcile(ctx context.Context) {
	ctx = logr.NewContext(ctx, r.opts.Logger)
	select {
	case <-ctx.Done():
	case <-r.synced:
	}
	var reporting sync.WaitGroup
	reporting.Go(func() { r.reporter.run(ctx) })
	reporting.Go(func() { r.auditor.run(ctx) })
	reporting.Go(func() { r.fields.run(ctx) })
	r.syncer.run(ctx)
	reporting.Wait()
}

// Client reaches the API server directly.
func (r *Registry) Client() client.Client { return r.client }

// Defaults are the installation's.
func (r *Registry) Defaults() endpoint.Defaults { return r.opts.Defaults }

// Changed is the store's hook of that name.
func (r *Registry) Changed(state webhook.EndpointState) { r.reporter.consider(&state) }

// ByID returns an endpoint from the cache, or nil.
func (r *Registry) ByID(id string) *Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byID[id]
}

// ByName returns an endpoint from the cache, or nil.
func (r *Registry) ByName(namespace, name string) *Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byName[client.ObjectKey{Namespace: namespace, Name: name}]
}

// Endpoint returns an endpoint's snapshot for sending, which is blocked while its tenant is suspended.
func (r *Registry) Endpoint(id string) (*webhook.Endpoint, bool) {
	if e := r.ByID(id); e != nil {
		return r.forSending(e), true
	}
	return nil, false
}

// Select returns the endpoints that keep accepts, in no order.
func (r *Registry) Select(keep func(*Entry) bool) []*Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var entries []*Entry
	for _, e := range r.byID {
		if keep(e) {
			entries = append(entries, e)
		}
	}
	return entries
}

// Endpoints returns every snapshot.
func (r *Registry) Endpoints() []*webhook.Endpoint {
	var endpoints []*webhook.Endpoint
	for _, e := range r.Select(func(*Entry) bool { return true }) {
		endpoints = append(endpoints, &e.Endpoint)
	}
	return endpoints
}

// Live reads an endpoint from the API server, in a read that concurrent callers share. It returns
// nil for one that does not exist.
func (r *Registry) Live(ctx context.Context, namespace, name string) (*Entry, error) {
	key, read := namespace+"/"+name, func() (any, error) { return r.read(context.WithoutCancel(ctx), namespace, name) }
	result, err, shared := r.reads.Do(key, read)
	if shared && err == nil {
		// That read may have begun before the caller's own write. The next one cannot have.
		result, err, _ = r.reads.Do(key, read)
	}
	entry, _ := result.(*Entry)
	return entry, err
}

func (r *Registry) read(ctx context.Context, namespace, name string) (*Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	key, obj := client.ObjectKey{Namespace: namespace, Name: name}, &entregav1.WebhookEndpoint{}
	if err := r.client.Get(ctx, key, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	programs := r.builder.compile(&obj.Spec)
	return r.builder.build(obj, programs, r.secretsOf(namespace, endpoint.SecretNames(obj)), r.ByName(namespace, name)), nil
}
