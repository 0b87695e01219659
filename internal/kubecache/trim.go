package kubecache

import (
	"maps"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// share makes texts that many objects repeat use the same bytes.
func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

// blankOthers empties what others have put on an object, such as kubectl's whole copy of it. The names stay,
// or a patch that removes the last of Entrega's annotations would remove them all.
func blankOthers(annotations map[string]string) {
	for name := range annotations {
		if !strings.HasPrefix(name, "entrega.dev/") {
			annotations[name] = ""
		}
	}
}

// TrimEndpoint empties others' annotations, but leaves the managed fields to the caller. The object must
// only ever be written back by a patch of what has changed.
func TrimEndpoint(obj *entregav1.WebhookEndpoint) {
	obj.TypeMeta = metav1.TypeMeta{}
	blankOthers(obj.Annotations)
	share(&obj.Namespace, &obj.Status.Host)
	for i := range obj.Spec.Events {
		share(&obj.Spec.Events[i])
	}
	for i := range obj.Status.Conditions {
		c := &obj.Status.Conditions[i]
		share(&c.Type, &c.Reason, &c.Message, (*string)(&c.Status))
	}
}

// endpointUse is shared by most Secrets, and never changed.
var endpointUse = map[string]string{endpoint.UseLabel: endpoint.UseEndpoint}

// TrimSecret is TrimEndpoint for a Secret, whose managed fields go too.
func TrimSecret(secret *corev1.Secret) {
	secret.TypeMeta, secret.ManagedFields = metav1.TypeMeta{}, nil
	blankOthers(secret.Annotations)
	if maps.Equal(secret.Labels, endpointUse) {
		secret.Labels = endpointUse
	}
	share(&secret.Namespace)
	for i := range secret.OwnerReferences {
		share(&secret.OwnerReferences[i].APIVersion, &secret.OwnerReferences[i].Kind)
	}
}
