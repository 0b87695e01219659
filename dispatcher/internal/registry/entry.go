package registry

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/expr"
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

// Target decides whether an event that the endpoint subscribes to makes a delivery. A filter that
// does not compile, or that has proved costly, is left to the endpoint's lane, where it can wait
// and slows nobody else.
func (e *Entry) Target(field string, payload []byte) (webhook.Target, bool) {
	if e.filter == nil || e.filter.err != nil || e.filter.costly.Load() {
		return e.PostponedTarget(), true
	}
	target := webhook.Target{Endpoint: &e.View}
	match, err := e.filter.program.Match(field, e.Tenant, payload)
	if err != nil {
		target.Error = webhook.FilterFailure(err)
		if errors.Is(err, expr.ErrCostLimit) {
			e.filter.costly.Store(true)
		}
	}
	return target, match || err != nil
}

// Targets returns the endpoints that get a delivery of an event.
func (r *Registry) Targets(namespace, tenant, field string, payload []byte) []webhook.Target {
	var targets []webhook.Target
	for _, e := range r.Subscribers(namespace, tenant, field) {
		if target, wanted := e.Target(field, payload); wanted {
			targets = append(targets, target)
		}
	}
	return targets
}

// FilterError says why the endpoint's filter does not compile, or is nil.
func (e *Entry) FilterError() error {
	if e.filter == nil {
		return nil
	}
	return e.filter.err
}

// PostponedTarget makes a delivery that the endpoint's filter, if any, judges later.
func (e *Entry) PostponedTarget() webhook.Target {
	return webhook.Target{Endpoint: &e.View, FilterPending: e.filter != nil}
}

// newEntry takes obj over. previous may be nil. The caller holds the mutex.
func (r *Registry) newEntry(obj *entregav1.WebhookEndpoint, previous *Entry) *Entry {
	policy := r.opts.Defaults.Policy(&obj.Spec)
	e := &Entry{Object: obj, Endpoint: webhook.Endpoint{
		View: viewOf(obj), Tenant: obj.Spec.Tenant, URL: obj.Spec.URL, Events: obj.Spec.Events,
		Policy: webhook.Policy{
			Timeout: policy.Timeout, Intervals: policy.Intervals, JitterPercent: policy.JitterPercent, HonorRetryAfter: policy.HonorRetryAfter,
			AfterFailures: policy.AfterFailures, WarnAfter: policy.WarnAfter, MinDuration: policy.MinDuration, OnGone: policy.OnGone,
			MaxConcurrency: policy.MaxConcurrency, RatePerSecond: policy.RatePerSecond, Ordered: obj.Spec.Ordered,
		},
	}}
	if previous != nil && previous.Object.Spec.Filter == obj.Spec.Filter {
		e.filter = previous.filter
	} else if obj.Spec.Filter != "" {
		e.filter = &compiledFilter{}
		e.filter.program, e.filter.err = expr.Compile(obj.Spec.Filter)
	}
	if e.filter != nil && e.filter.err == nil {
		e.Filter = e.filter.program
	}

	credentials, problem := endpointspec.ResolveCredentials(obj, func(name string) (*corev1.Secret, bool) {
		secret, ok := r.secrets[client.ObjectKey{Namespace: obj.Namespace, Name: name}]
		return secret, ok
	})
	e.Credentials = webhook.Credentials{
		Secret: credentials.Secret, Previous: credentials.Previous, PreviousUntil: credentials.PreviousExpiresAt, Headers: credentials.Headers,
		TLS: webhook.TLS{
			CA: string(credentials.CAPEM), Certificate: string(credentials.CertPEM), Key: string(credentials.KeyPEM),
			SystemRoots: credentials.SystemRoots,
		},
		OAuth2: (*webhook.OAuth2)(credentials.OAuth2),
	}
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

func viewOf(obj *entregav1.WebhookEndpoint) webhook.View {
	v := webhook.View{ID: endpointspec.IDOf(obj), Namespace: obj.Namespace, Name: obj.Name, UID: string(obj.UID)}
	if at := obj.Status.ActivatedAt; at != nil {
		v.Activation = at.UTC()
	}
	// Between the operator's two writes of a disable, only its mark shows, and no time yet.
	if at := obj.Status.DisabledAt; at != nil {
		v.DisabledAt = at.UTC()
	} else if endpointspec.Marked(obj) {
		v.DisabledAt = v.Activation
	}
	if !v.DisabledAt.IsZero() {
		v.DisabledReason = cmp.Or(webhook.DisabledReason(obj.Status.DisabledReason), webhook.Manual)
	}
	return v
}
