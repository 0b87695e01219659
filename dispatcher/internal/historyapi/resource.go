package historyapi

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// resource is what the library asks of every storage. T is a pointer to the kind's struct.
type resource[T runtime.Object] struct {
	singular string
}

func (resource[T]) New() runtime.Object {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}
func (resource[T]) Destroy()                  {}
func (resource[T]) NamespaceScoped() bool     { return true }
func (r resource[T]) GetSingularName() string { return r.singular }

var statuses = map[webhook.Kind]metav1.Status{
	webhook.Malformed:   {Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest},
	webhook.Invalid:     {Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid},
	webhook.TooLarge:    {Code: http.StatusRequestEntityTooLarge, Reason: metav1.StatusReasonRequestEntityTooLarge},
	webhook.Forbidden:   {Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden},
	webhook.NotFound:    {Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound},
	webhook.Conflict:    {Code: http.StatusConflict, Reason: metav1.StatusReasonConflict},
	webhook.Gone:        {Code: http.StatusGone, Reason: metav1.StatusReasonExpired},
	webhook.Unavailable: {Code: http.StatusServiceUnavailable, Reason: metav1.StatusReasonServiceUnavailable},
}

// statusError sets no Retry-After: client-go would repeat a publish that may have committed.
func statusError(ctx context.Context, err error) error {
	refusal, known := errors.AsType[*webhook.Error](err)
	if (!known || refusal.Cause != nil) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "A request to the history API failed")
	}
	if !known {
		return apierrors.NewInternalError(errors.New("the dispatcher's log has the cause"))
	}
	status := statuses[refusal.Kind]
	status.Status, status.Message = metav1.StatusFailure, refusal.Message
	return &apierrors.StatusError{ErrStatus: status}
}

func isDryRun(options *metav1.CreateOptions) bool { return options != nil && len(options.DryRun) > 0 }

var errNoDryRun = webhook.Errorf(webhook.Malformed, "this request has no dry run")

func attemptOf(a *webhook.Attempt) historyv1.Attempt {
	return historyv1.Attempt{
		Number: int32(a.Number), StartedAt: metav1.NewMicroTime(a.StartedAt), DurationMs: a.Duration.Milliseconds(),
		ResponseStatus: int32(a.ResponseStatus), ResponseBody: a.ResponseBody, Error: a.Error, URL: a.URL,
	}
}
