package historyapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// order is one request to an operation.
type order struct {
	*service.Request

	dryRun bool
}

// operation is a kind that is only ever created: run fills in its status, and nothing is stored.
type operation[T runtime.Object] struct {
	resource[T]

	run func(context.Context, order, T) error
}

func newOperation[T runtime.Object](singular string, run func(context.Context, order, T) error) *operation[T] {
	return &operation[T]{resource[T]{singular}, run}
}

func (o *operation[T]) Create(ctx context.Context, object runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return serve(ctx, func(r *service.Request) (runtime.Object, error) {
		object.(metav1.Object).SetManagedFields(nil)
		return object, o.run(ctx, order{r, isDryRun(options)}, object.(T))
	})
}

func test(ctx context.Context, o order, t *historyv1.EndpointTest) error {
	if o.dryRun {
		return errNoDryRun
	}
	attempt, err := o.Test(ctx, service.ByName(t.Spec.Endpoint), t.Spec.Field)
	t.Status = historyv1.EndpointTestStatus{Succeeded: attempt.Succeeded(), Attempt: attemptOf(&attempt)}
	return err
}

func recoverEvents(ctx context.Context, o order, r *historyv1.EndpointRecovery) error {
	if r.Spec.Since.IsZero() {
		return webhook.Errorf(webhook.Invalid, "since: is required; give the time at which the outage began")
	}
	recovery := service.Recovery{Period: service.Period{Since: r.Spec.Since.Time}, IncludeMissed: r.Spec.IncludeMissed, DryRun: r.Spec.DryRun || o.dryRun}
	if r.Spec.Until != nil {
		recovery.Until = r.Spec.Until.Time
	}
	created, hasMore, err := o.Recover(ctx, service.ByName(r.Spec.Endpoint), recovery)
	r.Status = historyv1.EndpointRecoveryStatus{Created: int32(created), HasMore: hasMore}
	return err
}

func reportEndpoint(ctx context.Context, o order, r *historyv1.EndpointReport) (err error) {
	r.Status, err = o.Report(ctx, service.ByName(r.Spec.Endpoint))
	return err
}

func reportAttempts(ctx context.Context, o order, r *historyv1.AttemptReport) error {
	var attempts []historyv1.ReportedAttempt
	query := service.AttemptQuery{EndpointName: r.Spec.Endpoint, Limit: maxPage, Cursor: r.Spec.Cursor}
	end, err := o.Attempts(ctx, query, keeping(ctx, o.Request, service.DeliveryBytes, func(d *webhook.Delivery) {
		attempts = append(attempts, historyv1.ReportedAttempt{
			Delivery: d.ID, Endpoint: d.EndpointName, Field: d.Field, Succeeded: d.Last.Succeeded(), Attempt: attemptOf(&d.Last),
		})
	}))
	r.Status = historyv1.AttemptReportStatus{Cursor: end.NextCursor, HasMore: end.HasMore, Attempts: attempts}
	return err
}
