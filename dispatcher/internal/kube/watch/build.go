package registry

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/memo"
	"github.com/entrega-dev/entrega/internal/transform"
)

// Entry is an endpoint's snapshot with the object that it was made from. Neither may be modified.
type Entry struct {
	webhook.Endpoint

	// Object lacks its conditions, its managed fields and others' annotations.
	Object *entregav1.WebhookEndpoint
	// Arrival orders the cache's endpoints as the watch first showed them.
	Arrival int64

	programs programs
	// signing is the signing Secret that the entry was built with, or nil.
	signing *cachedSecret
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

// SecretLost reports whether deliveries wait because the generated signing Secret is gone or empty.
func (e *Entry) SecretLost() bool { return e.Blocked == endpoint.SecretLostCause }

// programs are an endpoint's compiled expressions. Each is nil if the spec has none.
type programs struct {
	filter    *memo.Result[*expr.Filter]
	transform *memo.Result[*transform.Transform]
}

// entryBuilder makes entries. It compiles and parses what tenants wrote, so nobody may call it under a lock.
type entryBuilder struct {
	defaults endpoint.Defaults
	clock    clock.PassiveClock
	// Endpoints with the same expression share its program, which is many times larger than an Entry, or its error.
	filters    memo.Shared[string, *expr.Filter]
	transforms memo.Shared[string, *transform.Transform]
}

func (b *entryBuilder) compile(spec *entregav1.WebhookEndpointSpec) (p programs) {
	if spec.Filter != "" {
		p.filter = b.filters.Get(spec.Filter, func() (*expr.Filter, error) { return expr.Compile(spec.Filter) })
	}
	if batched := spec.Batch != nil; spec.Transform != nil {
		p.transform = b.transforms.Get(fmt.Sprintf("%t %q", batched, *spec.Transform), func() (*transform.Transform, error) {
			return transform.Compile(spec.Transform, batched)
		})
	}
	return p
}

// build takes obj over. previous may be nil, or the entry of an earlier object with the same name.
func (b *entryBuilder) build(obj *entregav1.WebhookEndpoint, p programs, secrets secretSet, previous *Entry) *Entry {
	policy := b.defaults.Policy(&obj.Spec)
	e := &Entry{Object: obj, programs: p, signing: secrets[endpoint.SigningSecretName(obj)], Endpoint: webhook.Endpoint{
		EndpointLifecycle: b.viewOf(obj, previous), Tenant: obj.Spec.Tenant, URL: obj.Spec.URL, Events: obj.Spec.Events,
		Policy: webhook.Policy{
			Timeout: policy.Timeout, Intervals: policy.Intervals, JitterPercent: policy.JitterPercent, HonorRetryAfter: policy.HonorRetryAfter,
			AfterFailures: policy.AfterFailures, WarnAfter: policy.WarnAfter, MinDuration: policy.MinDuration, OnGone: policy.OnGone,
			MaxConcurrency: policy.MaxConcurrency, RatePerSecond: policy.RatePerSecond, Ordered: obj.Spec.Ordered,
			Batch: batchLimits(obj.Spec.Batch),
		},
	}}
	if previous != nil && previous.UID == e.UID && previous.programs.filter == p.filter {
		e.filter = previous.filter
	} else if p.filter != nil {
		e.filter = &compiledFilter{program: p.filter.Value, err: p.filter.Err}
	}
	if e.filter != nil && e.filter.err == nil {
		e.Filter = e.filter.program
	}

	credentials, problem := b.defaults.ResolveCredentials(obj, secrets.lookup)
	if problem == nil && p.transform != nil {
		e.Transform = p.transform.Value
		if err := p.transform.Err; err != nil {
			credentials, problem = endpoint.Credentials{}, endpoint.TransformProblem(err)
		}
	}
	e.Credentials = secrets.credentials(&credentials, obj.Spec.TLS)
	switch {
	case problem != nil && problem.Reason == endpoint.ReasonSecretLost:
		e.Blocked = endpoint.SecretLostCause
	case problem != nil:
		e.Blocked = problem.Message
	case e.filter != nil && e.filter.err != nil:
		e.Blocked = "The filter does not compile."
	case e.Activation.IsZero() || endpoint.Held(obj):
		e.Blocked = "The operator has yet to act on the endpoint."
	case obj.Spec.Paused:
		e.Blocked = "The endpoint is paused."
	}
	return e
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

func (b *entryBuilder) viewOf(obj *entregav1.WebhookEndpoint, previous *Entry) webhook.EndpointLifecycle {
	v := webhook.EndpointLifecycle{ID: endpoint.IDOf(obj), Namespace: obj.Namespace, Name: obj.Name, UID: string(obj.UID)}
	if at := obj.Status.ActivatedAt; at != nil {
		v.Activation = at.UTC()
	}
	// Between the operator's two writes of a disable, only its mark shows, and no time yet. The store keeps the
	// first time that it is told, so that is when the mark appeared.
	if at := obj.Status.DisabledAt; at != nil {
		v.DisabledAt = at.UTC()
	} else if endpoint.Marked(obj) {
		v.DisabledAt = b.clock.Now().UTC().Truncate(time.Microsecond)
		if previous != nil && previous.SameActivation(&v) && !previous.DisabledAt.IsZero() {
			v.DisabledAt = previous.DisabledAt
		}
	}
	if !v.DisabledAt.IsZero() {
		v.DisabledReason = cmp.Or(webhook.DisabledReason(obj.Status.DisabledReason), webhook.Manual)
	}
	return v
}
