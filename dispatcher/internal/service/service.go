// Package service is what callers can ask of a dispatcher: publishing, redelivering, recovering and
// managing endpoints. The REST API and the history API both go through it, so they share every rule:
// a handler begins a Request for its caller, and has nothing else to call.
//
// Errors are *webhook.Error. What is outside a caller's scope is NotFound.
package service

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Options are all required, except Namespaces and PublicURL.
type Options struct {
	Store    store.History
	Registry *registry.Registry
	Send     func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt
	// ConfirmNamespace refuses a namespace whose history is not known to be its own; see identity.Keeper.Confirm.
	ConfirmNamespace func(namespace string) error
	// CheckURL is the egress guard's verdict on a URL's text.
	CheckURL        func(url, tenant string) error
	Telemetry       *telemetry.Telemetry
	Clock           clock.PassiveClock
	MaxPayloadBytes int
	// Namespaces are those that the dispatcher is limited to.
	Namespaces []string
	// PublicURL has no slash at its end. Without it, a portal link is only a path.
	PublicURL string
}

// Service is safe for concurrent use.
type Service struct {
	store           store.History
	registry        *registry.Registry
	send            func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt
	confirm         func(namespace string) error
	checkURL        func(url, tenant string) error
	telemetry       *telemetry.Telemetry
	clock           clock.PassiveClock
	maxPayloadBytes int
	namespaces      []string
	publicURL       string

	rates  *auth.Limiter
	memory *fair.Pool
	// lists counts the lists in progress.
	lists atomic.Int32
	// A change of an endpoint holds a place in changeQueue while it waits for, and has, one of changeSlots.
	changeQueue, changeSlots *fair.Pool
	// undoing has an element for each failed create that is still being removed.
	undoing chan struct{}
	tests   testSlots
	waits   waits
	tenancy *tenancy

	previews    *fair.Pool
	expressions expressionTurns
}

// New returns a service, which must not be used before the registry has synced.
func New(opts Options) *Service {
	waited := opts.Telemetry.Waited
	return &Service{
		store: opts.Store, registry: opts.Registry, send: opts.Send, confirm: opts.ConfirmNamespace, checkURL: opts.CheckURL, telemetry: opts.Telemetry,
		clock: opts.Clock, maxPayloadBytes: opts.MaxPayloadBytes, namespaces: opts.Namespaces, publicURL: opts.PublicURL,
		rates: auth.NewLimiter(opts.Clock), memory: fair.NewPool("request_memory", memoryBytes, waited),
		previews:    fair.NewPool("previews", maxPreviews, waited),
		expressions: newExpressionTurns(waited),
		changeQueue: fair.NewPool("endpoint_changes", maxQueuedChanges, waited),
		changeSlots: fair.NewPool("endpoint_changes", maxChanges, waited),
		undoing:     make(chan struct{}, maxQueuedChanges), tests: testSlots{shares: fair.NewShares(maxTests)},
		tenancy: newTenancy(&opts),
	}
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

// Key returns the API key that a token is, or nil. It knows none until the gate opens.
func (g *Gate) Key(token string) *registry.Key {
	if s := g.service.Load(); s != nil {
		return s.registry.Authenticate(token)
	}
	return nil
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
		if e := s.registry.ByName(namespace, name); done(e) {
			return e, nil
		}
		select {
		case <-ctx.Done():
			return nil, webhook.Errorf(webhook.Unavailable, "the operator did not respond within %s; check that it is running", operatorTimeout)
		case <-ticker.C:
		}
	}
}
