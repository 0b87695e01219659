package registry

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

// Unstored returns the entry that an object would have if it and the Secrets were stored. It takes them over.
func (r *Registry) Unstored(obj *entregav1.WebhookEndpoint, secrets []*corev1.Secret) *Entry {
	scratch := &Registry{opts: r.opts, secrets: map[client.ObjectKey]cachedSecret{}}
	r.mu.RLock()
	for _, name := range endpointspec.SecretNames(obj) {
		key := client.ObjectKey{Namespace: obj.Namespace, Name: name}
		if cached, ok := r.secrets[key]; ok {
			scratch.secrets[key] = cached
		}
	}
	r.mu.RUnlock()
	for _, secret := range secrets {
		scratch.secrets[client.ObjectKeyFromObject(secret)] = newCachedSecret(secret)
	}
	return scratch.newEntry(obj, nil)
}
