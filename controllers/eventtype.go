package controllers

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

// typeReconciler writes the statuses of EventTypes.
type typeReconciler struct {
	client    client.Client
	catalogue *eventtype.Catalogue
	clock     clock.PassiveClock
}

// Reconcile brings one EventType's status up to date.
func (r *typeReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	t := r.catalogue.ByName(req.Namespace, req.Name)
	if t == nil {
		return reconcile.Result{}, nil
	}
	obj := t.Object.DeepCopy()
	obj.Status.Field, obj.Status.Warnings, obj.Status.ObservedGeneration = t.Field, t.Report().Warnings, obj.Generation
	ready := r.readyCondition(t)
	ready.ObservedGeneration, ready.LastTransitionTime = obj.Generation, metav1.NewTime(r.clock.Now())
	meta.SetStatusCondition(&obj.Status.Conditions, ready)
	if equality.Semantic.DeepEqual(&obj.Status, &t.Object.Status) {
		return reconcile.Result{}, nil
	}
	// Patch decodes the reply into its object, so it gets a copy. obj shares its warnings with the cached report.
	return statusWritten(r.client.Status().Patch(ctx, obj.DeepCopy(), lockedMergeFrom(t.Object), client.FieldOwner(component)))
}

func (r *typeReconciler) readyCondition(t *eventtype.Type) metav1.Condition {
	problem, consequence := t.Report().Problem, " "+t.Report().Consequence()
	if entry, _ := r.catalogue.Lookup(t.Object.Namespace, t.Field); entry.Type != nil && entry.Object.Name != t.Object.Name {
		problem, consequence = &endpoint.Problem{Reason: eventtype.ReasonDuplicateField, Message: fmt.Sprintf(
			"The EventType %q already has the field %q, and is the one in effect. Delete one of the two, or change its spec.field.",
			entry.Object.Name, t.Field)}, ""
	}
	if problem == nil {
		return metav1.Condition{Type: entregav1.ConditionReady, Status: metav1.ConditionTrue, Reason: reasonReady, Message: "The type is in effect."}
	}
	if t.Object.Spec.Internal {
		consequence += " Its events stay internal."
	}
	return metav1.Condition{Type: entregav1.ConditionReady, Status: metav1.ConditionFalse, Reason: problem.Reason, Message: problem.Message + consequence}
}
