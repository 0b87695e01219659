package registry

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Every publish needs the mutex, so an entry is built without it. The writer reads what the entry is made from, builds
// it, and installs it only if none of that has changed meanwhile. Otherwise it builds it again.

// rebuildCost is the work of rebuilding one entry, in a Yielder's units.
const rebuildCost = 32

// announce tells the lanes and the store that an endpoint's entry has been replaced or removed.
func (r *Registry) announce(id string) {
	r.opts.OnChange(id)
	r.syncer.enqueue(id)
}

// putEndpoint takes obj over.
func (r *Registry) putEndpoint(obj *entregav1.WebhookEndpoint) {
	r.identities.Expect(obj.Namespace)
	r.auditor.saw(obj)
	trimEndpoint(obj)
	// Holding the programs keeps a second try from compiling them again.
	programs := r.builder.compile(&obj.Spec)
	for installed := false; !installed; {
		installed = r.tryInstall(obj, programs, r.ByName(obj.Namespace, obj.Name))
	}
}

// rebuild brings an endpoint's entry up to date with its Secrets.
func (r *Registry) rebuild(namespace, name string) {
	for {
		if e := r.ByName(namespace, name); e == nil || r.tryInstall(e.Object, e.programs, e) {
			return
		}
	}
}

// tryInstall builds an entry in the place of previous, which may be nil. It fails if that or a Secret is replaced meanwhile.
func (r *Registry) tryInstall(obj *entregav1.WebhookEndpoint, programs programs, previous *Entry) bool {
	key, secrets := client.ObjectKeyFromObject(obj), r.secretsOf(obj.Namespace, endpoint.SecretNames(obj))
	e := r.builder.build(obj, programs, secrets, previous)
	r.mu.Lock()
	current := r.byName[key] == previous && r.secrets.stillHas(obj.Namespace, secrets)
	if current {
		r.index(e, previous)
	}
	r.mu.Unlock()
	if !current {
		return false
	}
	// Another object of the same name, which only a list can show, is no proof of a deletion.
	if previous != nil && previous.ID != e.ID {
		r.announce(previous.ID)
	}
	r.announce(e.ID)
	return true
}

// removeEndpoint ends an endpoint's deliveries only if the watch has shown its deletion. One that is merely
// missing from a list may have been lost in a restore of etcd, and gets the syncer's absenceGrace.
func (r *Registry) removeEndpoint(key client.ObjectKey, deleted bool) {
	r.mu.Lock()
	e := r.byName[key]
	if e != nil {
		r.unindex(e, nil)
		if deleted {
			r.syncer.queueDeletion(e.EndpointLifecycle)
		}
	}
	r.mu.Unlock()
	if e != nil {
		r.auditor.lost(e.Object, deleted)
		r.announce(e.ID)
	}
}

// index needs the mutex. It adds e before it removes previous, which may be nil, so that e takes the same places
// in the sorted lists and their other members do not move.
func (r *Registry) index(e, previous *Entry) {
	if previous == nil || previous.UID != e.UID {
		r.arrived++
		e.Arrival = r.arrived
	} else {
		e.Arrival, e.reportedAt = previous.Arrival, previous.reportedAt
		was, is := &previous.Object.Status, &e.Object.Status
		if previous.SameActivation(&e.EndpointLifecycle) && (was.FailureCount != is.FailureCount || !reflect.DeepEqual(was.LastFailure, is.LastFailure)) {
			e.reportedAt = time.Now()
		}
	}
	r.byName[client.ObjectKeyFromObject(e.Object)], r.byID[e.ID] = e, e
	r.addRoutes(e)
	r.addToNamespace(e)
	for _, name := range endpoint.SecretNames(e.Object) {
		putSorted(r.users, client.ObjectKey{Namespace: e.Namespace, Name: name}, e, compareNames)
	}
	if previous != nil {
		r.unindex(previous, e)
	}
}

// unindex needs the mutex. It removes e from every place that its successor, which may be nil, has not taken.
func (r *Registry) unindex(e, successor *Entry) {
	if successor == nil {
		delete(r.byName, client.ObjectKeyFromObject(e.Object))
	}
	if successor == nil || successor.ID != e.ID {
		delete(r.byID, e.ID)
	}
	r.removeRoutes(e)
	r.removeFromNamespace(e)
	for _, name := range endpoint.SecretNames(e.Object) {
		deleteSorted(r.users, client.ObjectKey{Namespace: e.Namespace, Name: name}, e, compareNames)
	}
}

