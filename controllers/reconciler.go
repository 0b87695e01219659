package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	workers = 16
	// maxBackoff is short because a Secret that blocks an endpoint may be one that no watch sees.
	maxBackoff = 30 * time.Second
)

// reconciler keeps the generated Secret, the lifecycle and the status of each WebhookEndpoint.
type reconciler struct {
	// client reads from the cache, which holds only labelled Secrets; live reads from the API server.
	client   client.Client
	live     client.Reader
	clock    clock.PassiveClock
	overlaps overlaps
	settings *settingsWatches
	// subscriptions compares spec.events with the event types.
	subscriptions *subscriptions
	overwritten   overwrittenVersions
}

func (r *reconciler) register(mgr manager.Manager, objects *objectCache) error {
	const name = "webhookendpoint"
	kind := entregav1.GroupVersion.WithKind(endpointKind)
	if _, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return err
	}
	log := mgr.GetLogger().WithValues("controller", name, "controllerGroup", kind.Group, "controllerKind", kind.Kind)
	return builder.ControllerManagedBy(mgr).
		Named(name).
		WithLogConstructor(func(req *reconcile.Request) logr.Logger {
			if req == nil {
				return log
			}
			return log.WithValues(endpointKind, klog.KRef(req.Namespace, req.Name), "namespace", req.Namespace, "name", req.Name)
		}).
		WatchesRawSource(source.Func(objects.feed)).
		WatchesRawSource(source.Func(r.subscriptions.start)).
		WatchesRawSource(source.Func(r.settings.await)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, maxBackoff),
		}).
		Complete(r)
}

// Reconcile brings one endpoint's Secret, lifecycle and status up to date.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	obj := &entregav1.WebhookEndpoint{}
	if err := r.client.Get(ctx, req.NamespacedName, obj); err != nil || obj.DeletionTimestamp != nil {
		r.subscriptions.forget(req.NamespacedName)
		r.overwritten.forget(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if r.overwritten.has(obj) {
		// The watch is about to show the operator's own write, which starts another pass.
		return reconcile.Result{}, nil
	}
	r.overwritten.forget(req.NamespacedName)

	recheck, err := r.sync(ctx, obj)
	switch {
	case isStale(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// isStale reports whether a write lost to a change that the cache is about to show.
func isStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// sync returns how soon the endpoint needs another pass if nothing changes, or zero for never.
func (r *reconciler) sync(ctx context.Context, obj *entregav1.WebhookEndpoint) (time.Duration, error) {
	// Trouble with the Secret goes into the Ready condition, and must not hold up a disable.
	generated, secretErr := r.syncGeneratedSecret(ctx, obj)
	if isStale(secretErr) {
		return 0, secretErr
	}
	status, err := r.advanceLifecycle(ctx, obj)
	if err != nil {
		return 0, err
	}
	// An admission policy may refuse the annotations, which must not hold up the status.
	noteErr := r.noteGeneratedSecret(ctx, obj, generated)
	if isStale(noteErr) {
		return 0, noteErr
	}
	problem, warnings, err := r.inspect(ctx, obj, generated)
	if err != nil {
		return 0, err
	}
	status.Warnings = slices.Concat(warnings, r.subscriptions.warnings(obj))
	status.PublicKey, err = r.publicKey(ctx, obj, generated)
	if err != nil {
		return 0, err
	}
	switch {
	case generated != nil || obj.Spec.SigningSecretName != "":
	case secretErr == nil:
		// The Secret is lost. Once the status names it, a rotation request counts as new.
		status.SigningSecretName = endpoint.GeneratedSecretName(obj)
	default:
		problem = &endpoint.Problem{Reason: reasonSecretNotGenerated, Message: "Cannot generate the signing Secret: " + secretErr.Error()}
	}
	r.completeStatus(status, obj, generated, problem)

	before := obj.Status.DeepCopy()
	if err := r.writeStatus(ctx, obj, status); err != nil {
		return 0, err
	}
	return r.overlaps.untilNextCheck(generated), errors.Join(secretErr, noteErr, r.emitTransitions(ctx, obj, before))
}

// writeStatus skips a write that would change nothing. It leaves the stored object in obj.
func (r *reconciler) writeStatus(ctx context.Context, obj *entregav1.WebhookEndpoint, status *entregav1.WebhookEndpointStatus) error {
	if equality.Semantic.DeepEqual(&obj.Status, status) {
		return nil
	}
	base := obj.DeepCopy()
	status.DeepCopyInto(&obj.Status)
	if err := r.client.Status().Patch(ctx, obj, lockedMergeFrom(base)); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	r.overwritten.note(base, obj)
	return nil
}

// writeEndpoint stores how obj's spec and metadata differ from base's. It leaves the stored object in obj.
func (r *reconciler) writeEndpoint(ctx context.Context, obj, base *entregav1.WebhookEndpoint) error {
	if err := r.client.Patch(ctx, obj, lockedMergeFrom(base)); err != nil {
		return err
	}
	r.overwritten.note(base, obj)
	return nil
}

// lockedMergeFrom makes a patch fail if anyone, such as the dispatcher, has written since base was read.
func lockedMergeFrom(base client.Object) client.Patch {
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}
