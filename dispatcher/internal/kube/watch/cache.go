// Package watch follows endpoints, Secrets, event types and sources in Kubernetes, and keeps the directory and the other
// indexes up to date with them. While the API server is down, they go on answering from what it last showed.
package watch

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

const (
	// RequestTimeout bounds each call to the API server.
	RequestTimeout = 3 * time.Second
	// rebuildCost is the work of rebuilding one entry, in a Yielder's units.
	rebuildCost = 32
)

// Identities is told of the Secrets that hold ledgers, and of the namespaces in use. identity.Keeper explains the methods.
type Identities interface {
	Put(secret *corev1.Secret)
	Remove(key client.ObjectKey)
	Delete(key client.ObjectKey)
	Expect(namespace string)
}

// Options are all required. Several goroutines call the functions at once.
type Options struct {
	Client client.WithWatch
	// LacksSettingsCRD is asked when the first list of WebhookSettings is forbidden. True means that there can be none.
	LacksSettingsCRD func(context.Context) bool
	// The cache keeps these up to date.
	Settings   *webhooksettings.Index
	Directory  *directory.Directory
	Keys       *apikeys.Keyring
	Sources    *sources.Index
	Identities Identities
	// OnWatchUpdate gets a resource before it is trimmed and cached.
	OnWatchUpdate func(*entregav1.WebhookEndpoint)
	// OnWatchDelete gets an endpoint that has left the cache. deleted is false if a list merely lacks it.
	OnWatchDelete func(e *Endpoint, deleted bool)
	// OnChange is told of each endpoint whose entry has been replaced or removed.
	OnChange func(endpointID string)
	Clock    clock.PassiveClock
	Logger   logr.Logger
}

// Cache holds the resources that the directory's entries are built from. It is safe for concurrent use.
//
// Building compiles what tenants wrote, so it happens under no lock. A writer reads what an entry is made from, builds
// it, and installs it only if none of that has changed meanwhile. Otherwise it builds it again.
type Cache struct {
	opts    Options
	builder *entryBuilder
	reads   singleflight.Group

	mu      sync.RWMutex
	byName  kubecache.Map[*Endpoint]
	arrived int64
	secrets secretCache
}

// NewCache does not contact the API server.
func NewCache(opts Options) *Cache {
	return &Cache{
		opts: opts, builder: &entryBuilder{settings: opts.Settings, clock: opts.Clock},
		byName: kubecache.Map[*Endpoint]{}, secrets: newSecretCache(),
	}
}

// ByName returns a cached endpoint, or nil.
func (c *Cache) ByName(namespace, name string) *Endpoint {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byName[namespace][name]
}

// ByID returns a cached endpoint, or nil.
func (c *Cache) ByID(id string) *Endpoint {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.opts.Directory.ByID(id); e != nil {
		return c.byName[e.Namespace][e.Name]
	}
	return nil
}

// Live is Read, in a request that concurrent callers share.
func (c *Cache) Live(ctx context.Context, namespace, name string) (*Endpoint, error) {
	key, read := namespace+"/"+name, func() (any, error) { return c.Read(context.WithoutCancel(ctx), namespace, name) }
	result, err, shared := c.reads.Do(key, read)
	if shared && err == nil {
		// That read may have begun before the caller's own write. The next one cannot have.
		result, err, _ = c.reads.Do(key, read)
	}
	e, _ := result.(*Endpoint)
	return e, err
}

// Read gets an endpoint from the API server. It returns nil for one that does not exist.
func (c *Cache) Read(ctx context.Context, namespace, name string) (*Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	obj := &entregav1.WebhookEndpoint{}
	if err := c.opts.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return c.builder.build(obj, c.builder.compile(obj), c.secretsOf(namespace, endpoint.SecretNames(obj)), c.ByName(namespace, name)), nil
}

// Unstored returns the endpoint as it would be if obj and the Secrets were stored. The caller must not change them afterwards.
func (c *Cache) Unstored(obj *entregav1.WebhookEndpoint, secrets []*corev1.Secret) *Endpoint {
	set := c.secretsOf(obj.Namespace, endpoint.SecretNames(obj))
	for _, secret := range secrets {
		set[secret.Name] = newCachedSecret(secret)
	}
	return c.builder.build(obj, c.builder.compile(obj), set, nil)
}

// Rotated returns an endpoint's generated signing secret once that answers the request and signs, and "" until then.
func (c *Cache) Rotated(id, request string) string {
	e := c.ByID(id)
	if e == nil || e.signing == nil {
		return ""
	}
	if secret := e.signing.object(""); endpoint.HasRotatedFor(secret, request) {
		return endpoint.Entry(secret, endpoint.SecretKey)
	}
	return ""
}

// PutEndpoint caches a resource from the watch. The caller must not use obj afterwards.
func (c *Cache) PutEndpoint(obj *entregav1.WebhookEndpoint) {
	c.opts.Identities.Expect(obj.Namespace)
	c.opts.OnWatchUpdate(obj)
	trimEndpoint(obj)
	// Holding the programs keeps a second try from compiling them again.
	programs := c.builder.compile(obj)
	for !c.tryInstall(obj, programs, c.ByName(obj.Namespace, obj.Name)) {
		if programs.settings != c.opts.Settings.Of(obj.Namespace) {
			programs = c.builder.compile(obj)
		}
	}
}

