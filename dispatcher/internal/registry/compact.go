package registry

import (
	"maps"
	"runtime"
	"strings"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// trimEndpoint drops what the dispatcher never reads.
func trimEndpoint(obj *entregav1.WebhookEndpoint) {
	obj.ManagedFields, obj.Status.Conditions = nil, nil
	kubecache.TrimEndpoint(obj)
	delete(obj.Annotations, endpointspec.GeneratedSecretAnnotation)
	obj.Annotations = ownAnnotations(obj.Annotations)
}

func trimSecret(secret *corev1.Secret) {
	kubecache.TrimSecret(secret)
	secret.OwnerReferences, secret.Annotations = nil, ownAnnotations(secret.Annotations)
}

// ownAnnotations drops what others have put on an object, such as kubectl's whole copy of it.
func ownAnnotations(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(name, _ string) bool { return !strings.HasPrefix(name, "entrega.dev/") })
	if len(all) == 0 {
		return nil
	}
	return all
}

var endpointUse = map[string]string{endpointspec.UseLabel: endpointspec.UseEndpoint}

// cachedSecret is what endpoints need of a Secret. Most have one entry, for which the object and its map
// would take several times the room.
type cachedSecret struct {
	entries     []secretEntry
	annotations map[string]string
}

type secretEntry struct {
	key   string
	value []byte
}

func newCachedSecret(secret *corev1.Secret) cachedSecret {
	cached := cachedSecret{entries: make([]secretEntry, 0, len(secret.Data)), annotations: ownAnnotations(secret.Annotations)}
	for key, value := range secret.Data {
		cached.entries = append(cached.entries, secretEntry{key, value})
	}
	return cached
}

func (c cachedSecret) object(name string) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: endpointUse, Annotations: c.annotations},
		Data:       make(map[string][]byte, len(c.entries)),
	}
	for _, entry := range c.entries {
		secret.Data[entry.key] = entry.value
	}
	return secret
}

// programs lets endpoints with the same filter or transform share its program, which is many times larger than an Entry.
type programs[T any] struct {
	// bySource maps a string to a weak.Pointer[T].
	bySource sync.Map
}

func (p *programs[T]) compile(source string, compile func(string) (*T, error)) (*T, error) {
	if pointer, ok := p.bySource.Load(source); ok {
		if program := pointer.(weak.Pointer[T]).Value(); program != nil {
			return program, nil
		}
	}
	program, err := compile(source)
	if err != nil {
		return nil, err
	}
	pointer := weak.Make(program)
	p.bySource.Store(source, pointer)
	runtime.AddCleanup(program, func(source string) { p.bySource.CompareAndDelete(source, pointer) }, source)
	return program, nil
}
