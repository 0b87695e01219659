package endpoint

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Health sums up an endpoint's state in a word. REST and the metrics each use some of the words.
type Health string

// The states of health.
const (
	HealthDisabled Health = "disabled"
	HealthNotReady Health = "not_ready"
	// HealthFailing is REST's word for an endpoint whose latest attempt has failed, or whose latest deliveries
	// have failed in its filter or transform.
	HealthFailing Health = "failing"
	// HealthDegraded is the metrics' word for an endpoint that has reached 60% of its auto-disable threshold.
	HealthDegraded Health = "degraded"
	// HealthSlowed and HealthExpressionError are the metrics' words for two ways of failing.
	HealthSlowed          Health = "slowed"
	HealthExpressionError Health = "expression_error"
	HealthPaused          Health = "paused"
	HealthHealthy         Health = "healthy"
	// HealthUnhealthy is no state. In a query it selects endpoints that are disabled, not ready or failing.
	HealthUnhealthy Health = "unhealthy"
)

// Activation names the current activation, the span from one status.activatedAt to the next. It is
// empty until the operator has seen the endpoint.
func Activation(obj *entregav1.WebhookEndpoint) string {
	if obj.Status.ActivatedAt == nil {
		return ""
	}
	return obj.Status.ActivatedAt.UTC().Format(metav1.RFC3339Micro)
}

// SpecActive returns spec.active, which is true when absent.
func SpecActive(obj *entregav1.WebhookEndpoint) bool {
	return ptr.Deref(obj.Spec.Active, true)
}

// Marked reports whether the operator has set spec.active to false for the current activation. The
// mark is what tells a spec.active that is true again from one that is still true.
func Marked(obj *entregav1.WebhookEndpoint) bool {
	activation := Activation(obj)
	return activation != "" && obj.Annotations[DisabledActivationAnnotation] == activation
}

// Disabled reports whether the current activation has ended. That is final: the endpoint sends
// again only under a later activatedAt.
func Disabled(obj *entregav1.WebhookEndpoint) bool {
	return obj.Status.DisabledAt != nil || Marked(obj)
}

// ReactivationRequested reports whether a user has asked for a new activation that the operator has
// yet to start. Nothing may overwrite status.active while it holds.
func ReactivationRequested(obj *entregav1.WebhookEndpoint) bool {
	return Marked(obj) && SpecActive(obj) || obj.Status.Active && obj.Status.DisabledAt != nil
}

// Held reports whether an active field is false while the activation has not ended. The user can still
// take that back without a new activation, so deliveries must wait rather than fail for good.
func Held(obj *entregav1.WebhookEndpoint) bool {
	return !Disabled(obj) && (!SpecActive(obj) || !obj.Status.Active)
}
