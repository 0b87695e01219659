package registry

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/transform"
)

// Entry is an endpoint's snapshot with the object that it was made from. Neither may be modified.
type Entry struct {
	webhook.Endpoint

	// Object lacks its conditions, its managed fields and others' annotations.
	Object *entregav1.WebhookEndpoint
	// Arrival orders the cache's endpoints as the watch first showed them.
	Arrival int64

	// filter is nil if the spec has none.
	filter *compiledFilter
	// reportedAt is when the cache last saw a dispatcher's report, from whichever replica.
	reportedAt time.Time
}

type compiledFilter struct {
	program *expr.Filter
	err     error
	// costly is set once an evaluation has been cut off.
	costly atomic.Bool
}

// FilterError says why the endpoint's filter does not compile, or is nil.
func (e *Entry) FilterError() error {
	if e.filter == nil {
		return nil
	}
	return e.filter.err
}

// newEntry takes obj over. previous may be nil. The caller holds the mutex.
func (r *Registry) newEntry(obj *entregav1.WebhookEndpoint, previous *Entry) *Entry {
	policy := r.opts.Defaults.Policy(&obj.Spec)
	e := &Entry{Object: obj, Endpoint: webhook.Endpoint{
		View: r.viewOf(obj, previous), Tenant: obj.Spec.Tenant, URL: obj.Spec.URL, Events: obj.Spec.Events,
		Policy: webhook.Policy{
			Timeout: policy.Timeout, Intervals: policy.Intervals, JitterPercent: policy.JitterPercent, HonorRetryAfter: policy.HonorRetryAfter,
			AfterFailures: policy.AfterFailures, WarnAfter: policy.WarnAfter, MinDuration: policy.MinDuration, OnGone: policy.OnGone,
			MaxConcurrency: policy.MaxConcurrency, RatePerSecond: policy.RatePerSecond, Ordered: obj.Spec.Ordered,
			Batch: batchLimits(obj.Spec.Batch),
		},
	}}
	if previous != nil && previous.Object.Spec.Filter == obj.Spec.Filter {
		e.filter = previous.filter
	} else if obj.Spec.Filter != "" {
		e.filter = &compiledFilter{}
		e.filter.program, e.filter.err = r.filters.compile(obj.Spec.Filter, expr.Compile)
	}
	if e.filter != nil && e.filter.err == nil {
		e.Filter = e.filter.program
	}

	credentials, problem := r.opts.Defaults.ResolveCredentials(obj, func(name string) (*corev1.Secret, bool) {
		return r.secret(obj.Namespace, name)
	})
	if problem == nil && obj.Spec.Transform != nil {
		var err error
		if e.Transform, err = r.compileTransform(&obj.Spec); err != nil {
			credentials, problem = endpointspec.Credentials{}, endpointspec.TransformProblem(err)
		}
	}
	e.Credentials = credentialsOf(&credentials)
	switch {
	case problem != nil:
		e.Blocked = problem.Message
	case e.filter != nil && e.filter.err != nil:
		e.Blocked = "The filter does not compile."
	case e.Activation.IsZero() || endpointspec.Held(obj):
		e.Blocked = "The operator has yet to act on the endpoint."
	case obj.Spec.Paused:
		e.Blocked = "The endpoint is paused."
	}
	return e
}

func credentialsOf(c *endpointspec.Credentials) webhook.Credentials {
	return webhook.Credentials{
		Secret: c.Secret, Previous: c.Previous, PreviousUntil: c.PreviousExpiresAt, Headers: c.Headers, Ed25519: c.Ed25519, Signatures: c.Signatures,
		TLS:    webhook.TLS{CA: string(c.CAPEM), Certificate: string(c.CertPEM), Key: string(c.KeyPEM), SystemRoots: c.SystemRoots},
		OAuth2: (*webhook.OAuth2)(c.OAuth2), Login: webhook.Login(c.Login),
	}
}

func batchLimits(spec *entregav1.Batch) webhook.BatchLimits {
	if spec == nil {
		return webhook.BatchLimits{}
	}
	return webhook.BatchLimits{
		MaxEvents: int(ptr.Deref(spec.MaxEvents, 100)), MaxBytes: int(ptr.Deref(spec.MaxBytes, 1<<20)),
		MaxWait: ptr.Deref(spec.MaxWait, metav1.Duration{Duration: time.Second}).Duration,
	}
}

func (r *Registry) compileTransform(spec *entregav1.WebhookEndpointSpec) (*transform.Transform, error) {
	batched := spec.Batch != nil
	return r.transforms.compile(fmt.Sprintf("%t %q", batched, *spec.Transform), func(string) (*transform.Transform, error) {
		return transform.Compile(spec.Transform, batched)
	})
}

func (r *Registry) viewOf(obj *entregav1.WebhookEndpoint, previous *Entry) webhook.View {
	v := webhook.View{ID: endpointspec.IDOf(obj), Namespace: obj.Namespace, Name: obj.Name, UID: string(obj.UID)}
	if at := obj.Status.ActivatedAt; at != nil {
		v.Activation = at.UTC()
	}
	// Between the operator's two writes of a disable, only its mark shows, and no time yet. The store keeps the
	// first time that it is told, so that is when the mark appeared.
	if at := obj.Status.DisabledAt; at != nil {
		v.DisabledAt = at.UTC()
	} else if endpointspec.Marked(obj) {
		v.DisabledAt = r.opts.Clock.Now().UTC().Truncate(time.Microsecond)
		if previous != nil && previous.SameActivation(&v) && !previous.DisabledAt.IsZero() {
			v.DisabledAt = previous.DisabledAt
		}
	}
	if !v.DisabledAt.IsZero() {
		v.DisabledReason = cmp.Or(webhook.DisabledReason(obj.Status.DisabledReason), webhook.Manual)
	}
	return v
}
