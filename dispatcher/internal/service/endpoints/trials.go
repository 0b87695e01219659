package endpoints

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/transform"
)

const (
	// Test requests bypass the lanes, so these bound them: in all, and for one tenant of one namespace.
	maxTests          = 256
	maxTestsPerTenant = 8
	// maxTestTimeout fits a test into the time that the Kubernetes API gives a create.
	maxTestTimeout = 30 * time.Second
	// maxTestExamples is how many examples a test tries for a transform that fails on the plain test event.
	maxTestExamples = 8
)

// testSlots counts the test requests in flight.
type testSlots struct {
	mu     sync.Mutex
	shares *fair.Shares
}

func (t *testSlots) take(owner fair.Owner) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ofTenant := t.shares.Held(owner)[1]; ofTenant == maxTestsPerTenant || !t.shares.Admits(owner, 1) {
		return false
	}
	t.shares.Take(owner, 1)
	return true
}

func (t *testSlots) give(owner fair.Owner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shares.Give(owner, 1)
}

// Test sends one request now, even to an endpoint that is inactive or paused. Nothing is stored or
// counted. It is a Conflict if the endpoint could not get a real delivery for want of a repair.
// With a field it sends that type's example, whatever the endpoint subscribes to.
func (s *Service) Test(ctx context.Context, r *admission.Request, ref Ref, field string) (webhook.Attempt, error) {
	e, err := s.Find(ctx, r, auth.Manage, ref)
	if err != nil {
		return webhook.Attempt{}, err
	}
	payload := fmt.Appendf(nil, `{"type":%q,"endpointId":%q}`, webhook.FieldTest, e.ID)
	if field = cmp.Or(field, webhook.FieldTest); field != webhook.FieldTest {
		if payload, err = s.example(r, field, e.Tenant); err != nil {
			return webhook.Attempt{}, err
		}
	}
	if err := checkReady(r, e); err != nil {
		return webhook.Attempt{}, err
	}
	owner := fair.Owner{Namespace: e.Namespace, Tenant: e.Tenant, Member: e.ID}
	if !s.tests.take(owner) {
		s.Waited("test_requests", owner, 0, false)
		return webhook.Attempt{}, webhook.Errorf(webhook.Unavailable,
			"too many test requests are in flight already: a tenant may have %d, and all share %d", maxTestsPerTenant, maxTests)
	}
	defer s.tests.give(owner)
	now, target := s.Clock.Now(), e.Endpoint
	target.Policy.Timeout = min(target.Policy.Timeout, maxTestTimeout)
	job, err := s.transformedTest(ctx, owner, &target, webhook.Job{
		DeliveryID: webhook.NewID(webhook.DeliveryPrefix, now), EventID: webhook.NewID(webhook.EventPrefix, now),
		Field: field, Tenant: e.Tenant, CreatedAt: now, Attempt: 1, Payload: payload,
	})
	if webhook.KindOf(err) == webhook.Invalid {
		return webhook.Attempt{Number: 1, StartedAt: now, Error: webhook.TransformFailure(err)}, nil
	} else if err != nil {
		return webhook.Attempt{}, err
	}
	job = batchedAlone(&target, job)
	if err := r.Memory.Keep(ctx, len(job.Payload)); err != nil {
		return webhook.Attempt{}, err
	}
	attempt := s.Send(ctx, &target, job)
	if attempt.Succeeded() {
		s.endGap(ctx, &target)
	}
	attempt.Error = r.RedactForCaller(attempt.Error)
	return attempt, nil
}

// endGap has a slowed endpoint tried at once. A test has passed whether or not the store can be told, and the gap
// then simply runs out.
func (s *Service) endGap(ctx context.Context, e *webhook.Endpoint) {
	const storeTimeout = 4 * time.Second
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_ = s.Store.EndGap(ctx, e.EndpointLifecycle)
}

