package maintenance

import (
	"cmp"
	"context"
	"time"

	"github.com/go-logr/logr"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

// Sweep fails the waiting deliveries of inactive endpoints. It runs on every replica, so that the one which
// commits a cut-off acts on it at once.
type Sweep struct {
	Store  Store
	Logger logr.Logger
}

// Run makes one pass.
func (s *Sweep) Run(ctx context.Context) error {
	began := time.Now()
	failed, err := s.Store.Sweep(ctx)
	if failed > 0 {
		s.Logger.Info("Failed the waiting deliveries of inactive endpoints", "deliveries", failed, "took", time.Since(began))
	}
	return err
}

// RollUp adds up usage. Replicas other than the leader step in when that is overdue.
type RollUp struct {
	Store    Store
	Election *Election
}

// Run makes one pass.
func (r *RollUp) Run(ctx context.Context) error {
	if !r.Election.Leads() {
		if lag, err := r.Store.UsageLag(ctx); err != nil || lag < rollUpOverdue {
			return err
		}
	}
	return r.Store.RollUp(ctx)
}

// Retention removes what is old, and gives the space back. It leaves doubted jumps of the clock out of every age.
type Retention struct {
	Store Store
	// Period is how long history is kept.
	Period time.Duration
	Watch  *clockjump.Watch
	Logger logr.Logger
}

// Run makes one pass. A step that fails does not keep the next from freeing space.
func (r *Retention) Run(ctx context.Context) error {
	began := time.Now()
	// Resting as long as it has worked, it takes half of the writer's time at most.
	rest := func(worked time.Duration) { time.Sleep(min(worked, time.Second)) }
	done, retainErr := r.Store.Retain(ctx, r.Watch.Cutoff(r.Period), rest)
	pruneErr := r.Store.Prune(ctx, r.Watch.Cutoff, rest)
	reclaimed, reclaimErr := r.Store.Reclaim(ctx, rest)
	log := r.Logger
	if done == (store.Retained{}) && reclaimed == 0 {
		log = log.V(1)
	}
	log.Info("Applied retention", "expiredDeliveries", done.ExpiredDeliveries, "removedEvents", done.RemovedEvents,
		"reclaimedBytes", reclaimed, "took", time.Since(began))
	return cmp.Or(retainErr, pruneErr, reclaimErr)
}
