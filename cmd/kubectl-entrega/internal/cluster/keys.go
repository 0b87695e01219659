package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var secrets = resource{name: "secrets", role: "edit"}

// CreateKey stores an API key's entries in a Secret, whose name is generated if it is empty.
func (c Client) CreateKey(ctx context.Context, name string, entries map[string]string) (*corev1.Secret, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{endpoint.UseLabel: endpoint.UseAPIKey}},
		StringData: entries,
	}
	if name == "" {
		secret.GenerateName = "api-key-"
	}
	return send[corev1.Secret](ctx, c, secrets, c.core.Post().Body(secret))
}

// Keys lists the Secrets that are API keys.
func (c Client) Keys(ctx context.Context) ([]corev1.Secret, error) {
	return c.secretsFor(ctx, endpoint.UseAPIKey)
}

// EndpointSecrets lists the Secrets that endpoints may use.
func (c Client) EndpointSecrets(ctx context.Context) ([]corev1.Secret, error) {
	return c.secretsFor(ctx, endpoint.UseEndpoint)
}

func (c Client) secretsFor(ctx context.Context, use string) ([]corev1.Secret, error) {
	var all []corev1.Secret
	err := eachPage(ctx, c, c.core, secrets, Selector{Labels: endpoint.UseLabel + "=" + use}, func(page *corev1.SecretList) {
		all = append(all, page.Items...)
	})
	return all, err
}

// RevokeKey deletes a Secret, but only if it is an API key, and returns it.
func (c Client) RevokeKey(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := send[corev1.Secret](ctx, c, secrets, c.core.Get().Name(name))
	if err != nil {
		return nil, err
	}
	if secret.Labels[endpoint.UseLabel] != endpoint.UseAPIKey {
		return nil, fmt.Errorf("the Secret %q is not an API key, so it was left alone", name)
	}
	options := metav1.NewPreconditionDeleteOptions(string(secret.UID))
	_, err = send[metav1.PartialObjectMetadata](ctx, c, secrets, c.core.Delete().Name(name).Body(options))
	return secret, err
}
