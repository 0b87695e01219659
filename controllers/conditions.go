package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/memo"
	"github.com/entrega-dev/entrega/internal/transform"
)

// Reasons of the conditions, besides those of an endpoint.Problem.
const (
	reasonReady              = "Ready"
	reasonPaused             = "Paused"
	reasonSlowed             = "Slowed"
	reasonExpressionError    = "ExpressionError"
	reasonInactive           = "Inactive"
	reasonSecretNotGenerated = "SecretNotGenerated"
	reasonFailing            = "ConsecutiveFailures"
	reasonBelowThreshold     = "BelowThreshold"
)

// inspect applies the checks that the dispatcher applies before it sends, and looks for likely mistakes. The
// generated Secret is passed in because the cache may not have it yet.
func (r *reconciler) inspect(
	ctx context.Context, obj *entregav1.WebhookEndpoint, generated *corev1.Secret,
) (problem *endpoint.Problem, warnings []string, readErr error) {
	lookup := func(name string) (*corev1.Secret, bool) {
		if generated != nil && name == generated.Name {
			return generated, true
		}
		secret := &corev1.Secret{}
		err := r.client.Get(ctx, client.ObjectKey{Namespace: obj.Namespace, Name: name}, secret)
		readErr = errors.Join(readErr, client.IgnoreNotFound(err))
		return secret, err == nil
	}
	settings := r.settings.index.Of(obj.Namespace)
	defaults := settings.Defaults
	warnings = endpoint.Warnings(obj, lookup)
	warnings = append(warnings, defaults.SigningWarnings(obj, lookup)...)
	if generated != nil && endpoint.HoldsReplacement(generated) {
		warnings = append(warnings, replacedWarning(generated.Name))
	}
	_, problem = endpoint.Resolve(obj, lookup, defaults)
	if problem == nil {
		problem = checkExpressions(&obj.Spec, defaults.TransformOf(&obj.Spec))
	}
	if problem == nil && settings.VerifyURLs && endpoint.IsUnverified(obj) {
		problem = &endpoint.Problem{Reason: endpoint.ReasonUnverified, Message: endpoint.UnverifiedCause + " " + diagnosis.Verify + "."}
	}
	return problem, warnings, readErr
}

// compileVerdicts lets endpoints with the same expression, and the many passes over one endpoint, share one compilation.
var compileVerdicts = memo.NewVerdicts(16384)

// checkExpressions takes the transform that is in effect, which may be the namespace's.
func checkExpressions(spec *entregav1.WebhookEndpointSpec, reshape *entregav1.Transform) *endpoint.Problem {
	if spec.Filter != "" {
		err := compileVerdicts.Check(func() error {
			_, err := expr.Compile(spec.Filter)
			return err
		}, []byte("filter"), []byte(spec.Filter))
		if err != nil {
			return &endpoint.Problem{Reason: endpoint.ReasonInvalidFilter, Message: fmt.Sprintf("Correct spec.filter: %v.", err)}
		}
	}
	if batched := spec.Batch != nil; reshape != nil {
		err := compileVerdicts.Check(func() error {
			_, err := transform.Compile(reshape, batched)
			return err
		}, []byte("transform"), fmt.Appendf(nil, "%t %q", batched, *reshape))
		if err != nil {
			return endpoint.TransformProblem(spec, err)
		}
	}
	return nil
}

