package watch

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// maxPlainSecret is the longest signing secret that is kept as text.
const maxPlainSecret = 256

var endpointUse = map[string]string{endpoint.UseLabel: endpoint.UseEndpoint}

// cachedSecret is what endpoints need of a Secret. Most have only a signing secret, for which the object and its map
// would take several times the room. It is never modified.
type cachedSecret struct {
	// signing is the entry endpoint.SecretKey of a Secret that has nothing else.
	signing string
	// whole is nil for such a Secret.
	whole *wholeSecret
}

type wholeSecret struct {
	// entries are sorted by key.
	entries     []secretEntry
	annotations map[string]string
	// pem makes all users of the Secret share one copy of its certificates as text. It is nil if there are none.
	pem *endpoint.InternedPEM
}

type secretEntry struct {
	key   string
	value []byte
}

func newCachedSecret(secret *corev1.Secret) *cachedSecret {
	annotations := ownAnnotations(secret.Annotations)
	// A large value would be copied for each of its users, by object.
	if signing, has := secret.Data[endpoint.SecretKey]; has && len(secret.Data) == 1 && annotations == nil && len(signing) <= maxPlainSecret {
		return &cachedSecret{signing: string(signing)}
	}
	whole := &wholeSecret{entries: make([]secretEntry, 0, len(secret.Data)), annotations: annotations}
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		whole.entries = append(whole.entries, secretEntry{key, secret.Data[key]})
	}
	if len(secret.Data[corev1.ServiceAccountRootCAKey]) > 0 || len(secret.Data[corev1.TLSCertKey]) > 0 {
		whole.pem = new(endpoint.InternPEM(secret))
	}
	return &cachedSecret{whole: whole}
}

func (c *cachedSecret) object(name string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: endpointUse}, Data: map[string][]byte{}}
	if c.whole == nil {
		secret.Data[endpoint.SecretKey] = []byte(c.signing)
		return secret
	}
	secret.Annotations = c.whole.annotations
	for _, entry := range c.whole.entries {
		secret.Data[entry.key] = entry.value
	}
	return secret
}

// equal accepts nil on either side.
func (c *cachedSecret) equal(other *cachedSecret) bool {
	switch {
	case c == nil || other == nil:
		return c == other
	case c.whole == nil || other.whole == nil:
		return *c == *other
	}
	return maps.Equal(c.whole.annotations, other.whole.annotations) &&
		slices.EqualFunc(c.whole.entries, other.whole.entries, func(a, b secretEntry) bool { return a.key == b.key && bytes.Equal(a.value, b.value) })
}

// secretCache has every Secret that is labelled for endpoints, or that an endpoint names. The Cache's mutex guards it.
type secretCache struct{ slots kubecache.Map[secretSlot] }

type secretSlot struct {
	// secret is nil while it is missing.
	secret *cachedSecret
	// users are the endpoints that depend on it, sorted by name.
	users []*Endpoint
}

func compareNames(a, b *Endpoint) int { return cmp.Compare(a.Name, b.Name) }

func newSecretCache() secretCache { return secretCache{kubecache.Map[secretSlot]{}} }

// get returns nil for a Secret that is missing.
func (c secretCache) get(namespace, name string) *cachedSecret {
	return c.slots[namespace][name].secret
}

// set replaces a Secret, or with nil removes it. It returns the names of its users which, unlike their entries, let each
// old entry be collected as soon as it is replaced.
func (c secretCache) set(key client.ObjectKey, secret *cachedSecret) (users []string) {
	c.edit(key, func(slot *secretSlot) {
		slot.secret, users = secret, make([]string, len(slot.users))
		for i, e := range slot.users {
			users[i] = e.Name
		}
	})
	return users
}

func (c secretCache) addUser(name string, e *Endpoint) {
	c.edit(client.ObjectKey{Namespace: e.Namespace, Name: name}, func(slot *secretSlot) { slot.users = directory.With(slot.users, e, compareNames) })
}

func (c secretCache) removeUser(name string, e *Endpoint) {
	c.edit(client.ObjectKey{Namespace: e.Namespace, Name: name}, func(slot *secretSlot) { slot.users = directory.Without(slot.users, e, compareNames) })
}

func (c secretCache) edit(key client.ObjectKey, change func(*secretSlot)) {
	slot := c.slots.Get(key)
	change(&slot)
	if slot.secret == nil && len(slot.users) == 0 {
		c.slots.Delete(key)
	} else {
		c.slots.Set(key, slot)
	}
}

// stillHas reports whether no Secret of the set has been added, replaced or removed since the set was read.
func (c secretCache) stillHas(namespace string, set secretSet) bool {
	for name, secret := range set {
		if c.get(namespace, name) != secret {
			return false
		}
	}
	return true
}

// secretSet has the Secrets that one endpoint or source names, as they were at one moment. A missing one is nil.
type secretSet map[string]*cachedSecret

func (s secretSet) lookup(name string) (*corev1.Secret, bool) {
	if s[name] == nil {
		return nil, false
	}
	return s[name].object(name), true
}
