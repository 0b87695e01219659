package watch

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// Watch fills the cache and the catalogue until ctx ends. Reflectors feed them directly, since an informer would keep
// a second, whole copy of every object.
func (c *Cache) Watch(ctx context.Context, namespaces *Namespaces, catalogue *eventtype.Catalogue) {
	api, logger := c.opts.Client, c.opts.Logger
	usable := fmt.Sprintf("%s in (%s,%s,%s)", endpoint.UseLabel, endpoint.UseEndpoint, endpoint.UseAPIKey, endpoint.UseLedger)
	var loops sync.WaitGroup
	for namespace, listings := range namespaces.listings {
		endpoints := &feed[*entregav1.WebhookEndpoint]{
			source: kubecache.Lists(api, &entregav1.WebhookEndpointList{}, namespace, ""), example: &entregav1.WebhookEndpoint{},
			listing: &listings.endpoints, listingChanged: namespaces.checkSynced,
			trim: trimEndpoint, order: endpointOrder, put: c.PutEndpoint, remove: c.RemoveEndpoint,
			mayGoAhead: func(*entregav1.WebhookEndpoint) bool { return true },
		}
		secrets := &feed[*corev1.Secret]{
			source: kubecache.Lists(api, &corev1.SecretList{}, namespace, usable), example: &corev1.Secret{},
			listing: &listings.secrets, listingChanged: namespaces.checkSynced,
			trim: trimSecret, order: secretOrder, put: c.PutSecret, remove: c.removeSecret,
			mayGoAhead: isForEndpoints,
		}
		eventSources := &kubecache.OptionalWatch[*entregav1.EventSource]{
			Client: api, Example: &entregav1.EventSource{}, EmptyList: &entregav1.EventSourceList{}, Kind: "EventSource",
			WithoutRights: "no new source is read", Namespace: namespace, Logger: logger, MayBeRefused: listings.endpoints.current,
			Put: c.putSource, Remove: c.removeSource,
		}
		// A namespace is not served before its types have had an answer, or an internal event could reach a tenant. A
		// refusal is an answer only once the endpoints have been listed, since a starting kube-apiserver refuses everything.
		eventTypes := &eventtype.Watch{
			Client: api, Catalogue: catalogue, Namespace: namespace, Logger: logger, MayBeRefused: listings.endpoints.current,
			Answered: func() {
				listings.typesAnswered.Store(true)
				namespaces.checkSynced()
			},
		}
		settings := settingsFeed{cache: c, namespace: namespace, endpoints: &listings.endpoints, listingChanged: namespaces.checkSynced}
		loops.Go(func() { settings.run(ctx, func() { endpoints.run(ctx, namespace) }) })
		loops.Go(func() { secrets.run(ctx, namespace) })
		loops.Go(func() { eventSources.Run(ctx) })
		loops.Go(func() { eventTypes.Run(ctx) })
	}
	loops.Wait()
}

func trimSecret(secret *corev1.Secret) {
	kubecache.TrimSecret(secret)
	secret.OwnerReferences, secret.Annotations = nil, ownAnnotations(secret.Annotations)
}

// isForEndpoints is false for API keys and ledgers.
func isForEndpoints(secret *corev1.Secret) bool {
	return secret.Labels[endpoint.UseLabel] == endpoint.UseEndpoint
}

// ownAnnotations drops what others have put on an object, such as kubectl's whole copy of it.
func ownAnnotations(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(name, _ string) bool { return !strings.HasPrefix(name, "entrega.dev/") })
	if len(all) == 0 {
		return nil
	}
	return all
}

// endpointOrder lets other tenants' changes pass an endpoint whose expressions are being compiled. A tenant's own stay
// in order, because its limit on endpoints and the uniqueness of its externalIds are judged by that order.
func endpointOrder(obj *entregav1.WebhookEndpoint) []orderKey {
	return []orderKey{{"object", obj.Namespace, obj.Name}, {"tenant", obj.Namespace, obj.Spec.Tenant}}
}

// secretOrder lets everything else pass a Secret whose endpoints are being rebuilt. A namespace's other Secrets, such
// as its API keys, stay in order.
func secretOrder(secret *corev1.Secret) []orderKey {
	keys := []orderKey{{"object", secret.Namespace, secret.Name}}
	if !isForEndpoints(secret) {
		keys = append(keys, orderKey{kind: "namespace", namespace: secret.Namespace})
	}
	return keys
}

