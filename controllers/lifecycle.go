package controllers

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// advanceLifecycle makes the writes that must come before the final status write, and returns the status
// that completes them. After a crash between any two writes, the next pass picks the same branch.
func (r *reconciler) advanceLifecycle(ctx context.Context, obj *entregav1.WebhookEndpoint) (*entregav1.WebhookEndpointStatus, error) {
	status := obj.Status.DeepCopy()
	if status.ActivatedAt == nil {
		status.ActivatedAt = r.nextActivation(obj)
	}
	switch {
	case endpoint.ReactivationRequested(obj):
		return status, r.reactivate(ctx, obj, status)
	case endpoint.Disabled(obj) || endpoint.Held(obj):
		return status, r.disable(ctx, obj, status)
	default:
		status.DisabledReason = ""
		return status, nil
	}
}

func (r *reconciler) reactivate(ctx context.Context, obj *entregav1.WebhookEndpoint, status *entregav1.WebhookEndpointStatus) error {
	status.Active, status.FailureCount, status.FailingSince = true, 0, nil
	status.SlowedSince, status.NextAttemptAt, status.ExpressionFailure = nil, nil, nil
	status.DisabledAt, status.DisabledReason = nil, ""
	status.ActivatedAt = r.nextActivation(obj)
	if endpoint.SpecActive(obj) {
		return nil
	}
	base := obj.DeepCopy()
	obj.Spec.Active = new(true)
	if err := r.writeEndpoint(ctx, obj, base); err != nil {
		return fmt.Errorf("setting spec.active to true: %w", err)
	}
	return nil
}

func (r *reconciler) disable(ctx context.Context, obj *entregav1.WebhookEndpoint, status *entregav1.WebhookEndpointStatus) error {
	status.Active, status.SlowedSince, status.NextAttemptAt = false, nil, nil
	status.DisabledAt = cmp.Or(status.DisabledAt, new(metav1.NewTime(r.clock.Now())))
	status.DisabledReason = cmp.Or(status.DisabledReason, entregav1.DisabledManual)
	if endpoint.Marked(obj) {
		return nil
	}
	// Whoever set status.active to false may set it back at any moment. That reads as a reactivation
	// only beside a disabledAt, so disabledAt must be there before spec.active turns false.
	if !obj.Status.Active && obj.Status.DisabledAt == nil {
		if err := r.writeStatus(ctx, obj, status); err != nil {
			return err
		}
	}
	base := obj.DeepCopy()
	obj.Spec.Active = new(false)
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, endpoint.DisabledActivationAnnotation, status.ActivatedAt.UTC().Format(metav1.RFC3339Micro))
	if err := r.writeEndpoint(ctx, obj, base); err != nil {
		return fmt.Errorf("setting spec.active to false: %w", err)
	}
	return nil
}

// nextActivation is later than every activation that obj remembers, even if the clock has stepped back,
// because the store orders activations by this time. A restored object remembers one only in its mark.
func (r *reconciler) nextActivation(obj *entregav1.WebhookEndpoint) *metav1.MicroTime {
	next := r.clock.Now().Truncate(time.Microsecond)
	for _, activation := range []string{endpoint.Activation(obj), obj.Annotations[endpoint.DisabledActivationAnnotation]} {
		if last, err := time.Parse(metav1.RFC3339Micro, activation); err == nil && !next.After(last) {
			next = last.Add(time.Microsecond)
		}
	}
	return new(metav1.NewMicroTime(next))
}
