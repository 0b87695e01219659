package registry

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

// route is a pattern that some of a tenant's endpoints subscribe to.
type route struct{ namespace, tenant, pattern string }

// Subscribers returns, by name, the endpoints whose tenant and patterns match an event, inactive and
// blocked ones too. It takes no longer for all the endpoints that do not match.
func (r *Registry) Subscribers(namespace, tenant, field string) []*Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	found := slices.Clone(r.routes[route{namespace, tenant, field}])
	if !webhook.IsOperational(field) {
		found = append(found, r.routes[route{namespace, tenant, "*"}]...)
	}
	for i := range len(field) {
		if field[i] == '.' {
			found = append(found, r.routes[route{namespace, tenant, field[:i+1] + "*"}]...)
		}
	}
	slices.SortFunc(found, func(a, b *Entry) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(found)
}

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

func (r *Registry) putEndpoint(obj *entregav1.WebhookEndpoint) {
	obj.ManagedFields, obj.Status.Conditions, obj.Annotations = nil, nil, ownAnnotations(obj.Annotations)
	r.change(func() []string {
		key := client.ObjectKeyFromObject(obj)
		if previous := r.byName[key]; previous != nil && previous.Object.UID != obj.UID {
			return append(r.deleted(key), r.index(obj))
		}
		return []string{r.index(obj)}
	})
}

func (r *Registry) removeEndpoint(key client.ObjectKey) {
	r.change(func() []string { return r.deleted(key) })
}

func (r *Registry) deleted(key client.ObjectKey) []string {
	e := r.byName[key]
	if e == nil {
		return nil
	}
	r.unindex(e)
	r.syncer.queueDeletion(e.View)
	return []string{e.ID}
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
	for _, pattern := range e.Events {
		at := route{e.Namespace, e.Tenant, pattern}
		r.routes[at] = append(r.routes[at], e)
	}
	for _, name := range endpointspec.SecretNames(obj) {
		at := client.ObjectKey{Namespace: e.Namespace, Name: name}
		r.users[at] = append(r.users[at], e.Name)
	}
	return e.ID
}

func (r *Registry) unindex(e *Entry) {
	delete(r.byName, client.ObjectKeyFromObject(e.Object))
	delete(r.byID, e.ID)
	for _, pattern := range e.Events {
		unlist(r.routes, route{e.Namespace, e.Tenant, pattern}, e)
	}
	for _, name := range endpointspec.SecretNames(e.Object) {
		unlist(r.users, client.ObjectKey{Namespace: e.Namespace, Name: name}, e.Name)
	}
}

func unlist[K, V comparable](lists map[K][]V, key K, value V) {
	if lists[key] = slices.DeleteFunc(lists[key], func(v V) bool { return v == value }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

var endpointUse = map[string]string{endpointspec.UseLabel: endpointspec.UseEndpoint}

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
			r.secrets[key] = &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: key.Name, Labels: endpointUse, Annotations: ownAnnotations(secret.Annotations)},
				Data:       secret.Data,
			}
		}
		return r.reindexUsers(key)
	})
}

func (r *Registry) removeSecret(key client.ObjectKey) {
	r.change(func() []string {
		r.keys.remove(key)
		delete(r.secrets, key)
		return r.reindexUsers(key)
	})
}

func (r *Registry) reindexUsers(secret client.ObjectKey) (ids []string) {
	for _, name := range slices.Clone(r.users[secret]) {
		ids = append(ids, r.index(r.byName[client.ObjectKey{Namespace: secret.Namespace, Name: name}].Object))
	}
	return ids
}

// ownAnnotations drops what others have put on an object, such as kubectl's whole copy of it.
func ownAnnotations(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(name, _ string) bool { return !strings.HasPrefix(name, "entrega.dev/") })
	if len(all) == 0 {
		return nil
	}
	return all
}

// Rotated returns an endpoint's generated signing secret once that answers the request, and "" until then.
func (r *Registry) Rotated(e *Entry, request string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	secret := r.secrets[client.ObjectKey{Namespace: e.Namespace, Name: endpointspec.GeneratedSecretName(e.Object)}]
	if secret != nil && endpointspec.HasRotatedFor(secret, request) {
		return endpointspec.Entry(secret, endpointspec.SecretKey)
	}
	return ""
}
