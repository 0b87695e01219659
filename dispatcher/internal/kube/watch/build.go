package watch

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/memo"
	"github.com/entrega-dev/entrega/internal/transform"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// Endpoint is a directory's entry with the resource that it was made from. Neither may be modified. One allocation
// holds both parts, and a larger struct would move every endpoint into the allocator's next size.
type Endpoint struct {
	directory.Entry

	// Whole is the resource of a live read or a dry run. A cached endpoint has the next fields in its place. Object serves both.
	Whole           *entregav1.WebhookEndpoint
	resourceVersion string
	generation      int64
	// rest is nil while it would be empty.
	rest *remainder

	// transform keeps the compiled transform remembered for other endpoints.
	transform *memo.Result[*transform.Transform]
	// signing is the signing Secret that the entry was built with, or nil.
	signing *cachedSecret
}

// entry accepts nil.
func (e *Endpoint) entry() *directory.Entry {
	if e == nil {
		return nil
	}
	return &e.Entry
}

// programs are an endpoint's compiled expressions. Each is nil if the endpoint has none.
type programs struct {
	// settings are the namespace's, as they were when it was compiled. The entry is built with the same.
	settings  *webhooksettings.Settings
	filter    *memo.Result[*expr.Filter]
	transform *memo.Result[*transform.Transform]
	digests   webhook.ExpressionDigests
}

// entryBuilder makes entries. It compiles and parses what tenants wrote, so nobody may call it under a lock.
type entryBuilder struct {
	settings *webhooksettings.Index
	clock    clock.PassiveClock
	// Endpoints with the same expression share its program, which is many times larger than an Entry, or its error.
	filters    memo.Shared[string, *expr.Filter]
	transforms memo.Shared[string, *transform.Transform]
}

func (b *entryBuilder) compile(obj *entregav1.WebhookEndpoint) programs {
	spec, p := &obj.Spec, programs{settings: b.settings.Of(obj.Namespace)}
	if spec.Filter != "" {
		p.filter = b.filters.Get(spec.Filter, func() (*expr.Filter, error) { return expr.Compile(spec.Filter) })
		p.digests.Filter = webhook.DigestOf(spec.Filter)
	}
	if batched, reshape := spec.Batch != nil, p.settings.Defaults.TransformOf(spec); reshape != nil {
		source := fmt.Sprintf("%t %q", batched, *reshape)
		p.digests.Transform = webhook.DigestOf(source)
		p.transform = b.transforms.Get(source, func() (*transform.Transform, error) {
			return transform.Compile(reshape, batched)
		})
	}
	return p
}

// build takes obj over. previous may be nil, or the entry of an earlier object with the same name.
func (b *entryBuilder) build(obj *entregav1.WebhookEndpoint, p programs, secrets secretSet, previous *Endpoint) *Endpoint {
	resolved, problem := endpoint.Resolve(obj, secrets.lookup, p.settings.Defaults)
	e := &Endpoint{Whole: obj, transform: p.transform, signing: secrets[endpoint.SigningSecretName(obj)], Entry: directory.Entry{
		Endpoint: webhook.Endpoint{
			EndpointLifecycle: b.lifecycleOf(obj, previous),
			Policy:            resolved.Policy, Credentials: resolved.Credentials, Digests: p.digests,
		},
		CreatedUnix: obj.CreationTimestamp.Unix(), StatusWarnings: obj.Status.Warnings, ReportedFailures: obj.Status.FailureCount,
		ReportedTrouble: directory.TroubleOf(&obj.Status), MadeByREST: endpoint.MadeByREST(obj), Held: endpoint.Held(obj), Deleting: obj.DeletionTimestamp != nil,
	}}
	e.SetSpec(&obj.Spec)
	e.SetFilter(p.filter, previous.entry())
	if problem == nil && p.transform != nil {
		e.Transform = p.transform.Value
		if err := p.transform.Err; err != nil {
			e.Credentials, problem = endpoint.Credentials{}, endpoint.TransformProblem(&obj.Spec, err)
		}
	}
	switch {
	case problem != nil && problem.Reason == endpoint.ReasonSecretLost:
		e.Blocked = endpoint.SecretLostCause
	case problem != nil:
		e.Blocked = problem.Message
	case e.FilterError() != nil:
		e.Blocked = "The filter does not compile."
	case p.settings.VerifyURLs && endpoint.IsUnverified(obj):
		e.Blocked = endpoint.UnverifiedCause
	case e.Activation.IsZero() || e.Held:
		e.Blocked = "The operator has yet to act on the endpoint."
	case obj.Spec.Paused:
		e.Blocked = "The endpoint is paused."
	}
	return e
}

func (b *entryBuilder) lifecycleOf(obj *entregav1.WebhookEndpoint, previous *Endpoint) webhook.EndpointLifecycle {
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
