package historyapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// maxBodyBytes is kube-apiserver's own limit.
	maxBodyBytes = 3 << 20
	// The library decodes and encodes whole objects, so it holds each byte of a body or a record this many times.
	bodyCopies, replyCopies = 5, 3
	// libraryBytes is what the library's filters and their goroutines take for one request.
	libraryBytes = 48 << 10
)

type requestKey struct{}

// call is an admitted request, with the use cases that may serve it.
type call struct {
	*service.Service

	request *admission.Request
}

// sharedRequest is a service request that two goroutines reach: the library runs a create in one of its
// own, and returns from the handler without it when the caller leaves.
type sharedRequest struct {
	mu      sync.Mutex
	service *service.Service
	// request is nil once it has ended.
	request *admission.Request
	// body is set before the library sees the request.
	body []byte
}

func (s *sharedRequest) use(fn func(call) (runtime.Object, error)) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.request == nil {
		return nil, webhook.Errorf(webhook.Unavailable, "the request ended before it was served")
	}
	return fn(call{s.service, s.request})
}

// end waits for a use case that is running, so that nothing is charged afterwards.
func (s *sharedRequest) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.request.End()
	s.request = nil
}

// withRequest runs after authorization. It begins a service request for each request to a resource,
// and ends it once the reply is written.
func withRequest(next http.Handler, gate *service.Gate, access *Access, serializer runtime.NegotiatedSerializer) http.Handler {
	serve := func(w http.ResponseWriter, req *http.Request, info *request.RequestInfo) error {
		svc, err := gate.Service()
		if err != nil {
			return err
		}
		user, _ := request.UserFrom(req.Context()) // Authentication has set it.
		caller := auth.AuthorizedUser(user.GetName(), info.Namespace)
		if info.Resource == consoleTokens {
			// The token outlives this request, so RBAC's verdict on the request is not enough.
			if caller, err = access.review(req.Context(), info.Namespace); err != nil {
				return err
			}
		}
		r, err := svc.Admission.Begin(caller)
		if err != nil {
			return err
		}
		shared := &sharedRequest{service: svc, request: r}
		defer shared.end()
		if err := r.Memory.Keep(req.Context(), libraryBytes); err != nil {
			return err
		}
		body, err := r.Memory.ReadBody(req.Context(), admission.Body{
			Reader: req.Body, Size: req.ContentLength, Limit: maxBodyBytes, LimitName: "the Kubernetes API's limit of 3 MiB", Copies: bodyCopies,
		})
		if err != nil {
			return err
		}
		shared.body = body
		req = req.WithContext(context.WithValue(req.Context(), requestKey{}, shared))
		req.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, req)
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context()) // An earlier filter has set it.
		if !info.IsResourceRequest {
			next.ServeHTTP(w, req)
		} else if err := serve(w, req, info); err != nil {
			responsewriters.ErrorNegotiated(statusError(req.Context(), err), serializer, historyv1.GroupVersion, w, req)
		}
	})
}

// serve runs fn with the request that withRequest has begun.
func serve(ctx context.Context, fn func(call) (runtime.Object, error)) (runtime.Object, error) {
	result, err := ctx.Value(requestKey{}).(*sharedRequest).use(fn)
	if err != nil {
		return nil, statusError(ctx, err)
	}
	return result, nil
}

// requestBody returns the body that withRequest has read.
func requestBody(ctx context.Context) []byte { return ctx.Value(requestKey{}).(*sharedRequest).body }

// keeping charges each part to the caller before take copies it into the reply.
func keeping[T any](ctx context.Context, r *admission.Request, size func(*T) int, take func(*T)) admission.Emit[T] {
	return func(items []T) error {
		total := 0
		for i := range items {
			total += size(&items[i])
		}
		if err := r.Memory.Keep(ctx, total*replyCopies); err != nil {
			return err
		}
		for i := range items {
			take(&items[i])
		}
		return nil
	}
}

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
	webhook.RateLimited: {Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests},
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
		ResponseHeaders: maps.Collect(a.ResponseHeaders.All()),
	}
}
