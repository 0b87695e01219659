package service

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// No lane holds test requests back, so these bound them: in all, and for one tenant of one namespace.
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
func (r *Request) Test(ctx context.Context, ref EndpointRef, field string) (webhook.Attempt, error) {
	e, err := r.find(ctx, auth.Manage, ref)
	if err != nil {
		return webhook.Attempt{}, err
	}
	payload := fmt.Appendf(nil, `{"type":%q,"endpointId":%q}`, webhook.FieldTest, e.ID)
	if field = cmp.Or(field, webhook.FieldTest); field != webhook.FieldTest {
		if payload, err = r.example(field, e.Tenant); err != nil {
			return webhook.Attempt{}, err
		}
	}
	if cause := fault(e); cause != "" {
		return webhook.Attempt{}, webhook.Errorf(webhook.Conflict, "endpoint %s is not ready: %s", e.ID, r.shown(cause))
	}
	s, owner := r.s, fair.Owner{Namespace: e.Namespace, Tenant: e.Tenant, Member: e.ID}
	if !s.tests.take(owner) {
		s.telemetry.Waited("test_requests", owner, 0, false)
		return webhook.Attempt{}, webhook.Errorf(webhook.Unavailable,
			"too many test requests are in flight already: a tenant may have %d, and all share %d", maxTestsPerTenant, maxTests)
	}
	defer s.tests.give(owner)
	now, target := s.clock.Now(), e.Endpoint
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
	if err := r.Keep(ctx, len(job.Payload)); err != nil {
		return webhook.Attempt{}, err
	}
	attempt := s.send(ctx, &target, job)
	attempt.Error = r.shown(attempt.Error)
	return attempt, nil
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
	failure = invalid("%v. The test event has only type and endpointId. To test with a real payload, "+
		"give an example to an event type that the endpoint subscribes to, or name a type that has one in field", failure)
	tried := 0
	for _, entry := range s.registry.EventTypes().List(e.Namespace).Visible(e.Tenant != "") {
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
			failure = invalid("%v, with the example of %s", err, entry.Field)
		} else if tried == maxTestExamples {
			break
		}
	}
	return webhook.Job{}, failure
}

// transformed is Invalid if the transform fails.
func (s *Service) transformed(ctx context.Context, owner fair.Owner, e *webhook.Endpoint, job webhook.Job) (webhook.Job, error) {
	release, err := s.beginEvaluation(ctx, owner, len(job.Payload))
	if err != nil {
		return job, err
	}
	defer release()
	if job, _, err = job.Transformed(e.Transform, s.maxPayloadBytes); err != nil {
		return job, invalid("%v", err)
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
