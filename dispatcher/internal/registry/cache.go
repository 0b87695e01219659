package registry

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

// change runs fn under the mutex, and then announces the endpoints that it returns.
func (r *Registry) change(fn func() []string) {
	r.mu.Lock()
	ids := fn()
	r.mu.Unlock()
	for _, id := range ids {
		r.opts.OnChange(id)
		r.syncer.enqueue(id)
	}
}

// putEndpoint meets another object of the same name only in a list, which is no proof of a deletion.
func (r *Registry) putEndpoint(obj *entregav1.WebhookEndpoint) {
	r.auditor.saw(obj)
	trimEndpoint(obj)
	r.change(func() []string {
		if previous := r.byName[client.ObjectKeyFromObject(obj)]; previous != nil && previous.Object.UID != obj.UID {
			r.unindex(previous)
			return []string{previous.ID, r.index(obj)}
		}
		return []string{r.index(obj)}
	})
}

// removeEndpoint ends an endpoint's deliveries only if the watch has shown its deletion. One that is merely
// missing from a list may have been lost in a restore of etcd, and gets the syncer's absenceGrace.
func (r *Registry) removeEndpoint(key client.ObjectKey, deleted bool) {
	r.change(func() []string {
		e := r.byName[key]
		if e == nil {
			return nil
		}
		r.unindex(e)
		r.auditor.lost(e.Object, deleted)
		if deleted {
			r.syncer.queueDeletion(e.View)
		}
		return []string{e.ID}
	})
}

// index replaces an endpoint's entry, and returns its id.
func (r *Registry) index(obj *entregav1.WebhookEndpoint) string {
	key := client.ObjectKeyFromObject(obj)
	previous := r.byName[key]
	e := r.newEntry(obj, previous)
	if previous == nil {
		r.arrived++
		e.Arrival = r.arrived
	} else {
		r.unindex(previous)
		e.Arrival, e.reportedAt = previous.Arrival, previous.reportedAt
		was, is := &previous.Object.Status, &obj.Status
		if previous.SameActivation(&e.View) && (was.FailureCount != is.FailureCount || !reflect.DeepEqual(was.LastFailure, is.LastFailure)) {
			e.reportedAt = time.Now()
		}
	}
	r.byName[key], r.byID[e.ID] = e, e
	r.addRoutes(e)
	r.addToNamespace(e)
	for _, name := range endpointspec.SecretNames(obj) {
		at := client.ObjectKey{Namespace: e.Namespace, Name: name}
		r.users[at] = append(r.users[at], e.Name)
	}
	return e.ID
}

func (r *Registry) unindex(e *Entry) {
	delete(r.byName, client.ObjectKeyFromObject(e.Object))
	delete(r.byID, e.ID)
	r.removeRoutes(e)
	r.removeFromNamespace(e)
	for _, name := range endpointspec.SecretNames(e.Object) {
		unlist(r.users, client.ObjectKey{Namespace: e.Namespace, Name: name}, e.Name)
	}
}

func unlist[K, V comparable](lists map[K][]V, key K, value V) {
	if lists[key] = slices.DeleteFunc(lists[key], func(v V) bool { return v == value }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

func (r *Registry) putSecret(secret *corev1.Secret) {
	key := client.ObjectKeyFromObject(secret)
	r.change(func() []string {
		r.keys.remove(key)
		delete(r.secrets, key)
		if secret.Labels[endpointspec.UseLabel] == endpointspec.UseAPIKey {
			if err := r.keys.add(secret); err != nil {
				r.opts.Logger.Error(err, "An API key is refused", "namespace", key.Namespace, "secret", key.Name)
			}
		} else {
			r.secrets[key] = newCachedSecret(secret)
		}
		return r.reindexUsers(key)
	})
}

func (r *Registry) removeSecret(key client.ObjectKey, _ bool) {
	r.change(func() []string {
		r.keys.remove(key)
		delete(r.secrets, key)
		return r.reindexUsers(key)
	})
}

func (r *Registry) reindexUsers(secret client.ObjectKey) (ids []string) {
	r.resolveSourcesOf(secret)
	for _, name := range slices.Clone(r.users[secret]) {
		ids = append(ids, r.index(r.byName[client.ObjectKey{Namespace: secret.Namespace, Name: name}].Object))
	}
	return ids
}

// secret needs the mutex.
func (r *Registry) secret(namespace, name string) (*corev1.Secret, bool) {
	cached, ok := r.secrets[client.ObjectKey{Namespace: namespace, Name: name}]
	if !ok {
		return nil, false
	}
	return cached.object(name), true
}

// Rotated returns an endpoint's generated signing secret once that answers the request, and "" until then.
func (r *Registry) Rotated(e *Entry, request string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	secret, ok := r.secret(e.Namespace, endpointspec.GeneratedSecretName(e.Object))
	if ok && endpointspec.HasRotatedFor(secret, request) {
		return endpointspec.Entry(secret, endpointspec.SecretKey)
	}
	return ""
}