// rebuild brings an endpoint's entry up to date with its Secrets and its namespace's settings. The entry holds its
// programs, so only a new default transform is compiled.
func (c *Cache) rebuild(namespace, name string) {
	for e := c.ByName(namespace, name); e != nil; e = c.ByName(namespace, name) {
		if obj := e.Object(); c.tryInstall(obj, c.builder.compile(obj), e) {
			return
		}
	}
}

// tryInstall builds an entry in the place of previous, which may be nil. It fails if that, a Secret or the
// namespace's settings are replaced meanwhile.
func (c *Cache) tryInstall(obj *entregav1.WebhookEndpoint, programs programs, previous *Endpoint) bool {
	key, secrets := client.ObjectKeyFromObject(obj), c.secretsOf(obj.Namespace, endpoint.SecretNames(obj))
	e := c.builder.build(obj, programs, secrets, previous)
	e.compact()
	c.mu.Lock()
	current := c.byName.Get(key) == previous && c.secrets.stillHas(obj.Namespace, secrets) && c.opts.Settings.Of(obj.Namespace) == programs.settings
	if current {
		c.installLocked(e, previous)
	}
	c.mu.Unlock()
	if !current {
		return false
	}
	// Another object of the same name, which only a list can show, is no proof of a deletion.
	if previous != nil && previous.ID != e.ID {
		c.opts.OnChange(previous.ID)
	}
	c.opts.OnChange(e.ID)
	return true
}

func (c *Cache) installLocked(e, previous *Endpoint) {
	obj := e.Object()
	if previous == nil || previous.UID != e.UID {
		c.arrived++
		e.Arrival = c.arrived
	} else {
		e.Arrival = previous.Arrival
		if previous.SameActivation(&e.EndpointLifecycle) && reportsDiffer(&previous.Object().Status, &obj.Status) {
			e.ensureRest().reportedAt = new(time.Now())
		} else if at := previous.ReportedAt(); !at.IsZero() {
			e.ensureRest().reportedAt = &at
		}
	}
	c.byName.Set(client.ObjectKeyFromObject(obj), e)
	c.opts.Directory.Put(&e.Entry, previous.entry())
	for _, name := range endpoint.SecretNames(obj) {
		c.secrets.addUser(name, e)
	}
	if previous != nil {
		c.releaseSecretsLocked(previous)
	}
}

// reportsDiffer compares the parts of two statuses that dispatchers write.
func reportsDiffer(a, b *entregav1.WebhookEndpointStatus) bool {
	return a.FailureCount != b.FailureCount || !a.NextAttemptAt.Equal(b.NextAttemptAt) ||
		!reflect.DeepEqual(a.LastFailure, b.LastFailure) || !reflect.DeepEqual(a.ExpressionFailure, b.ExpressionFailure)
}

func (c *Cache) releaseSecretsLocked(e *Endpoint) {
	for _, name := range endpoint.SecretNames(e.Object()) {
		c.secrets.removeUser(name, e)
	}
}

// RemoveEndpoint takes an endpoint out of the cache. deleted is true only if the watch has shown its deletion. One
// that is merely missing from a list may have been lost in a restore of etcd, and may come back.
func (c *Cache) RemoveEndpoint(key client.ObjectKey, deleted bool) {
	c.mu.Lock()
	e := c.byName.Get(key)
	if e != nil {
		c.byName.Delete(key)
		c.opts.Directory.Remove(&e.Entry)
		c.releaseSecretsLocked(e)
	}
	c.mu.Unlock()
	if e != nil {
		c.opts.OnWatchDelete(e, deleted)
		c.opts.OnChange(e.ID)
	}
}

// PutSecret passes a Secret from the watch to the index for its use, and removes it from the others.
func (c *Cache) PutSecret(secret *corev1.Secret) {
	key := client.ObjectKeyFromObject(secret)
	switch secret.Labels[endpoint.UseLabel] {
	case endpoint.UseLedger:
		c.opts.Identities.Put(secret)
		c.setSecret(key, nil, nil)
	case endpoint.UseAPIKey:
		c.opts.Identities.Remove(key)
		c.opts.Identities.Expect(key.Namespace)
		c.setSecret(key, secret, nil)
	default:
		c.opts.Identities.Remove(key)
		c.setSecret(key, nil, newCachedSecret(secret))
	}
}

func (c *Cache) removeSecret(key client.ObjectKey, _ bool) {
	c.opts.Identities.Delete(key)
	c.setSecret(key, nil, nil)
}

// setSecret replaces what a name holds: an API key, a Secret for endpoints and sources, or with two nils neither. It
// then rebuilds the Secret's users one at a time, and each works with the old content until its turn.
func (c *Cache) setSecret(key client.ObjectKey, apiKey *corev1.Secret, secret *cachedSecret) {
	if refusal := c.opts.Keys.Set(key, apiKey); refusal != nil {
		c.opts.Logger.Error(refusal, "An API key is refused", "namespace", key.Namespace, "secret", key.Name)
	}
	if c.secretsOf(key.Namespace, []string{key.Name})[key.Name].equal(secret) {
		return
	}
	c.mu.Lock()
	users := c.secrets.set(key, secret)
	c.mu.Unlock()

	c.rebuildSources(key)
	var yielder fair.Yielder
	for _, name := range users {
		c.rebuild(key.Namespace, name)
		yielder.Did(rebuildCost)
	}
}

// secretsOf returns the named Secrets as they are now.
func (c *Cache) secretsOf(namespace string, names []string) secretSet {
	set := make(secretSet, len(names))
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, name := range names {
		set[name] = c.secrets.get(namespace, name)
	}
	return set
}
