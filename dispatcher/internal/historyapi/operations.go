package historyapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// operation is a kind that is only ever created: run fills in its status, and nothing is stored.
type operation[T runtime.Object] struct {
	resource[T]

	run func(context.Context, call, bool, T) error
}

func newOperation[T runtime.Object](singular string, run func(context.Context, call, bool, T) error) *operation[T] {
	return &operation[T]{resource[T]{singular}, run}
}

func (o *operation[T]) Create(ctx context.Context, object runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		object.(metav1.Object).SetManagedFields(nil)
		return object, o.run(ctx, c, isDryRun(options), object.(T))
	})
}

func test(ctx context.Context, c call, dryRun bool, t *historyv1.EndpointTest) error {
	if dryRun {
		return errNoDryRun
	}
	attempt, err := c.Endpoints.Test(ctx, c.request, endpoints.ByName(t.Spec.Endpoint), t.Spec.Field)
	t.Status = historyv1.EndpointTestStatus{Succeeded: attempt.Succeeded(), Attempt: attemptOf(&attempt)}
	return err
}

func recoverEvents(ctx context.Context, c call, dryRun bool, r *historyv1.EndpointRecovery) error {
	recovery := history.Recovery{
		Period:        history.Period{Since: r.Spec.Since.Time},
		IncludeMissed: r.Spec.IncludeMissed, IncludeSucceeded: r.Spec.IncludeSucceeded, DryRun: r.Spec.DryRun || dryRun,
	}
	if r.Spec.Until != nil {
		recovery.Until = r.Spec.Until.Time
	}
	done, err := c.History.Recover(ctx, c.request, endpoints.ByName(r.Spec.Endpoint), recovery)
	r.Status = historyv1.EndpointRecoveryStatus{
		ID: done.ID, Since: metav1.NewTime(done.Since), Created: int32(done.Created), Waiting: int64(done.Waiting), HasMore: done.HasMore,
	}
	return err
}

func reportRecovery(ctx context.Context, c call, _ bool, r *historyv1.RecoveryReport) error {
	p, err := c.History.RecoveryProgress(ctx, c.request, endpoints.ByName(r.Spec.Endpoint), r.Spec.ID)
	r.Status = historyv1.RecoveryReportStatus{Created: int64(p.Created()), Pending: int64(p.Pending), Succeeded: int64(p.Succeeded), Failed: int64(p.Failed)}
	return err
}

func retryEndpoint(ctx context.Context, c call, dryRun bool, r *historyv1.EndpointRetry) error {
	if dryRun {
		return errNoDryRun
	}
	retried, err := c.History.RetryEndpoint(ctx, c.request, endpoints.ByName(r.Spec.Endpoint))
	r.Status.Retried = int64(retried)
	return err
}

func reportEndpoint(ctx context.Context, c call, dryRun bool, r *historyv1.EndpointReport) (err error) {
	r.Status, err = c.History.Report(ctx, c.request, endpoints.ByName(r.Spec.Endpoint))
	return err
}

func reportAttempts(ctx context.Context, c call, dryRun bool, r *historyv1.AttemptReport) error {
	var attempts []historyv1.ReportedAttempt
	query := history.AttemptQuery{EndpointName: r.Spec.Endpoint, Limit: maxPage, Cursor: r.Spec.Cursor}
	end, err := c.History.Attempts(ctx, c.request, query, keeping(ctx, c.request, history.DeliveryBytes, func(d *webhook.Delivery) {
		attempts = append(attempts, historyv1.ReportedAttempt{
			Delivery: d.ID, Endpoint: d.EndpointName, Field: d.Field, Succeeded: d.Last.Succeeded(), Attempt: attemptOf(&d.Last),
		})
	}))
	r.Status = historyv1.AttemptReportStatus{Cursor: end.NextCursor, HasMore: end.HasMore, Attempts: attempts}
	return err
}

const consoleTokens = "consoletokens"

func issueConsoleToken(ctx context.Context, c call, dryRun bool, t *historyv1.ConsoleToken) error {
	if dryRun {
		return errNoDryRun
	}
	issued, err := c.Tenancy.CreateConsoleToken(ctx, c.request)
	t.Status = historyv1.ConsoleTokenStatus{
		Token: issued.Text, Scopes: issued.Scopes, ExpiresAt: metav1.NewTime(issued.ExpiresAt), PortalURL: issued.PortalURL,
	}
	return err
}
