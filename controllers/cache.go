package controllers

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// objectCache is the manager's cache. It holds the endpoints and their Secrets packed, since informers would keep each
// as a whole object, and it queues the endpoints that a change concerns.
type objectCache struct {
	// Cache has no informers, and refuses to read any other kind.
	cache.Cache

	api client.WithWatch
	log logr.Logger
	// watched has a key for each namespace, or NamespaceAll alone. It never changes.
	watched map[string]stores
	// queue is nil until the operator leads and everything has been listed.
	queue atomic.Pointer[requestQueue]
}

var errNotListed = errors.New("the endpoints have not been listed yet")

type stores struct{ endpoints, secrets *store }

func (s stores) listed() bool { return s.endpoints.listed.Load() && s.secrets.listed.Load() }

// newObjectCache takes the namespaces to watch, or none for all.
func newObjectCache(namespaces []string, log logr.Logger) *objectCache {
	c := &objectCache{log: log, watched: map[string]stores{}}
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		endpoints := newStore(func(key client.ObjectKey) { c.enqueue(key) })
		c.watched[namespace] = stores{endpoints, newStore(func(secret client.ObjectKey) { c.enqueue(endpoints.usersOf(secret)...) })}
	}
	return c
}

// connect is the manager's NewCache.
func (c *objectCache) connect(config *rest.Config, options cache.Options) (_ cache.Cache, err error) {
	options.ReaderFailOnMissingInformer = true
	if c.Cache, err = cache.New(config, options); err != nil {
		return nil, err
	}
	c.api, err = kubecache.NewClient(config, client.Options{Scheme: options.Scheme, Mapper: options.Mapper, Log: c.log})
	return c, err
}

// Start fills the cache until ctx ends.
func (c *objectCache) Start(ctx context.Context) error {
	var loops sync.WaitGroup
	defer loops.Wait()
	for namespace, of := range c.watched {
		follow := func(s *store, example client.Object, list client.ObjectList, selector string) {
			var source toolscache.ListerWatcherWithContext = kubecache.Lists(c.api, list, namespace, selector)
			if namespace != metav1.NamespaceAll {
				source = tolerateForbidden(source, s.listed.Load, c.log)
			}
			loops.Go(func() { s.follow(logr.NewContext(ctx, c.log), source, example) })
		}
		follow(of.endpoints, &entregav1.WebhookEndpoint{}, &entregav1.WebhookEndpointList{}, "")
		follow(of.secrets, &corev1.Secret{}, &corev1.SecretList{}, endpoint.UseLabel+"="+endpoint.UseEndpoint)
	}
	return nil
}

// WaitForCacheSync does not wait, or the manager would hold the history API's certificate and stand-in back for as long
// as the lists take. Passes wait in feed.
func (*objectCache) WaitForCacheSync(context.Context) bool { return true }

// ready is nil once everything has been listed, so a rollout keeps the old leader until its successor can act. A leader
// has nobody to wait for, and is ready while its lists go well, since only then does the history API's Service reach it.
func (c *objectCache) ready(leads bool) error {
	for _, of := range c.watched {
		for _, s := range []*store{of.endpoints, of.secrets} {
			if usable := s.listed.Load() || leads && s.listing.Load(); !usable {
				return errNotListed
			}
		}
	}
	return nil
}

// Get gives the caller a copy of its own.
func (c *objectCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	of, watched := c.watched[key.Namespace]
	if !watched {
		of, watched = c.watched[metav1.NamespaceAll]
	}
	if watched {
		if !of.listed() {
			return errNotListed
		}
		switch obj.(type) {
		case *entregav1.WebhookEndpoint:
			return unpackFound(of.endpoints.get(key), obj, endpointResource, key)
		case *corev1.Secret:
			return unpackFound(of.secrets.get(key), obj, corev1.Resource("secrets"), key)
		}
	}
	return c.Cache.Get(ctx, key, obj, opts...)
}

func unpackFound(p *packed, obj client.Object, resource schema.GroupResource, key client.ObjectKey) error {
	if p == nil {
		return apierrors.NewNotFound(resource, key.Name)
	}
	return p.unpack(obj)
}

// feed is a source of the endpoints' controller, which gets nothing until everything has been listed. Every later
// reason for a pass arrives by a watch or is scheduled, so no other is made over all endpoints.
func (c *objectCache) feed(ctx context.Context, queue requestQueue) error {
	// The controller would give up on a source that blocks for two minutes.
	go func() {
		listed := func(context.Context) (bool, error) { return c.ready(false) == nil, nil }
		if wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, listed) != nil {
			return
		}
		c.queue.Store(&queue)
		for _, of := range c.watched {
			enqueueLast(queue, requestsFor(of.endpoints.keys()))
		}
	}()
	return nil
}

// enqueue asks for passes over the endpoints that one change concerns. When they are more than the workers can take at
// once, they go last, so that renewing a Secret that thousands share holds up no new endpoint and no disable.
func (c *objectCache) enqueue(endpoints ...client.ObjectKey) {
	switch queue := c.queue.Load(); {
	case queue == nil:
	case len(endpoints) > workers:
		enqueueLast(*queue, requestsFor(endpoints))
	default:
		for _, request := range requestsFor(endpoints) {
			(*queue).Add(request)
		}
	}
}

func requestsFor(keys []client.ObjectKey) []reconcile.Request {
	requests := make([]reconcile.Request, len(keys))
	for i, key := range keys {
		requests[i].NamespacedName = key
	}
	return requests
}

// tolerateForbidden lets a store start empty if its first list is forbidden. No pass is made
// until every store has a list, so one of --namespaces that is gone would stop the others. Its
// watch then fails too, and it goes on trying.
func tolerateForbidden(strict toolscache.ListerWatcherWithContext, hasListed func() bool, log logr.Logger) toolscache.ListerWatcherWithContext {
	var startedEmpty atomic.Bool
	return &toolscache.ListWatch{
		WatchFuncWithContext: strict.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := strict.ListWithContext(ctx, options)
			// An empty page after the first would pass part of the list off as the whole.
			if apierrors.IsForbidden(err) && options.Continue == "" && !hasListed() && !startedEmpty.Swap(true) {
				log.Error(err, "A namespace is not served until it can be listed")
				return &metav1.List{}, nil
			}
			return list, err
		},
	}
}
