package registry

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	suspensionsEvery   = 250 * time.Millisecond
	suspensionsTimeout = 5 * time.Second
)

// suspensions is this replica's copy of the store's suspended tenants.
type suspensions struct {
	// reading keeps an earlier read from replacing a later one.
	reading sync.Mutex
	known   atomic.Pointer[store.Suspensions]
}

func (s *suspensions) tenants() map[webhook.Scope]bool {
	if known := s.known.Load(); known != nil {
		return known.Tenants
	}
	return nil
}

// Suspended reports whether a tenant is suspended.
func (r *Registry) Suspended(namespace, tenant string) bool {
	return r.suspensions.tenants()[webhook.Scope{Namespace: namespace, Tenant: tenant}]
}

// SuspendedCount is how many tenants are suspended, in all namespaces.
func (r *Registry) SuspendedCount() int { return len(r.suspensions.tenants()) }

// forSending holds back, as if it were paused, the endpoint of a suspended tenant or of a namespace that is not confirmed.
func (r *Registry) forSending(e *Entry) *webhook.Endpoint {
	var reason string
	switch {
	case !r.identities.Confirmed(e.Namespace):
		reason = "The namespace's history is being checked against its ledger."
	case r.Suspended(e.Namespace, e.Tenant):
		reason = "The tenant is suspended."
	default:
		return &e.Endpoint
	}
	held := e.Endpoint
	held.Blocked = reason
	return &held
}

// ReadSuspensions brings Suspended up to date with the store. It must succeed once before anything is sent.
func (r *Registry) ReadSuspensions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, suspensionsTimeout)
	defer cancel()
	s := &r.suspensions
	s.reading.Lock()
	defer s.reading.Unlock()
	known, before := s.known.Load(), s.tenants()
	now, err := r.opts.Store.Suspensions(ctx, known)
	if err != nil || now == known {
		return err
	}
	s.known.Store(now)
	for _, tenants := range [...]map[webhook.Scope]bool{before, now.Tenants} {
		for tenant := range tenants {
			if before[tenant] != now.Tenants[tenant] {
				for _, e := range r.OfTenant(tenant.Namespace, tenant.Tenant) {
					r.opts.OnChange(e.ID)
				}
			}
		}
	}
	return nil
}

// FollowSuspensions reads them until ctx ends. While the store is down, those last read hold.
func (r *Registry) FollowSuspensions(ctx context.Context) {
	logThrottle := rate.Sometimes{Interval: time.Minute}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(suspensionsEvery):
		}
		if err := r.ReadSuspensions(ctx); err != nil && ctx.Err() == nil {
			logThrottle.Do(func() { r.opts.Logger.Error(err, "Cannot read which tenants are suspended; trying again") })
		}
	}
}

// SpreadSuspensions puts a change that has just committed into effect here, and gives any other replicas
// the time to read it. Whatever fails is made up for by FollowSuspensions.
func (r *Registry) SpreadSuspensions(ctx context.Context) {
	err := r.ReadSuspensions(ctx)
	if peers, peersErr := r.opts.Store.Peers(ctx); err != nil || peersErr != nil || len(peers) > 1 {
		select {
		case <-ctx.Done():
		case <-time.After(2 * suspensionsEvery):
		}
	}
}
