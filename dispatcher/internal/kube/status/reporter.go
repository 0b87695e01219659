// Package status keeps the store and the resources' statuses in step. The Syncer brings each endpoint's lifecycle
// into the store, and the Reporter writes the store's counters and disables back.
package status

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
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// reportGap is the least time between two reports on one endpoint.
	reportGap = time.Second
	// reportsPerSecond caps the reports of counters, and apart from them those of disables.
	reportsPerSecond = 25
	// A blip is a run of failures that ends before status shows it, and so changes only lastFailure. Most receivers
	// have some all the time. A run is reported only once it has lasted longestBlip, and blips have a low cap of their own.
	longestBlip    = time.Second
	blipsPerSecond = 2
)

// Endpoints finds cached endpoints.
type Endpoints interface {
	ByID(id string) *watch.Endpoint
}

// Reporter writes the store's counter and disables into the endpoints' statuses.
type Reporter struct {
	endpoints Endpoints
	store     *store.Store
	client    client.Client
	// Disables have their own queue, so that they never wait behind counters.
	counters, disables, blips idQueue
}

// NewReporter writes nothing until Run.
func NewReporter(endpoints Endpoints, st *store.Store, c client.Client) *Reporter {
	return &Reporter{
		endpoints: endpoints, store: st, client: c,
		counters: newIDQueue(&fairOrder{endpoints: endpoints}), disables: newIDQueue(&fairOrder{endpoints: endpoints}),
		blips: newIDQueue(&fairOrder{endpoints: endpoints}),
	}
}

// Run writes reports until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	var queues sync.WaitGroup
	for _, q := range []struct {
		idQueue
		perSecond, workers int
	}{{r.counters, reportsPerSecond, 4}, {r.disables, reportsPerSecond, 4}, {r.blips, blipsPerSecond, 1}} {
		limiter := rate.NewLimiter(rate.Limit(q.perSecond), 2*q.perSecond)
		queues.Go(func() {
			q.work(ctx, q.workers, "Cannot report an endpoint's status; trying again", func(ctx context.Context, id string) error {
				return r.report(ctx, id, q.idQueue, limiter)
			})
		})
	}
	queues.Wait()
}

// Consider queues a report if the status differs from state. It never blocks.
func (r *Reporter) Consider(state *webhook.EndpointState) {
	if e := r.endpoints.ByID(state.ID); e != nil {
		if status, differs := reported(e, state); differs {
			queue, wait := r.schedule(e, status, state.FailingSince, time.Now())
			queue.AddAfter(e.ID, wait)
		}
	}
}

// schedule returns the queue for a new status, and how long that must wait first.
func (r *Reporter) schedule(e *watch.Endpoint, status *entregav1.WebhookEndpointStatus, failingSince, now time.Time) (idQueue, time.Duration) {
	shown, wait := e.Object().Status, e.ReportedAt().Add(reportGap).Sub(now)
	shown.LastFailure = status.LastFailure
	switch lasted := now.Sub(failingSince); {
	case status.DisabledAt != nil && shown.DisabledAt == nil:
		return r.disables, wait
	case shown.FailureCount > 0:
		return r.counters, wait
	case status.FailureCount > 0 && lasted >= 0 && lasted < longestBlip:
		return r.counters, max(wait, longestBlip-lasted)
	case status.FailureCount == 0 && equality.Semantic.DeepEqual(status, &shown):
		return r.blips, wait
	default:
		return r.counters, wait
	}
}

// report reads the store just before it writes, so a report that has waited is not out of date.
func (r *Reporter) report(ctx context.Context, id string, from idQueue, limiter *rate.Limiter) error {
	e := r.endpoints.ByID(id)
	state, found, err := r.store.Endpoints.EndpointState(ctx, id)
	if e == nil || !found {
		return err
	}
	status, differs := reported(e, &state)
	if !differs {
		return nil
	}
	if queue, wait := r.schedule(e, status, state.FailingSince, time.Now()); queue != from || wait > 0 {
		queue.AddAfter(id, wait)
		return nil
	}
	if err := limiter.Wait(ctx); err != nil {
		return err
	}
	before := e.Object()
	obj := before.DeepCopy()
	obj.Status = *status
	ctx, cancel := context.WithTimeout(ctx, watch.RequestTimeout)
	defer cancel()
	// After a conflict the watch is about to show the other write, which queues the endpoint again.
	_, err = Patch(ctx, r.client, before, obj)
	return err
}

// Patch writes the status of after, under an optimistic lock on before. It writes nothing, and returns no error, if the
// resource has since changed or gone.
func Patch(ctx context.Context, c client.Client, before, after client.Object) (written bool, err error) {
	err = c.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return false, nil
	}
	return err == nil, client.IgnoreNotFound(err)
}

// reported returns the status that shows the store's state, and whether that differs from the present one.
func reported(e *watch.Endpoint, state *webhook.EndpointState) (*entregav1.WebhookEndpointStatus, bool) {
	obj := e.Object()
	if !state.SameActivation(&e.EndpointLifecycle) || state.Deleted || endpoint.ReactivationRequested(obj) {
		return nil, false
	}
	status := obj.Status
	status.FailureCount = int32(min(state.FailureCount, math.MaxInt32))
	status.FailingSince, status.ExpressionFailure = toTheSecond(state.FailingSince), nil
	slowedSince, nextAttemptAt := state.Slowing(&e.Endpoint)
	status.SlowedSince, status.NextAttemptAt = toTheSecond(slowedSince), toTheSecond(nextAttemptAt)
	if failure := state.ExpressionFailure.Under(e.Digests); !failure.Since.IsZero() {
		status.ExpressionFailure = &entregav1.ExpressionFailure{
			Expression: webhook.Cause(failure.Error, 0), Since: *toTheSecond(failure.Since), Error: failure.Error,
		}
	}
	if last := state.LastFailure; !last.At.IsZero() {
		status.LastFailure = &entregav1.Failure{
			At: *toTheSecond(last.At), ResponseStatus: int32(last.ResponseStatus), Error: last.Error,
		}
	}
	if !state.DisabledAt.IsZero() && !endpoint.Disabled(obj) {
		status.Active, status.DisabledAt = false, new(metav1.NewTime(state.DisabledAt))
		status.DisabledReason = entregav1.DisabledReason(state.DisabledReason)
	}
	return &status, !equality.Semantic.DeepEqual(&status, &obj.Status)
}

// toTheSecond returns a time as the API server keeps it, or nil for the zero time.
func toTheSecond(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
