package maintenance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

// Sweep fails the waiting deliveries of inactive endpoints. It runs on every replica, so that the one which
// commits a cut-off acts on it at once.
type Sweep struct {
	Store  *queue.Queue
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
	Store    *usage.Meter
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
	Store *retention.Retention
	// Period is how long history is kept at most.
	Period time.Duration
	// NamespacePeriod may be nil.
	NamespacePeriod retention.NamespacePeriod
	Watch           *clockjump.Watch
	Logger          logr.Logger
}

// Run makes one pass. A step that fails does not keep the next from freeing space.
func (r *Retention) Run(ctx context.Context) error {
	began := time.Now()
	done, retainErr := r.Store.Retain(ctx, r.Watch.Cutoff(r.Period), retention.Throttle)
	shorter, shorterErr := r.Store.RetainShorter(ctx, r.NamespacePeriod, r.Watch.Cutoff, retention.Throttle)
	done.ExpiredDeliveries += shorter.ExpiredDeliveries
	done.RemovedEvents += shorter.RemovedEvents
	pruneErr := r.Store.Prune(ctx, r.Watch.Cutoff, retention.Throttle)
	reclaimed, reclaimErr := r.Store.Reclaim(ctx, retention.Throttle)
	log := r.Logger
	if done == (retention.Retained{}) && reclaimed == 0 {
		log = log.V(1)
	}
	log.Info("Applied retention", "expiredDeliveries", done.ExpiredDeliveries, "removedEvents", done.RemovedEvents,
		"reclaimedBytes", reclaimed, "took", time.Since(began))
	return cmp.Or(retainErr, shorterErr, pruneErr, reclaimErr)
}

// ResumeWatch has a watch compare the clock with the store's record. It must precede the store's first write.
func ResumeWatch(ctx context.Context, st *store.Store, watch *clockjump.Watch) error {
	record, err := st.Retention.ClockRecord(ctx)
	if err == nil {
		watch.Resume(record)
	}
	return err
}

// ClockKeeper shares one record of the clock between replicas and across restarts. The leader saves it, and the
// others resume from it. So a replica whose clock is wrong still doubts that on the day when it comes to lead.
type ClockKeeper struct {
	Store    *store.Store
	Watch    *clockjump.Watch
	Election *Election
	Logger   logr.Logger

	// logged is the sum of the doubted jumps that the log last told of.
	logged time.Duration
}

// Run makes one pass.
func (k *ClockKeeper) Run(ctx context.Context) error {
	record := k.Watch.Record()
	if doubted := record.Doubted(); (doubted - k.logged).Abs() > clockjump.Tolerance {
		k.logged = doubted
		if doubted == 0 {
			k.Logger.Info("The clock is trusted again")
		} else {
			k.Logger.Info("The clock has jumped, differs from another replica's, or no dispatcher ran for a while; retention does not count that time yet",
				"by", doubted.Round(time.Second))
		}
	}
	if k.Election.Leads() {
		return k.Store.Retention.SaveClockRecord(ctx, record)
	}
	return ResumeWatch(ctx, k.Store, k.Watch)
}

// RetryRedater keeps retries from waiting for a time that only a wrong clock has given them.
type RetryRedater struct {
	Store    *queue.Queue
	Clock    clock.PassiveClock
	Election *Election
	Logger   logr.Logger

	// sessions are the replicas, and readAt the clock's reading, as of the latest pass that succeeded.
	sessions []string
	readAt   time.Time
}

// Run makes one pass.
func (r *RetryRedater) Run(ctx context.Context) error {
	sessions, now := r.Election.sessions(), r.Clock.Now().Round(0)
	// A peer whose clock is ahead sends its own retries on time. Moving them would make it send them at once, again and
	// again. So endpoints that nobody holds are left alone, unless the clock that dated them may be gone.
	unheld := len(sessions) <= 1 || !slices.Equal(sessions, r.sessions) || now.Before(r.readAt)
	moved, err := r.Store.RedateRetries(ctx, r.Clock, unheld)
	if moved > 0 {
		r.Logger.Info("Moved retries that were scheduled while a clock was ahead of this one", "deliveries", moved)
	}
	if err == nil {
		r.sessions, r.readAt = sessions, now
	}
	return err
}
