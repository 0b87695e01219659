package service

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// maxErasures is how many a replica runs at once. The others wait in the store.
	maxErasures         = 12
	resumeErasuresEvery = 2 * time.Second
)

// erasers is the erasures that this replica runs. They belong to no request.
type erasers struct {
	mu sync.Mutex
	// ctx is nil while none may start.
	ctx     context.Context
	shares  *fair.Shares
	running map[store.ErasureKey]*erasing
	all     sync.WaitGroup

	logThrottle rate.Sometimes
}

// erasing is one run. err may be read once ended is closed.
type erasing struct {
	ended chan struct{}
	err   error
}

func (e *erasers) open(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ctx = ctx
}

func (e *erasers) close() {
	e.mu.Lock()
	e.ctx = nil
	e.mu.Unlock()
	e.all.Wait()
}

// start returns the run that is under way, or a new one, or nil if the namespace's share is taken.
func (e *erasers) start(key store.ErasureKey, work func(context.Context) error) *erasing {
	e.mu.Lock()
	defer e.mu.Unlock()
	ctx, owner := e.ctx, fair.Owner{Namespace: key.Namespace, Tenant: key.Tenant}
	if e.running[key] != nil || ctx == nil || !e.shares.Admits(owner, 1) {
		return e.running[key]
	}
	run := &erasing{ended: make(chan struct{})}
	e.running[key] = run
	e.shares.Take(owner, 1)
	e.all.Go(func() {
		defer close(run.ended)
		run.err = work(ctx)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.running, key)
		e.shares.Give(owner, 1)
	})
	return run
}

// resumeErasures starts those that wait for a turn, have failed, or have lost their replica.
func (s *Service) resumeErasures(ctx context.Context) error {
	unfinished, err := s.store.UnfinishedErasures(ctx)
	if err != nil {
		return err
	}
	var oldest time.Duration
	for _, e := range unfinished {
		oldest = max(oldest, s.clock.Since(e.BeganAt))
	}
	s.tenancy.metrics.OldestErasure(oldest)
	for _, e := range unfinished {
		if _, err := s.startErasure(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// startErasure returns nil for one that cannot run here now.
func (s *Service) startErasure(ctx context.Context, e store.Erasure) (*erasing, error) {
	// Without a list of the namespace's endpoints, the tenant would seem to have none. A history that has been set aside really has none.
	if e.Offboard && !webhook.IsSetAside(e.Namespace) && !s.registry.Serves(e.Namespace) {
		return nil, nil
	}
	if own, err := s.store.ClaimErasure(ctx, &e); !own {
		return nil, err
	}
	return s.tenancy.erasers.start(e.ErasureKey, func(ctx context.Context) error {
		err := s.runErasure(ctx, e.ErasureKey)
		if err != nil && ctx.Err() == nil {
			s.tenancy.erasers.logThrottle.Do(func() {
				klog.FromContext(ctx).Error(err, "An erasure has not finished; trying again", "namespace", e.Namespace, "tenant", e.Tenant)
			})
		}
		return err
	}), nil
}

// runErasure can be cut off and repeated at any step.
func (s *Service) runErasure(ctx context.Context, key store.ErasureKey) error {
	// The row is read afresh: one that has finished meanwhile must not take the endpoints of a tenant who is back.
	e, err := s.store.Erasure(ctx, key)
	if err != nil || e.Round == 0 || !e.FinishedAt.IsZero() {
		return err
	}
	// The events go even while the API server is down. The second pass finds an endpoint that was being made.
	_ = s.offboardEndpoints(ctx, &e)
	if err := s.store.RunErasure(ctx, &e); err != nil || e.Event != 0 {
		return err
	}
	if err := s.offboardEndpoints(ctx, &e); err != nil {
		return err
	}
	return s.store.FinishErasure(ctx, &e)
}

func (s *Service) endpointsToOffboard(of webhook.Scope) (endpoints []*registry.Entry) {
	for _, e := range s.registry.OfTenant(of.Namespace, of.Tenant) {
		if madeByREST(e) && e.Object.DeletionTimestamp == nil {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

// offboardEndpoints returns once the cache has lost the tenant's REST-made endpoints.
func (s *Service) offboardEndpoints(ctx context.Context, erasure *store.Erasure) error {
	if !erasure.Offboard {
		return nil
	}
	endpoints := s.endpointsToOffboard(erasure.Scope)
	for _, e := range endpoints {
		err := s.write(ctx, func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, e.Object.DeepCopy(), client.Preconditions{UID: &e.Object.UID})
		})
		if err == nil {
			s.auditOffboarded(ctx, erasure, e)
		} else if webhook.KindOf(err) != webhook.NotFound {
			return err
		}
	}
	for _, e := range endpoints {
		left, err := s.await(ctx, e.Namespace, e.Name, func(now *registry.Entry) bool {
			return now == nil || now.UID != e.UID || now.Object.DeletionTimestamp != nil
		})
		if err != nil {
			return err
		}
		if left == nil {
			s.deleteOwnedSecrets(ctx, e.Object)
		}
	}
	return nil
}

// auditOffboarded records the deletion of an endpoint in the name of whoever asked for the offboarding.
func (s *Service) auditOffboarded(ctx context.Context, erasure *store.Erasure, e *registry.Entry) {
	asker := Request{s: s, caller: auth.Recorded(erasure.Namespace, erasure.Actor)}
	asker.auditEndpoint(ctx, e.Object, nil)
}
