package watch

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

var madeByREST = map[string]string{endpoint.CreatedByLabel: endpoint.CreatedByREST}

// trimEndpoint drops what the dispatcher reads only from a live object, or never.
func trimEndpoint(obj *entregav1.WebhookEndpoint) {
	obj.ManagedFields, obj.Status.Conditions, obj.Status.ID, obj.Status.Host = nil, nil, "", ""
	kubecache.TrimEndpoint(obj)
	maps.DeleteFunc(obj.Annotations, func(name, _ string) bool {
		return name != endpoint.RotateAnnotation && name != endpoint.DisabledActivationAnnotation && name != endpoint.UnverifiedAnnotation
	})
	if len(obj.Annotations) == 0 {
		obj.Annotations = nil
	}
}

// remainder is what the cache keeps of a trimmed resource to which something has happened.
type remainder struct {
	annotations map[string]string
	deletedAt   *metav1.Time
	// status is nil if it is the quietStatus.
	status *entregav1.WebhookEndpointStatus
	// reportedAt is when the cache last saw a dispatcher's report in the status, from whichever replica, or nil.
	reportedAt *time.Time
}

// compact makes a new endpoint let go of its resource, which has been trimmed.
func (e *Endpoint) compact() {
	obj := e.Whole
	e.Whole, e.resourceVersion, e.generation = nil, obj.ResourceVersion, obj.Generation
	if e.signing != nil && e.signing.signing == e.Credentials.Secret {
		// The two then share their bytes.
		e.Credentials.Secret = e.signing.signing
	}
	if obj.Annotations != nil || obj.DeletionTimestamp != nil {
		e.rest = &remainder{annotations: obj.Annotations, deletedAt: obj.DeletionTimestamp}
	}
	if !equality.Semantic.DeepEqual(obj.Status, e.quietStatus(obj)) {
		e.ensureRest().status = new(obj.Status)
	}
}

// ensureRest is for an endpoint that is not installed yet.
func (e *Endpoint) ensureRest() *remainder {
	if e.rest == nil {
		e.rest = &remainder{}
	}
	return e.rest
}

// quietStatus is the trimmed status of an endpoint that the operator has acted on, and to which nothing else has happened.
func (e *Endpoint) quietStatus(obj *entregav1.WebhookEndpoint) entregav1.WebhookEndpointStatus {
	return entregav1.WebhookEndpointStatus{
		Active: true, ActivatedAt: new(metav1.NewMicroTime(e.Activation)), SigningSecretName: endpoint.SigningSecretName(obj), ObservedGeneration: obj.Generation,
	}
}

// Object returns the resource, which must not be modified. That of a cached endpoint is put together for each call. It
// lacks what trimEndpoint drops, its owners, its finalizers, and every label but REST's.
func (e *Endpoint) Object() *entregav1.WebhookEndpoint {
	if e.Whole != nil {
		return e.Whole
	}
	rest := cmp.Or(e.rest, &remainder{})
	obj := &entregav1.WebhookEndpoint{Spec: *e.Spec(), ObjectMeta: metav1.ObjectMeta{
		Namespace: e.Namespace, Name: e.Name, UID: types.UID(e.UID), ResourceVersion: e.resourceVersion, Generation: e.generation,
		CreationTimestamp: metav1.NewTime(e.CreatedAt()), DeletionTimestamp: rest.deletedAt, Annotations: rest.annotations,
	}}
	if e.MadeByREST {
		obj.Labels = madeByREST
	}
	if rest.status != nil {
		obj.Status = *rest.status
	} else {
		obj.Status = e.quietStatus(obj)
	}
	return obj
}

// ReportedAt is when the status last changed by a dispatcher's report. It is zero if the cache has seen none.
func (e *Endpoint) ReportedAt() time.Time {
	if e.rest == nil || e.rest.reportedAt == nil {
		return time.Time{}
	}
	return *e.rest.reportedAt
}