// feed is the store of one reflector, which never calls it from two goroutines at once.
type feed[T client.Object] struct {
	source         *toolscache.ListWatch
	example        T
	listing        *listing
	listingChanged func()
	trim           func(T)
	// put and remove run in the background, one at a time for objects to which order gives a common key.
	order  func(T) []orderKey
	put    func(T)
	remove func(key client.ObjectKey, deleted bool)
	// mayGoAhead is true of an object that is put as its page of the first list arrives. No namespace is served from
	// that list until it is whole, and the objects would take more room than the cache does.
	mayGoAhead func(T) bool

	// keeping is held while a listed object is kept, since a reflector that is stopped leaves its list running.
	keeping sync.Mutex
	changes *sequencer
	// versions has the resourceVersion of each object that has been put.
	versions kubecache.Map[string]
}

// run returns when ctx has ended and every change is applied.
func (f *feed[T]) run(ctx context.Context, namespace string) {
	f.changes, f.versions = newSequencer(), kubecache.Map[string]{}
	source := &toolscache.ListWatch{ListWithContextFunc: f.listPage, WatchFuncWithContext: f.source.WatchWithContext}
	keep := func(item runtime.Object) runtime.Object { return f.keep(ctx, item.(T)) }
	toolscache.NewReflectorWithOptions(kubecache.Paged(source, keep), f.example, f, toolscache.ReflectorOptions{
		Name: fmt.Sprintf("%T %s", f.example, namespace),
		// By default the pause grows to a minute, for all of which a namespace that is back would be refused.
		Backoff: &wait.Backoff{Duration: 800 * time.Millisecond, Factor: 1.5, Jitter: 0.5, Cap: 8 * time.Second, Steps: 10},
	}).RunWithContext(ctx)
	f.keeping.Lock()
	defer f.keeping.Unlock()
	f.changes.wait()
}

func (f *feed[T]) listPage(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	page, err := f.source.ListWithContext(ctx, options)
	if apierrors.IsForbidden(err) {
		f.listing.refusals.Add(1)
		f.listingChanged()
	}
	return page, err
}

// unchanged stands in a list for an object that the cache has in the same version, so that the list holds no second copy.
type unchanged client.ObjectKey

func (unchanged) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (u unchanged) DeepCopyObject() runtime.Object { return u }

// keep returns what a list holds of an object.
func (f *feed[T]) keep(ctx context.Context, obj T) runtime.Object {
	f.keeping.Lock()
	defer f.keeping.Unlock()
	key := client.ObjectKeyFromObject(obj)
	if ctx.Err() != nil || f.versions.Get(key) == obj.GetResourceVersion() {
		return unchanged(key)
	}
	f.trim(obj)
	if f.listing.listed.Load() || !f.mayGoAhead(obj) {
		return obj
	}
	f.add(obj)
	return unchanged(key)
}

func (f *feed[T]) add(obj T) {
	f.versions.Set(client.ObjectKeyFromObject(obj), obj.GetResourceVersion())
	f.changes.add(f.order(obj), func() { f.put(obj) })
}

func (f *feed[T]) Add(item any) error {
	f.add(item.(T))
	return nil
}

func (f *feed[T]) Update(item any) error { return f.Add(item) }

func (f *feed[T]) Delete(item any) error {
	obj := item.(T)
	key := client.ObjectKeyFromObject(obj)
	f.versions.Delete(key)
	f.changes.add(f.order(obj), func() { f.remove(key, true) })
	return nil
}

// Replace takes a whole list. What it lacks was deleted while the watch was broken, or lost in a restore.
func (f *feed[T]) Replace(items []any, _ string) error {
	before := f.versions
	f.versions = kubecache.Map[string]{}
	var changed []T
	for _, item := range items {
		if key, ok := item.(unchanged); ok {
			f.versions.Set(client.ObjectKey(key), before.Get(client.ObjectKey(key)))
		} else {
			changed = append(changed, item.(T))
			f.versions.Set(client.ObjectKeyFromObject(item.(T)), "")
		}
	}
	// The removals come first, so that a namespace that was made again loses its old ledger before it gains new keys.
	f.changes.wait()
	for key := range before.Keys() {
		if !f.versions.Has(key) {
			f.remove(key, false)
		}
	}
	for _, obj := range changed {
		f.add(obj)
	}
	f.changes.wait()
	f.listing.refusals.Store(0)
	f.listing.listed.Store(true)
	f.listingChanged()
	return nil
}

func (*feed[T]) Resync() error { return nil }
