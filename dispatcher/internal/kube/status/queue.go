package status

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/internal/workers"
)

// idQueue holds endpoints that need a look. One that is added many times is looked at once.
type idQueue struct {
	workqueue.TypedRateLimitingInterface[string]
}

func newIDQueue(order workqueue.Queue[string]) idQueue {
	return idQueue{workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 5*time.Second),
		workqueue.TypedRateLimitingQueueConfig[string]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{
				Queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[string]{Queue: order}),
			}),
		})}
}

// fairOrder gives namespaces equal turns, and the tenants of each.
type fairOrder struct {
	endpoints Endpoints
	queue     fair.Queue[string]
}

func (*fairOrder) Touch(string) {}
func (f *fairOrder) Len() int   { return f.queue.Len() }

func (f *fairOrder) Push(id string) {
	// An endpoint is queued once at most, so it needs no share of its own.
	var owner fair.Owner
	if e := f.endpoints.ByID(id); e != nil {
		owner.Namespace, owner.Tenant = e.Namespace, e.Tenant
	}
	f.queue.Push(owner, 1, id)
}

func (f *fairOrder) Pop() string {
	id, _ := f.queue.Pop()
	return id
}

// work calls handle for each endpoint, again after an error, until ctx ends.
func (q idQueue) work(ctx context.Context, count int, failed string, handle func(context.Context, string) error) {
	logThrottle := rate.Sometimes{Interval: 10 * time.Second}
	workers.Run(ctx, q, count, func(id string) bool {
		err := handle(ctx, id)
		if err == nil || ctx.Err() != nil {
			return false
		}
		logThrottle.Do(func() { logr.FromContextOrDiscard(ctx).Error(err, failed, "endpoint", id) })
		return true
	})
}
