// Package suspension keeps this replica's copy of the store's suspended tenants.
package suspension

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	readEvery   = 250 * time.Millisecond
	readTimeout = 5 * time.Second
)

// Tenants knows which tenants are suspended. It is safe for concurrent use.
type Tenants struct {
	Store *store.Store
	// OnChange is told of each tenant that has been suspended or resumed.
	OnChange func(webhook.Scope)

	// reading keeps an earlier read from replacing a later one.
	reading sync.Mutex
	known   atomic.Pointer[tenancy.Suspensions]
}

// All returns the suspended tenants of every namespace. The map must not be modified.
func (t *Tenants) All() map[webhook.Scope]bool {
	if known := t.known.Load(); known != nil {
		return known.Tenants
	}
	return nil
}

// Suspended reports whether a tenant is suspended.
func (t *Tenants) Suspended(namespace, tenant string) bool {
	return t.All()[webhook.Scope{Namespace: namespace, Tenant: tenant}]
}

// Count is how many tenants are suspended, in all namespaces.
func (t *Tenants) Count() int { return len(t.All()) }

// Read brings Suspended up to date with the store. It must succeed once before anything is sent.
func (t *Tenants) Read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	t.reading.Lock()
	defer t.reading.Unlock()
	known, before := t.known.Load(), t.All()
	now, err := t.Store.Tenancy.Suspensions(ctx, known)
	if err != nil || now == known {
		return err
	}
	t.known.Store(now)
	for _, tenants := range [...]map[webhook.Scope]bool{before, now.Tenants} {
		for tenant := range tenants {
			if before[tenant] != now.Tenants[tenant] {
				t.OnChange(tenant)
			}
		}
	}
	return nil
}

// Follow calls Read until ctx ends. While the store is down, those last read hold.
func (t *Tenants) Follow(ctx context.Context) {
	logThrottle := rate.Sometimes{Interval: time.Minute}
	for sleep.For(ctx, readEvery) {
		if err := t.Read(ctx); err != nil && ctx.Err() == nil {
			logThrottle.Do(func() {
				logr.FromContextOrDiscard(ctx).Error(err, "Cannot read which tenants are suspended; trying again")
			})
		}
	}
}

// Spread puts a change that has just committed into effect here, and gives any other replicas
// the time to read it. If this read fails, Follow makes the next.
func (t *Tenants) Spread(ctx context.Context) {
	err := t.Read(ctx)
	if peers, peersErr := t.Store.Queue.Peers(ctx); err != nil || peersErr != nil || len(peers) > 1 {
		sleep.For(ctx, 2*readEvery)
	}
}
