package controllers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/entrega-dev/entrega/internal/eventtype"
)

const typeWorkers = 4

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// addEventTypes adds the reconciler of EventTypes, and returns what endpoints need of them. They have a watch of their
// own, because the manager's cache would keep the whole operator from starting without their CRD or the right to list them.
func addEventTypes(mgr manager.Manager, options Options, clk clock.PassiveClock) (*subscriptions, error) {
	c, err := eventtype.NewClient(mgr.GetConfig(), options.Logger)
	if err != nil {
		return nil, err
	}
	catalogue := &eventtype.Catalogue{}
	subs := newSubscriptions(catalogue)
	namespaces := sets.New(options.Namespaces...)
	if len(namespaces) == 0 {
		namespaces.Insert(metav1.NamespaceAll)
	}
	// The watches begin once the controller has given them its queue.
	connected := make(chan struct{})
	connect := func(ctx context.Context, queue requestQueue) error {
		catalogue.OnChange = func(change eventtype.Change) {
			subs.typesChanged(change)
			for _, name := range change.Objects {
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: change.Namespace, Name: name}})
			}
		}
		close(connected)
		// Reconciling waits for the whole list, since only that shows whether a type is a duplicate.
		subs.awaitList(ctx)
		return nil
	}
	var unanswered atomic.Int32
	unanswered.Store(int32(len(namespaces)))
	for namespace := range namespaces {
		watch := &eventtype.Watch{Client: c, Catalogue: catalogue, Namespace: namespace, Logger: options.Logger, Answered: sync.OnceFunc(func() {
			if unanswered.Add(-1) == 0 {
				close(subs.listed)
			}
		})}
		if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			select {
			case <-connected:
				watch.Run(ctx)
			case <-ctx.Done():
			}
			return nil
		})); err != nil {
			return nil, err
		}
	}
	return subs, builder.ControllerManagedBy(mgr).
		Named("eventtype").
		WatchesRawSource(source.Func(connect)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: typeWorkers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, maxBackoff),
		}).
		Complete(&typeReconciler{client: c, catalogue: catalogue, clock: clk})
}
