package registry

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// reportGap is the least time between two reports on one endpoint.
	reportGap = time.Second
	// reportsPerSecond caps the reports of counters, and apart from them those of disables.
	reportsPerSecond = 25
)

// reporter writes the store's counter and disables into the endpoints' statuses.
type reporter struct {
	*Registry

	// Disables have their own queue, so that they never wait behind counters.
	counters, disables idQueue
}

func newReporter(r *Registry) *reporter {
	return &reporter{Registry: r, counters: newIDQueue(&fairOrder{registry: r}), disables: newIDQueue(&fairOrder{registry: r})}
}

func (r *reporter) run(ctx context.Context) {
	var queues sync.WaitGroup
	for _, queue := range []idQueue{r.counters, r.disables} {
		limiter := rate.NewLimiter(reportsPerSecond, 2*reportsPerSecond)
		queues.Go(func() {
			queue.work(ctx, 4, "Cannot report an endpoint's status; trying again", func(ctx context.Context, id string) error {
				return r.report(ctx, id, limiter)
			})
		})
	}
	queues.Wait()
}

// consider queues a report if the status differs from state. It never blocks.
func (r *reporter) consider(state *webhook.EndpointState) {
	if e := r.ByID(state.ID); e != nil {
		if status, differs := reported(e, state); differs {
			r.enqueue(e, status)
		}
	}
}

func (r *reporter) enqueue(e *Entry, status *entregav1.WebhookEndpointStatus) {
	queue := r.counters
	if status.DisabledAt != nil && e.Object.Status.DisabledAt == nil {
		queue = r.disables
	}
	queue.AddAfter(e.ID, reportGap-time.Since(e.reportedAt))
}

// report reads the store just before it writes, so a report that has waited is not out of date.
func (r *reporter) report(ctx context.Context, id string, limiter *rate.Limiter) error {
	e := r.ByID(id)
	state, found, err := r.opts.Store.EndpointState(ctx, id)
	if e == nil || !found {
		return err
	}
	status, differs := reported(e, &state)
	if !differs {
		return nil
	}
	if time.Since(e.reportedAt) < reportGap {
		r.enqueue(e, status)
		return nil
	}
	if err := limiter.Wait(ctx); err != nil {
		return err
	}
	obj := e.Object.DeepCopy()
	obj.Status = *status
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = r.client.Status().Patch(ctx, obj, client.MergeFromWithOptions(e.Object, client.MergeFromWithOptimisticLock{}))
	// The watch is about to show what this write made or lost to, which queues the endpoint again.
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// reported returns the status that shows the store's state, and whether that differs from the present one.
func reported(e *Entry, state *webhook.EndpointState) (*entregav1.WebhookEndpointStatus, bool) {
	if !state.SameActivation(&e.EndpointLifecycle) || state.Deleted || endpoint.ReactivationRequested(e.Object) {
		return nil, false
	}
	status := e.Object.Status
	status.FailureCount = int32(min(state.FailureCount, math.MaxInt32))
	status.FailingSince = nil
	if !state.FailingSince.IsZero() {
		status.FailingSince = new(metav1.NewTime(state.FailingSince.Truncate(time.Second)))
	}
	if last := state.LastFailure; !last.At.IsZero() {
		status.LastFailure = &entregav1.Failure{
			At: metav1.NewTime(last.At.Truncate(time.Second)), ResponseStatus: int32(last.ResponseStatus), Error: last.Error,
		}
	}
	if !state.DisabledAt.IsZero() && !endpoint.Disabled(e.Object) {
		status.Active, status.DisabledAt = false, new(metav1.NewTime(state.DisabledAt))
		status.DisabledReason = entregav1.DisabledReason(state.DisabledReason)
	}
	return &status, !equality.Semantic.DeepEqual(&status, &e.Object.Status)
}
