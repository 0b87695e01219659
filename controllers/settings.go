package controllers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

const reasonAwaitingDispatcher = "AwaitingDispatcher"

// settingsWatches keep an index of the namespaces' settings. Like event types they are not in the manager's cache,
// which would keep the whole operator from starting without their CRD.
type settingsWatches struct {
	index   *webhooksettings.Index
	objects *objectCache
	// answered is closed once each watch has had a list, or a refusal.
	answered chan struct{}
}

// addSettings adds the reconciler of WebhookSettings, and returns what endpoints need of them.
func addSettings(mgr manager.Manager, objects *objectCache, defaults endpoint.Defaults, clk clock.PassiveClock) (*settingsWatches, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	webhooksettings.AddTo(mapper)
	api, err := client.NewWithWatch(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mapper, Log: mgr.GetLogger(), FieldOwner: component,
	})
	if err != nil {
		return nil, err
	}
	w := &settingsWatches{
		index: &webhooksettings.Index{Installation: webhooksettings.Settings{Defaults: defaults}}, objects: objects, answered: make(chan struct{}),
	}
	connected := make(chan requestQueue, 1)
	err = mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		select {
		case queue := <-connected:
			w.run(ctx, api, queue)
		case <-ctx.Done():
		}
		return nil
	}))
	if err != nil {
		return nil, err
	}
	return w, builder.ControllerManagedBy(mgr).
		Named("webhooksettings").
		WatchesRawSource(source.Func(func(_ context.Context, queue requestQueue) error {
			connected <- queue
			return nil
		})).
		WithOptions(controller.Options{
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, maxBackoff),
		}).
		Complete(&settingsReconciler{client: api, index: w.index, clock: clk})
}

// run returns when ctx ends.
func (w *settingsWatches) run(ctx context.Context, api client.WithWatch, queue requestQueue) {
	var loops, unanswered sync.WaitGroup
	for namespace, of := range w.objects.watched {
		unanswered.Add(1)
		answer := sync.OnceFunc(unanswered.Done)
		watch := &webhooksettings.Watch{
			Client: api, Index: w.index, Namespace: namespace, Logger: w.objects.log, Listed: answer, Refused: answer,
			OnUpdate: func(namespace string, changed bool) {
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: webhooksettings.Name}})
				if changed {
					w.objects.enqueue(slices.DeleteFunc(of.endpoints.keys(), func(key client.ObjectKey) bool { return key.Namespace != namespace })...)
				}
			},
		}
		loops.Go(func() {
			defer answer()
			watch.Run(ctx)
		})
	}
	unanswered.Wait()
	close(w.answered)
	loops.Wait()
}

// await is a source of the endpoints' controller. It holds that back, or a restart would judge each endpoint by the
// installation's defaults first.
func (w *settingsWatches) await(ctx context.Context, _ requestQueue) error {
	select {
	case <-w.answered:
	case <-ctx.Done():
	}
	return nil
}

// settingsReconciler writes the statuses of WebhookSettings.
type settingsReconciler struct {
	client client.Client
	index  *webhooksettings.Index
	clock  clock.PassiveClock
}

// Reconcile brings one namespace's status up to date.
func (r *settingsReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	v := r.index.Verdict(req.Namespace)
	if v == nil {
		return reconcile.Result{}, nil
	}
	obj, ready := v.Object.DeepCopy(), settingsCondition(v)
	if ready.Status == metav1.ConditionTrue {
		obj.Status.Applied, obj.Status.AppliedGeneration = obj.Spec.DeepCopy(), obj.Generation
	}
	obj.Status.ObservedGeneration = obj.Generation
	ready.ObservedGeneration, ready.LastTransitionTime = obj.Generation, metav1.NewTime(r.clock.Now())
	meta.SetStatusCondition(&obj.Status.Conditions, ready)
	if equality.Semantic.DeepEqual(&obj.Status, &v.Object.Status) {
		return reconcile.Result{}, nil
	}
	return statusWritten(r.client.Status().Patch(ctx, obj, lockedMergeFrom(v.Object)))
}

// statusWritten is the result of a pass whose last step was a write of the status.
func statusWritten(err error) (reconcile.Result, error) {
	switch {
	case isStale(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("writing the status: %w", err)
	}
	return reconcile.Result{}, nil
}

func settingsCondition(v *webhooksettings.Verdict) metav1.Condition {
	c, status := metav1.Condition{Type: entregav1.ConditionReady, Status: metav1.ConditionFalse}, &v.Object.Status
	switch {
	case v.Problem != nil && status.Applied == nil:
		c.Reason, c.Message = v.Problem.Reason, v.Problem.Message+" Until then the installation's settings hold."
	case v.Problem != nil:
		c.Reason, c.Message = v.Problem.Reason, v.Problem.Message+" Until then the settings in status.applied hold."
	case v.Object.Spec.Retention != nil && status.MaxRetention == nil:
		c.Status, c.Reason = metav1.ConditionUnknown, reasonAwaitingDispatcher
		c.Message = "No dispatcher has yet reported the installation's retention, which spec.retention may not exceed."
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, reasonReady, "The settings are in effect."
	}
	return c
}