// completeStatus fills in the part of status that follows from the spec, the Secrets and the rest of status.
func (r *reconciler) completeStatus(
	status *entregav1.WebhookEndpointStatus, obj *entregav1.WebhookEndpoint, generated *corev1.Secret, problem *endpoint.Problem,
) {
	status.ID = endpoint.IDOf(obj)
	status.ObservedGeneration = obj.Generation
	if target, err := url.Parse(obj.Spec.URL); err == nil {
		status.Host = target.Host
	}
	// A generated name is shown only once its Secret has existed, so its absence later means that it was lost.
	if obj.Spec.SigningSecretName != "" {
		status.SigningSecretName = obj.Spec.SigningSecretName
	} else if generated != nil {
		status.SigningSecretName = generated.Name
		status.LastRotation = cmp.Or(generated.Annotations[endpoint.RotatedForAnnotation], status.LastRotation)
	}
	for _, condition := range []metav1.Condition{
		readyCondition(status, obj, problem),
		degradedCondition(status, r.settings.index.Of(obj.Namespace).Defaults.Policy(&obj.Spec)),
	} {
		condition.ObservedGeneration = obj.Generation
		condition.LastTransitionTime = metav1.NewTime(r.clock.Now())
		meta.SetStatusCondition(&status.Conditions, condition)
	}
}

func readyCondition(status *entregav1.WebhookEndpointStatus, obj *entregav1.WebhookEndpoint, problem *endpoint.Problem) metav1.Condition {
	c := metav1.Condition{Type: entregav1.ConditionReady, Status: metav1.ConditionFalse}
	switch {
	case !status.Active:
		c.Reason, c.Message = reasonInactive, disabledMessage(status)
		if problem != nil {
			c.Message += " " + problem.Message
		}
	case problem != nil:
		c.Reason, c.Message = problem.Reason, problem.Message+" Deliveries wait until then."
	case obj.Spec.Paused:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, reasonPaused, "Deliveries wait until spec.paused is lifted."
	case status.SlowedSince != nil:
		c.Status, c.Reason = metav1.ConditionTrue, reasonSlowed
		c.Message = "Attempts keep failing, so one is made at a time and the other deliveries wait. See status.lastFailure and status.nextAttemptAt."
	case status.ExpressionFailure != nil:
		c.Status, c.Reason = metav1.ConditionTrue, reasonExpressionError
		c.Message = fmt.Sprintf("The latest deliveries failed in spec.%s, and were not sent. See status.expressionFailure.", status.ExpressionFailure.Expression)
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, reasonReady, "Events are delivered."
	}
	if request := obj.Annotations[endpoint.RotateAnnotation]; obj.Spec.SigningSecretName != "" && request != "" && request != status.LastRotation {
		c.Message += fmt.Sprintf(" The annotation %s has no effect on your own Secret: move its %q entry to %q and write a new one.",
			endpoint.RotateAnnotation, endpoint.SecretKey, endpoint.PreviousKey)
	}
	return c
}

func disabledMessage(status *entregav1.WebhookEndpointStatus) string {
	cause := "by hand"
	switch status.DisabledReason {
	case entregav1.DisabledTooManyFailures:
		cause = fmt.Sprintf("after %d failed attempts in a row", status.FailureCount)
	case entregav1.DisabledGone:
		cause = "because the receiver answered 410 Gone"
	}
	return fmt.Sprintf("Disabled %s. Set spec.active to true to reactivate the endpoint.", cause)
}

// degradedCondition leaves the count out of its message, so that a failure costs no second write.
func degradedCondition(status *entregav1.WebhookEndpointStatus, policy endpoint.Policy) metav1.Condition {
	c := metav1.Condition{Type: entregav1.ConditionDegraded, Status: metav1.ConditionFalse, Reason: reasonBelowThreshold}
	switch {
	case policy.AfterFailures == 0:
		c.Message = "There is no threshold, because autoDisable.afterFailures is 0."
	case int(status.FailureCount) < policy.WarnAfter:
		c.Message = fmt.Sprintf("Fewer than %d attempts in a row have failed.", policy.WarnAfter)
	default:
		c.Status, c.Reason = metav1.ConditionTrue, reasonFailing
		c.Message = fmt.Sprintf("At least %d attempts in a row have failed, and the auto-disable threshold is %d. See status.lastFailure.",
			policy.WarnAfter, policy.AfterFailures)
	}
	return c
}
