// Package service is what callers can ask of a dispatcher: publishing, redelivering, recovering and
// managing endpoints. The REST API and the history API both go through it, so they share every rule.
//
// Errors are *webhook.Error. What is outside a caller's scope is NotFound.
package service

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Options are all required.
type Options struct {
	Store    *store.Store
	Registry *registry.Registry
	Send     func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt
	// CheckURL is the egress guard's verdict on a URL's text.
	CheckURL        func(url, tenant string) error
	Telemetry       *telemetry.Telemetry
	Clock           clock.PassiveClock
	MaxPayloadBytes int
}

// Service is safe for concurrent use. Reads that need no rule go straight to its Store.
type Service struct {
	Options

	tests testSlots
}

// New returns a service, which must not be used before the registry has synced.
func New(opts Options) *Service {
	return &Service{Options: opts, tests: testSlots{byOwner: map[webhook.Scope]int{}}}
}

// Gate lets the APIs listen before there is a service to call.
type Gate struct {
	service atomic.Pointer[Service]
}

// Open makes the service available.
func (g *Gate) Open(s *Service) { g.service.Store(s) }

// Service is Unavailable until the gate opens.
func (g *Gate) Service() (*Service, error) {
	if s := g.service.Load(); s != nil {
		return s, nil
	}
	return nil, webhook.Errorf(webhook.Unavailable, "the dispatcher is starting: it has yet to reach its store and list the endpoints")
}

// operatorTimeout is how long a caller waits for the operator to act.
const operatorTimeout = 10 * time.Second

// await watches the cache until done accepts an endpoint's entry, which is nil while there is none.
func (s *Service) await(ctx context.Context, namespace, name string, done func(*registry.Entry) bool) (*registry.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, operatorTimeout)
	defer cancel()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for {
		if e := s.Registry.ByName(namespace, name); done(e) {
			return e, nil
		}
		select {
		case <-ctx.Done():
			return nil, webhook.Errorf(webhook.Unavailable, "the operator did not respond within %s; check that it is running", operatorTimeout)
		case <-ticker.C:
		}
	}
}
