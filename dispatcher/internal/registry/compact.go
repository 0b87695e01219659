package registry

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// trimEndpoint drops what the dispatcher never reads.
func trimEndpoint(obj *entregav1.WebhookEndpoint) {
	obj.ManagedFields, obj.Status.Conditions = nil, nil
	kubecache.TrimEndpoint(obj)
	delete(obj.Annotations, endpoint.GeneratedSecretAnnotation)
	delete(obj.Annotations, endpoint.AnsweredRotationsAnnotation)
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