// transformedTest applies the endpoint's transform, if any. One that reads a real payload's keys fails on the plain test
// event, so it is given the example of a type that the endpoint subscribes to. The request is still named as a test.
func (s *Service) transformedTest(ctx context.Context, owner fair.Owner, e *webhook.Endpoint, test webhook.Job) (webhook.Job, error) {
	if e.Transform == nil {
		return test, nil
	}
	job, failure := s.transformed(ctx, owner, e, test)
	if test.Field != webhook.FieldTest || webhook.KindOf(failure) != webhook.Invalid {
		return job, failure
	}
	failure = check.Invalid("%v. The test event has only type and endpointId. To test with a real payload, "+
		"give an example to an event type that the endpoint subscribes to, or name a type that has one in field", failure)
	tried := 0
	for _, entry := range s.EventTypes.List(e.Namespace).Visible(e.Tenant != "") {
		if entry.Example() == nil || !e.Subscribes(entry.Field) {
			continue
		}
		test.Field, test.Payload = entry.Field, entry.Example()
		job, err := s.transformed(ctx, owner, e, test)
		if webhook.KindOf(err) != webhook.Invalid {
			job.Field = webhook.FieldTest
			return job, err
		}
		if tried++; tried == 1 {
			failure = check.Invalid("%v, with the example of %s", err, entry.Field)
		} else if tried == maxTestExamples {
			break
		}
	}
	return webhook.Job{}, failure
}

// transformed is Invalid if the transform fails.
func (s *Service) transformed(ctx context.Context, owner fair.Owner, e *webhook.Endpoint, job webhook.Job) (webhook.Job, error) {
	release, err := s.Expressions.BeginTrial(ctx, owner, len(job.Payload))
	if err != nil {
		return job, err
	}
	defer release()
	if job, _, err = job.Transformed(e.Transform, s.MaxPayloadBytes); err != nil {
		return job, check.Invalid("%v", err)
	}
	return job, nil
}

// batchedAlone returns a job as a lane would send it if no other were waiting.
func batchedAlone(e *webhook.Endpoint, job webhook.Job) webhook.Job {
	if e.Policy.Batch.MaxEvents == 0 {
		return job
	}
	body := webhook.NewBatchBody(len(job.Payload))
	body.Add(&job, e.Policy.Batch.MaxBytes)
	return body.Request(webhook.NewID(webhook.BatchPrefix, job.CreatedAt))
}

const (
	// maxFilterChars is the limit of an endpoint's spec.filter.
	maxFilterChars = 4096
	// previewsPerSecond is shared by a tenant's keys and tokens, because a preview compiles its caller's text.
	previewsPerSecond = 10
)

// Preview is an event and an endpoint's settings, none of which need exist.
type Preview struct {
	Field string
	// Tenant is the caller's own, if it has one.
	Tenant string
	// Payload is nil for the example of the field's type.
	Payload []byte
	// Events is nil to take it that the endpoint subscribes to the field.
	Events []string
	Filter string
	// Transform is nil for the namespace's default.
	Transform *entregav1.Transform
	Batched   bool
}

// Previewed has what would be sent, or else why nothing would.
type Previewed struct {
	Job    *webhook.Job
	Unsent webhook.RoutingReason
}

// Preview sends and stores nothing. The error of an expression is Invalid, and gives the position.
func (s *Service) Preview(ctx context.Context, r *admission.Request, p Preview) (Previewed, error) {
	if err := r.Require(auth.Read); err != nil {
		return Previewed{}, err
	}
	owner := fair.Owner{Namespace: r.Caller.Scope.Namespace, Tenant: r.Caller.Scope.Tenant, Member: "(previews)"}
	if owner.Tenant != "" {
		if wait := s.previewRates.Take(owner, previewsPerSecond, 1, 0); wait > 0 {
			s.Waited("rate_limit", owner, 0, false)
			return Previewed{}, &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf(
				"over a tenant's limit of %d previews a second", previewsPerSecond)}
		}
	}
	if err := s.completePreview(r, &p); err != nil {
		return Previewed{}, err
	}
	defaults := s.Settings.Of(owner.Namespace).Defaults
	p.Transform = cmp.Or(p.Transform, defaults.Transform)
	unsent := s.whyNotRouted(r, &p)
	job, err := s.evaluate(ctx, owner, &p, unsent == "")
	if job == nil {
		return Previewed{Unsent: cmp.Or(unsent, webhook.ReasonFiltered)}, err
	}
	if p.Batched {
		*job = batchedAlone(&webhook.Endpoint{Policy: defaults.Policy(&entregav1.WebhookEndpointSpec{Batch: &entregav1.Batch{}})}, *job)
		job.ContentType = transform.JSON
	}
	// The reply holds the body again, as a JSON string.
	return Previewed{Job: job}, r.Memory.Keep(ctx, 3*len(job.Payload))
}

