package identity

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/entrega-dev/entrega/dispatcher/internal/kube/internal/workers"
)

// namespacesAtOnce is how many namespaces one kind of pass serves at once.
const namespacesAtOnce = 8

// passes runs one kind of work in the background, for one namespace at a time, and again after an error.
type passes struct {
	queue workqueue.TypedRateLimitingInterface[string]

	mu sync.Mutex
	// next has the pass that each namespace has asked for and that has not begun.
	next map[string]*pass
}

// pass is one run. Its err may be read once done is closed.
type pass struct {
	done chan struct{}
	err  error
}

func newPasses() *passes {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 5*time.Second)
	return &passes{queue: workqueue.NewTypedRateLimitingQueue(backoff), next: map[string]*pass{}}
}

// request returns a pass that begins after this call. It never blocks.
func (p *passes) request(namespace string) *pass {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next[namespace] == nil {
		p.next[namespace] = &pass{done: make(chan struct{})}
	}
	p.queue.Add(namespace)
	return p.next[namespace]
}

func (p *passes) begin(namespace string) *pass {
	p.mu.Lock()
	defer p.mu.Unlock()
	awaited := p.next[namespace]
	delete(p.next, namespace)
	return awaited
}

// run returns once ctx has ended. work reports with again whether its error calls for another pass.
func (p *passes) run(ctx context.Context, work func(ctx context.Context, namespace string) (again bool, err error)) {
	workers.Run(ctx, p.queue, namespacesAtOnce, func(namespace string) bool {
		awaited := p.begin(namespace)
		again, err := work(ctx, namespace)
		if awaited != nil {
			awaited.err = err
			close(awaited.done)
		}
		return again
	})
}
