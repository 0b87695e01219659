package cluster

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var (
	readEndpoints  = resource{name: "webhookendpoints", role: "view"}
	writeEndpoints = resource{name: "webhookendpoints", role: "edit"}
)

// Endpoint gets a WebhookEndpoint.
func (c Client) Endpoint(ctx context.Context, name string) (*entregav1.WebhookEndpoint, error) {
	return send[entregav1.WebhookEndpoint](ctx, c, readEndpoints, c.entrega.Get().Name(name))
}

// Endpoints lists the WebhookEndpoints that match a label selector, which may be empty.
func (c Client) Endpoints(ctx context.Context, selector string) ([]entregav1.WebhookEndpoint, error) {
	return c.EndpointsWith(ctx, selector, Tenant, "")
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

// EndpointsWith is Endpoints for those in which a field has a value, unless that is empty.
func (c Client) EndpointsWith(ctx context.Context, labels string, field Field, value string) (all []entregav1.WebhookEndpoint, err error) {
	selector := Selector{Labels: labels}
	if value != "" {
		selector.Fields = fields.OneTermEqualSelector(string(field), value).String()
	}
	keep := func(page *entregav1.WebhookEndpointList) {
		for i := range page.Items {
			if obj := &page.Items[i]; value == "" || field.of(obj) == value {
				all = append(all, *obj)
			}
		}
	}
	if err = eachPage(ctx, c, c.entrega, readEndpoints, selector, keep); value != "" && apierrors.IsBadRequest(err) {
		// Kubernetes before 1.31, or an older CRD, cannot select by the field.
		err = eachPage(ctx, c, c.entrega, readEndpoints, Selector{Labels: labels}, keep)
	}
	return all, err
}

type endpointPatch struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata,omitzero"`
	Spec struct {
		Active bool `json:"active"`
	} `json:"spec,omitzero"`
}

// Activate sets spec.active to true.
func (c Client) Activate(ctx context.Context, name string) error {
	var patch endpointPatch
	patch.Spec.Active = true
	return c.patchEndpoint(ctx, name, patch)
}

// RequestRotation sets the annotation that asks for a new signing secret.
func (c Client) RequestRotation(ctx context.Context, name, value string) error {
	var patch endpointPatch
	patch.Metadata.Annotations = map[string]string{endpoint.RotateAnnotation: value}
	return c.patchEndpoint(ctx, name, patch)
}

func (c Client) patchEndpoint(ctx context.Context, name string, patch endpointPatch) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = send[entregav1.WebhookEndpoint](ctx, c, writeEndpoints, c.entrega.Patch(types.MergePatchType).Name(name).Body(body))
	return err
}
