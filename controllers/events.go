package controllers

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// notice is the content of a Kubernetes Event.
type notice struct {
	eventType, reason, message string
}

// emitTransitions emits an Event for each transition from before to obj's status. The write between the two held
// an optimistic lock, so only one pass of one operator ever sees a given transition.
func (r *reconciler) emitTransitions(ctx context.Context, obj *entregav1.WebhookEndpoint, before *entregav1.WebhookEndpointStatus) error {
	after := &obj.Status
	var notices []notice
	if before.ActivatedAt != nil && !before.ActivatedAt.Equal(after.ActivatedAt) {
		notices = append(notices, notice{corev1.EventTypeNormal, "Reactivated",
			"Reactivated with a failure count of 0. Failed deliveries are not resent unless you redeliver or recover them."})
	}
	if degraded := meta.FindStatusCondition(after.Conditions, entregav1.ConditionDegraded); degraded.Status == metav1.ConditionTrue &&
		!meta.IsStatusConditionTrue(before.Conditions, entregav1.ConditionDegraded) {
		notices = append(notices, notice{corev1.EventTypeWarning, "Degraded", degraded.Message})
	}
	if shownInactive(after) && !shownInactive(before) {
		eventType := corev1.EventTypeWarning
		if after.DisabledReason == entregav1.DisabledManual {
			eventType = corev1.EventTypeNormal
		}
		notices = append(notices, notice{eventType, "Disabled", disabledMessage(after)})
	}
	if endpoint.ShowsSecretLost(after) && !endpoint.ShowsSecretLost(before) {
		ready := meta.FindStatusCondition(after.Conditions, entregav1.ConditionReady)
		notices = append(notices, notice{corev1.EventTypeWarning, endpoint.ReasonSecretLost, ready.Message})
	}
	for _, warning := range after.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			notices = append(notices, notice{corev1.EventTypeWarning, "ProbableMistake", warning})
		}
	}
	return r.emit(ctx, obj, notices...)
}

// shownInactive reads the condition, which only the operator writes, rather than status.active.
func shownInactive(status *entregav1.WebhookEndpointStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, entregav1.ConditionReady)
	return ready != nil && ready.Reason == reasonInactive
}

// emit creates Events directly. An event recorder would merge repeats, and drop what is queued at shutdown.
func (r *reconciler) emit(ctx context.Context, obj *entregav1.WebhookEndpoint, notices ...notice) error {
	now := metav1.NewTime(r.clock.Now())
	for _, n := range notices {
		log.FromContext(ctx).Info(n.message, "reason", n.reason)
		event := &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, GenerateName: obj.Name + "-"},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: entregav1.GroupVersion.String(), Kind: endpointKind, Namespace: obj.Namespace, Name: obj.Name, UID: obj.UID,
			},
			Type:                n.eventType,
			Reason:              n.reason,
			Message:             n.message,
			Source:              corev1.EventSource{Component: component},
			ReportingController: component,
			FirstTimestamp:      now,
			LastTimestamp:       now,
			Count:               1,
		}
		if err := r.client.Create(ctx, event); err != nil {
			return fmt.Errorf("emitting the %s Event: %w", n.reason, err)
		}
	}
	return nil
}
