package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// No lane holds test requests back, so these bound them: in all, and for one tenant of one namespace.
	maxTests         = 256
	maxTestsPerOwner = 8
	// maxTestTimeout fits a test into the time that the Kubernetes API gives a create.
	maxTestTimeout = 30 * time.Second
)

// testSlots counts the test requests in flight.
type testSlots struct {
	mu      sync.Mutex
	total   int
	byOwner map[webhook.Scope]int
}

func (t *testSlots) take(owner webhook.Scope) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total == maxTests || t.byOwner[owner] == maxTestsPerOwner {
		return false
	}
	t.total++
	t.byOwner[owner]++
	return true
}

func (t *testSlots) give(owner webhook.Scope) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total--
	if t.byOwner[owner]--; t.byOwner[owner] == 0 {
		delete(t.byOwner, owner)
	}
}

// Test sends one request now, whatever the endpoint's state. Nothing is stored or counted.
func (s *Service) Test(ctx context.Context, e *registry.Entry) (webhook.Attempt, error) {
	if e.Credentials.Secret == "" {
		return webhook.Attempt{}, webhook.Errorf(webhook.Conflict, "endpoint %s is not ready: %s", e.ID, e.Blocked)
	}
	owner := webhook.Scope{Namespace: e.Namespace, Tenant: e.Tenant}
	if !s.tests.take(owner) {
		return webhook.Attempt{}, webhook.Errorf(webhook.Unavailable, "too many test requests are in flight already")
	}
	defer s.tests.give(owner)
	now, target := s.Clock.Now(), e.Endpoint
	target.Policy.Timeout = min(target.Policy.Timeout, maxTestTimeout)
	return s.Send(ctx, &target, webhook.Job{
		DeliveryID: webhook.NewID(webhook.DeliveryPrefix, now), EventID: webhook.NewID(webhook.EventPrefix, now),
		Field: webhook.FieldTest, Tenant: e.Tenant, CreatedAt: now, Attempt: 1,
		Payload: fmt.Appendf(nil, `{"type":%q,"endpointId":%q}`, webhook.FieldTest, e.ID),
	}), nil
}
