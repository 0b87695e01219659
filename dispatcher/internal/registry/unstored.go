package registry

import (
	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Unstored returns the entry that an object would have if it and the Secrets were stored. It takes them over.
func (r *Registry) Unstored(obj *entregav1.WebhookEndpoint, secrets []*corev1.Secret) *Entry {
	set := r.secretsOf(obj.Namespace, endpoint.SecretNames(obj))
	for _, secret := range secrets {
		set[secret.Name] = newCachedSecret(secret)
	}
	return r.builder.build(obj, r.builder.compile(&obj.Spec), set, nil)
}
