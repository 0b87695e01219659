package service

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// checkGivenSecret accepts a short secret from the namespace, which may be importing one that a customer already
// holds. A tenant chooses its own, and is not shown the warning about it.
func (r *Request) checkGivenSecret(spec *entregav1.WebhookEndpointSpec, secret string) error {
	if r.isTenant() && endpoint.IsShortSecret(secret) {
		return invalid("secret: must have at least %d characters", endpoint.MinSafeSecretChars)
	}
	if err := r.s.registry.Defaults().CheckSecret(spec, secret); err != nil {
		return invalid("secret: %s", err)
	}
	return nil
}

// newSecret returns the only kind of Secret that the shipped admission policy lets the dispatcher write.
func newSecret(namespace, name string, entries map[string]string) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{endpoint.UseLabel: endpoint.UseEndpoint}},
		Type:       corev1.SecretTypeOpaque, Data: map[string][]byte{},
	}
	for key, value := range entries {
		secret.Data[key] = []byte(value)
	}
	return secret
}

// readSecret reads live. It returns nil for a Secret that is missing, or not labelled for endpoints.
func (s *Service) readSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := s.write(ctx, func(ctx context.Context, c client.Client) error {
		return client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret))
	})
	if err != nil || secret.Labels[endpoint.UseLabel] != endpoint.UseEndpoint {
		return nil, err
	}
	return secret, nil
}

// createSecrets makes Secrets that go when their endpoint does. One that exists has the same entries, since only
// a repeat of the same create gives the same name, but it may still belong to a deleted endpoint.
func (s *Service) createSecrets(ctx context.Context, owner *entregav1.WebhookEndpoint, secrets []*corev1.Secret) error {
	owners := []metav1.OwnerReference{{
		APIVersion: entregav1.GroupVersion.String(), Kind: "WebhookEndpoint", Name: owner.Name, UID: owner.UID, Controller: new(true),
	}}
	adoption, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {OwnerReferences: owners}})
	for i := 0; err == nil && i < len(secrets); i++ {
		secret := secrets[i].DeepCopy()
		secret.OwnerReferences = owners
		err = s.write(ctx, func(ctx context.Context, c client.Client) error {
			if err := c.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return c.Patch(ctx, secret, client.RawPatch(types.MergePatchType, adoption))
		})
	}
	return err
}

// deleteSecrets only logs a failure, since what an endpoint owns is collected with it.
func (s *Service) deleteSecrets(ctx context.Context, namespace string, names ...string) {
	for _, name := range names {
		err := s.write(context.WithoutCancel(ctx), func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
		})
		if err != nil && webhook.KindOf(err) != webhook.NotFound {
			klog.FromContext(ctx).Error(err, "Cannot delete a Secret that is no longer used", "namespace", namespace, "name", name)
		}
	}
}

func secretNames(secrets []*corev1.Secret) (names []string) {
	for _, secret := range secrets {
		names = append(names, secret.Name)
	}
	return names
}