// whyNotRouted is empty if the event would get as far as the filter. To a tenant an internal type is the same as none.
func (s *Service) whyNotRouted(r *admission.Request, p *Preview) webhook.RoutingReason {
	if p.Events == nil {
		return ""
	}
	if !(&webhook.Endpoint{Tenant: p.Tenant, Events: p.Events}).Subscribes(p.Field) {
		return webhook.ReasonNotSubscribed
	}
	if entry, _ := s.EventTypes.Lookup(r.Caller.Scope.Namespace, p.Field); entry.Internal && p.Tenant != "" && !r.IsTenant() {
		return webhook.ReasonInternal
	}
	return ""
}

// evaluate returns nil for an event that is not routed, or that the filter does not pass. It compiles the expressions in any case.
func (s *Service) evaluate(ctx context.Context, owner fair.Owner, p *Preview, routed bool) (*webhook.Job, error) {
	now := s.Clock.Now()
	job := webhook.Job{
		EventID: webhook.NewID(webhook.EventPrefix, now), DeliveryID: webhook.NewID(webhook.DeliveryPrefix, now), CreatedAt: now,
		Field: p.Field, Tenant: p.Tenant, Payload: p.Payload, ContentType: transform.JSON,
	}
	if routed && p.Filter == "" && p.Transform == nil {
		return &job, nil
	}
	release, err := s.Expressions.BeginTrial(ctx, owner, len(p.Payload))
	if err != nil {
		return nil, err
	}
	defer release()
	var t *transform.Transform
	matches := routed
	err = s.Expressions.Run(ctx, owner, func() (err error) {
		if t, err = compileTransform(ctx, cmp.Or(p.Transform, &entregav1.Transform{}), p.Batched); err != nil || p.Filter == "" {
			return err
		}
		if routed {
			matches, err = expr.Try(ctx, p.Filter, expr.NewEvent(p.Field, p.Tenant, p.Payload))
		} else {
			_, err = expr.NewCompiler(ctx).Filter(p.Filter)
		}
		if err != nil {
			return check.Invalid("filter: %s", webhook.Excerpt(err.Error()))
		}
		return nil
	})
	if err != nil || !matches {
		return nil, err
	}
	if job, _, err = job.Transformed(t, s.MaxPayloadBytes); err != nil {
		return nil, check.Invalid("%v", err)
	}
	return &job, nil
}

func (s *Service) completePreview(r *admission.Request, p *Preview) (err error) {
	if own := r.Caller.Scope.Tenant; own != "" {
		if p.Tenant != "" && p.Tenant != own {
			return check.Forbidden("tenant: must be the caller's own, or left out")
		}
		p.Tenant = own
	}
	for _, text := range [...][2]string{{"field", p.Field}, {"tenant", p.Tenant}} {
		if fault := check.TextFault(text[1], check.MaxNameChars); fault != "" {
			return check.Invalid("%s: %s", text[0], fault)
		}
	}
	switch {
	case utf8.RuneCountInString(p.Filter) > maxFilterChars:
		return check.Invalid("filter: is longer than %d characters", maxFilterChars)
	case len(p.Payload) > s.MaxPayloadBytes:
		return webhook.Errorf(webhook.TooLarge, "payload: %d bytes is over the limit of %d", len(p.Payload), s.MaxPayloadBytes)
	case p.Payload == nil && p.Field == "":
		return check.Invalid("payload: is required, unless field names an event type that has an example")
	case p.Payload == nil:
		if p.Payload, err = s.example(r, p.Field, r.Caller.Scope.Tenant); err != nil {
			return check.Invalid("payload: is required without an example to take its place (%v)", err)
		}
	}
	return nil
}

// example returns the example of a type that tenant may see. To a tenant an internal type is the same as none.
func (s *Service) example(r *admission.Request, field, tenant string) ([]byte, error) {
	visible := s.EventTypes.List(r.Caller.Scope.Namespace).Visible(tenant != "")
	i, found := eventtype.Search(visible, field)
	switch entry, _ := s.EventTypes.Lookup(r.Caller.Scope.Namespace, field); {
	case !found && entry.Internal && !r.IsTenant():
		return nil, check.Invalid("field: the event type %q is internal, so no tenant gets it", field)
	case len(visible) == 0:
		return nil, check.Invalid("field: there is no event type %.200q", field)
	case !found:
		return nil, check.Invalid("field: there is no event type %.200q; the nearest is %q", field, eventtype.Nearest(visible, field))
	case visible[i].Example() == nil:
		return nil, check.Invalid("field: the event type %q has no example", field)
	}
	return visible[i].Example(), nil
}