// putSorted adds e to a sorted list, or replaces the entry that sorts the same.
func putSorted[K comparable](lists map[K][]*Entry, key K, e *Entry, compare func(a, b *Entry) int) {
	if i, found := slices.BinarySearchFunc(lists[key], e, compare); found {
		lists[key][i] = e
	} else {
		lists[key] = slices.Insert(lists[key], i, e)
	}
}

// deleteSorted removes e from a sorted list, unless another entry has replaced it there.
func deleteSorted[K comparable](lists map[K][]*Entry, key K, e *Entry, compare func(a, b *Entry) int) {
	list := lists[key]
	switch i, found := slices.BinarySearchFunc(list, e, compare); {
	case !found || list[i] != e:
	case len(list) == 1:
		delete(lists, key)
	default:
		lists[key] = slices.Delete(list, i, i+1)
	}
}

func (r *Registry) putSecret(secret *corev1.Secret) {
	key := client.ObjectKeyFromObject(secret)
	switch secret.Labels[endpoint.UseLabel] {
	case endpoint.UseLedger:
		r.identities.Put(secret)
		r.setKey(key, nil)
		r.setSecret(key, nil)
	case endpoint.UseAPIKey:
		r.identities.Remove(key)
		r.identities.Expect(key.Namespace)
		r.setKey(key, secret)
		r.setSecret(key, nil)
	default:
		r.identities.Remove(key)
		r.setKey(key, nil)
		r.setSecret(key, newCachedSecret(secret))
	}
}

func (r *Registry) removeSecret(key client.ObjectKey, _ bool) {
	r.identities.Remove(key)
	r.setKey(key, nil)
	r.setSecret(key, nil)
}

// setKey replaces the API key that a Secret holds. secret is nil if it holds none.
func (r *Registry) setKey(key client.ObjectKey, secret *corev1.Secret) {
	var refusal error
	r.mu.Lock()
	r.keys.remove(key)
	if secret != nil {
		refusal = r.keys.add(secret)
	}
	r.mu.Unlock()
	if refusal != nil {
		r.opts.Logger.Error(refusal, "An API key is refused", "namespace", key.Namespace, "secret", key.Name)
	}
}

// setSecret replaces a Secret for endpoints and sources, or with nil removes it. It then rebuilds its users one
// at a time, and each works with the old content until its turn.
func (r *Registry) setSecret(key client.ObjectKey, secret *cachedSecret) {
	if r.secretsOf(key.Namespace, []string{key.Name})[key.Name].equal(secret) {
		return
	}
	r.mu.Lock()
	if secret == nil {
		delete(r.secrets, key)
	} else {
		r.secrets[key] = secret
	}
	// Names, unlike entries, let each old entry be collected as soon as it is replaced.
	users := make([]string, len(r.users[key]))
	for i, e := range r.users[key] {
		users[i] = e.Name
	}
	sources := slices.Collect(maps.Values(r.sources[key.Namespace]))
	r.mu.Unlock()

	for _, s := range sources {
		if slices.Contains(secretNamesOfSource(&s.Object.Spec), key.Name) {
			r.rebuildSource(client.ObjectKeyFromObject(s.Object))
		}
	}
	var yielder fair.Yielder
	for _, name := range users {
		r.rebuild(key.Namespace, name)
		yielder.Did(rebuildCost)
	}
}

// secretsOf returns the named Secrets as they are now.
func (r *Registry) secretsOf(namespace string, names []string) secretSet {
	set := make(secretSet, len(names))
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, name := range names {
		set[name] = r.secrets[client.ObjectKey{Namespace: namespace, Name: name}]
	}
	return set
}

// Rotated returns an endpoint's generated signing secret once that answers the request and signs, and "" until then.
func (r *Registry) Rotated(e *Entry, request string) string {
	current := r.ByID(e.ID)
	if current == nil || current.signing == nil {
		return ""
	}
	if secret := current.signing.object(""); endpoint.HasRotatedFor(secret, request) {
		return endpoint.Entry(secret, endpoint.SecretKey)
	}
	return ""
}
