// Package workers drains a queue of keys in the background.
package workers

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// Run calls handle for each key of a queue, on count goroutines, and returns once ctx has ended. A key for which
// handle reports true is queued again after the queue's backoff.
func Run(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string], count int, handle func(key string) (again bool)) {
	context.AfterFunc(ctx, queue.ShutDown)
	var running sync.WaitGroup
	for range count {
		running.Go(func() {
			for key, closed := queue.Get(); !closed && ctx.Err() == nil; key, closed = queue.Get() {
				if handle(key) {
					queue.AddRateLimited(key)
				} else {
					queue.Forget(key)
				}
				queue.Done(key)
			}
		})
	}
	running.Wait()
}
