package historyapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// order is one request to an operation.
type order struct {
	*service.Service

	namespace string
	dryRun    bool
}

// operation is a kind that is only ever created: run fills in its status, and nothing is stored.
type operation[T runtime.Object] struct {
	resource[T]

	run func(context.Context, order, T) error
}

func newOperation[T runtime.Object](gate *service.Gate, singular string, run func(context.Context, order, T) error) *operation[T] {
	return &operation[T]{resource[T]{gate, singular}, run}
}

func (o *operation[T]) Create(ctx context.Context, object runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return o.serve(ctx, func(s *service.Service, scope webhook.Scope) (runtime.Object, error) {
		if err := checkServed(s, scope); err != nil {
			return nil, err
		}
		object.(metav1.Object).SetManagedFields(nil)
		return object, o.run(ctx, order{s, scope.Namespace, isDryRun(options)}, object.(T))
	})
}

func test(ctx context.Context, o order, t *historyv1.EndpointTest) error {
	if o.dryRun {
		return errNoDryRun
	}
	e, err := o.ByName(ctx, o.namespace, t.Spec.Endpoint)
	if err != nil {
		return err
	}
	attempt, err := o.Test(ctx, e)
	t.Status = historyv1.EndpointTestStatus{Succeeded: attempt.Succeeded(), Attempt: attemptOf(&attempt)}
	return err
}

func recoverEvents(ctx context.Context, o order, r *historyv1.EndpointRecovery) error {
	e, err := o.ByName(ctx, o.namespace, r.Spec.Endpoint)
	if err != nil {
		return err
	}
	recovery := service.Recovery{Period: store.Period{Since: r.Spec.Since.Time}, IncludeMissed: r.Spec.IncludeMissed, DryRun: r.Spec.DryRun || o.dryRun}
	if r.Spec.Until != nil {
		recovery.Until = r.Spec.Until.Time
	}
	created, hasMore, err := o.Recover(ctx, e, recovery)
	r.Status = historyv1.EndpointRecoveryStatus{Created: int32(created), HasMore: hasMore}
	return err
}

func reportEndpoint(ctx context.Context, o order, r *historyv1.EndpointReport) error {
	e, err := o.ByName(ctx, o.namespace, r.Spec.Endpoint)
	if err == nil {
		r.Status, err = o.Report(ctx, e)
	}
	return err
}

func reportAttempts(ctx context.Context, o order, r *historyv1.AttemptReport) error {
	page, err := o.Store.Attempts(ctx, store.AttemptQuery{Namespace: o.namespace, EndpointName: r.Spec.Endpoint, Limit: maxPage, Cursor: r.Spec.Cursor})
	r.Status = historyv1.AttemptReportStatus{Cursor: page.NextCursor, HasMore: page.HasMore}
	for i := range page.Items {
		d := &page.Items[i]
		r.Status.Attempts = append(r.Status.Attempts, historyv1.ReportedAttempt{
			Delivery: d.ID, Endpoint: d.EndpointName, Field: d.Field, Succeeded: d.Last.Succeeded(), Attempt: attemptOf(&d.Last),
		})
	}
	return err
}
