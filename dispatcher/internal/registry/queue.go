package registry

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
)

// requestTimeout bounds each call to the API server.
const requestTimeout = 3 * time.Second

// idQueue holds endpoints that need a look. One that is added many times is looked at once.
type idQueue struct {
	workqueue.TypedRateLimitingInterface[string]
}

func newIDQueue() idQueue {
	return idQueue{workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 5*time.Second))}
}

// work calls handle for each endpoint, again after an error, until ctx ends.
func (q idQueue) work(ctx context.Context, workers int, failed string, handle func(context.Context, string) error) {
	context.AfterFunc(ctx, q.ShutDown)
	logThrottle := rate.Sometimes{Interval: 10 * time.Second}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for id, closed := q.Get(); !closed && ctx.Err() == nil; id, closed = q.Get() {
				if err := handle(ctx, id); err == nil {
					q.Forget(id)
				} else if ctx.Err() == nil {
					logThrottle.Do(func() { logr.FromContextOrDiscard(ctx).Error(err, failed, "endpoint", id) })
					q.AddRateLimited(id)
				}
				q.Done(id)
			}
		})
	}
	running.Wait()
}
