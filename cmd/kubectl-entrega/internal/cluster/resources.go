package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var (
	readEndpoints  = resource{name: "webhookendpoints", role: "view"}
	writeEndpoints = resource{name: "webhookendpoints", role: "edit"}
	secrets        = resource{name: "secrets", role: "edit"}
	eventSources   = resource{name: "eventsources", role: "view"}
)

// Endpoint gets a WebhookEndpoint.
func (c Client) Endpoint(ctx context.Context, name string) (*entregav1.WebhookEndpoint, error) {
	return send[entregav1.WebhookEndpoint](ctx, c.Namespace, readEndpoints, c.entrega.Get().Name(name))
}

// Endpoints lists all WebhookEndpoints.
func (c Client) Endpoints(ctx context.Context) ([]entregav1.WebhookEndpoint, error) {
	return c.EndpointsWith(ctx, "", Tenant, "")
}

// Inactive reports whether an endpoint is disabled, or has been asked to be.
func Inactive(obj *entregav1.WebhookEndpoint) bool {
	return endpoint.Disabled(obj) || endpoint.Held(obj)
}

// Field is a field by which endpoints can be selected.
type Field string

// The fields.
const (
	Tenant      Field = "spec.tenant"
	ExternalID  Field = "spec.externalId"
	DisplayName Field = "spec.displayName"
	ID          Field = "status.id"
)

func (f Field) of(obj *entregav1.WebhookEndpoint) string {
	return map[Field]string{Tenant: obj.Spec.Tenant, ExternalID: obj.Spec.ExternalID, DisplayName: obj.Spec.DisplayName, ID: endpoint.IDOf(obj)}[f]
}

// EndpointsWith lists the WebhookEndpoints that match a label selector and have a value in a field. An empty value matches all.
func (c Client) EndpointsWith(ctx context.Context, labels string, field Field, value string) (all []entregav1.WebhookEndpoint, err error) {
	selector := ""
	if value != "" {
		selector = fields.OneTermEqualSelector(string(field), value).String()
	}
	keep := func(page *entregav1.WebhookEndpointList) {
		for i := range page.Items {
			if obj := &page.Items[i]; value == "" || field.of(obj) == value {
				all = append(all, *obj)
			}
		}
	}
	err = eachPage(ctx, c, c.entrega, readEndpoints, labels, selector, keep)
	if value != "" && apierrors.IsBadRequest(err) {
		// Kubernetes before 1.31 cannot select by the field.
		err = eachPage(ctx, c, c.entrega, readEndpoints, labels, "", keep)
	}
	return all, err
}

// Activate sets spec.active to true.
func (c Client) Activate(ctx context.Context, name string) error {
	return c.patchEndpoint(ctx, name, mergePatch{"spec": mergePatch{"active": true}})
}

// RequestRotation sets the annotation that asks for a new signing secret.
func (c Client) RequestRotation(ctx context.Context, name, value string) error {
	return c.patchEndpoint(ctx, name, mergePatch{"metadata": mergePatch{"annotations": mergePatch{endpoint.RotateAnnotation: value}}})
}

type mergePatch map[string]any

func (c Client) patchEndpoint(ctx context.Context, name string, patch mergePatch) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := c.entrega.Patch(types.MergePatchType).Name(name).Param("fieldManager", endpoint.PluginManager).Body(body)
	_, err = send[entregav1.WebhookEndpoint](ctx, c.Namespace, writeEndpoints, request)
	return err
}

// Sources lists the EventSources.
func (c Client) Sources(ctx context.Context) (all []entregav1.EventSource, err error) {
	err = eachPage(ctx, c, c.entrega, eventSources, "", "", func(page *entregav1.EventSourceList) { all = append(all, page.Items...) })
	return all, err
}

// CreateKey stores an API key's entries in a Secret, whose name is generated if it is empty.
func (c Client) CreateKey(ctx context.Context, name string, entries map[string]string) (*corev1.Secret, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{endpoint.UseLabel: endpoint.UseAPIKey}},
		StringData: entries,
	}
	if name == "" {
		secret.GenerateName = "api-key-"
	}
	return send[corev1.Secret](ctx, c.Namespace, secrets, c.core.Post().Body(secret))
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
	err := eachPage(ctx, c, c.core, secrets, endpoint.UseLabel+"="+use, "", func(page *corev1.SecretList) {
		all = append(all, page.Items...)
	})
	return all, err
}

// RevokeKey deletes a Secret, but only if it is an API key, and returns it.
func (c Client) RevokeKey(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := send[corev1.Secret](ctx, c.Namespace, secrets, c.core.Get().Name(name))
	if err != nil {
		return nil, err
	}
	if secret.Labels[endpoint.UseLabel] != endpoint.UseAPIKey {
		return nil, fmt.Errorf("the Secret %q is not an API key, so it was left alone", name)
	}
	options := metav1.NewPreconditionDeleteOptions(string(secret.UID))
	_, err = send[metav1.PartialObjectMetadata](ctx, c.Namespace, secrets, c.core.Delete().Name(name).Body(options))
	return secret, err
}
