// Package maintenance runs the store's background passes, on one replica at a time.
package maintenance

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

const (
	catchUpEvery = time.Second
	// Usage is promised within 10 s, and a leader that has died keeps its place for longer. So the other
	// replicas roll up what has waited for rollUpOverdue.
	rollUpEvery, rollUpOverdue = 3 * time.Second, 5 * time.Second
	// sweepEvery finishes the sweep of a replica that died in the middle of one.
	sweepEvery = 10 * time.Second
	// retentionEvery is shorter for a retention period of less than four times as much.
	retentionEvery = time.Minute
)

// Options are all required.
type Options struct {
	Store     store.Maintenance
	Retention time.Duration
	Clock     clock.PassiveClock
	Logger    logr.Logger
}

type maintainer struct {
	Options

	// leads is true while this replica is the one that maintains the store. Two that both believe so for
	// a moment only do work twice.
	leads       atomic.Bool
	logThrottle rate.Sometimes
}

// Run makes the passes until ctx ends.
func Run(ctx context.Context, opts Options) {
	m := &maintainer{Options: opts, logThrottle: rate.Sometimes{Interval: 10 * time.Second}}
	m.logFailure(ctx, "electing the replica that maintains it", m.elect(ctx))
	var loops sync.WaitGroup
	loops.Go(func() { m.repeat(ctx, "electing the replica that maintains it", catchUpEvery, nil, m.elect) })
	loops.Go(func() {
		m.repeat(ctx, "queueing and indexing deliveries", catchUpEvery, m.Store.Growths(), m.ifLeading(m.Store.CatchUp))
	})
	loops.Go(func() {
		m.repeat(ctx, "failing the deliveries of inactive endpoints", sweepEvery, m.Store.Cutoffs(), m.sweep)
	})
	loops.Go(func() {
		m.repeat(ctx, "applying retention", min(retentionEvery, m.Retention/4), nil, m.ifLeading(m.retain))
	})
	loops.Go(func() { m.repeat(ctx, "rolling up usage", rollUpEvery, nil, m.rollUp) })
	loops.Wait()
}

type pass func(context.Context) error

func (m *maintainer) repeat(ctx context.Context, doing string, every time.Duration, signal <-chan struct{}, run pass) {
	for ctx.Err() == nil {
		m.logFailure(ctx, doing, run(ctx))
		select {
		case <-ctx.Done():
		case <-time.After(every):
		case <-signal:
		}
	}
}

func (m *maintainer) logFailure(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		m.logThrottle.Do(func() { m.Logger.Error(err, "The store failed; trying again", "doing", doing) })
	}
}

func (m *maintainer) ifLeading(run pass) pass {
	return func(ctx context.Context) error {
		if !m.leads.Load() {
			return nil
		}
		return run(ctx)
	}
}

// elect picks the first of the replicas that are not shutting down, which advertise a negative load.
func (m *maintainer) elect(ctx context.Context) error {
	peers, err := m.Store.Peers(ctx)
	if err != nil {
		return err
	}
	first := slices.IndexFunc(peers, func(p store.Peer) bool { return p.Busy >= 0 })
	leads := first >= 0 && peers[first].Session == m.Store.Cluster().Session().ID()
	if m.leads.Swap(leads) != leads && len(peers) > 1 {
		m.Logger.Info("Maintenance of the store has changed hands", "thisReplica", leads)
	}
	return nil
}

// sweep runs on every replica, so that the one which commits a cut-off acts on it at once.
func (m *maintainer) sweep(ctx context.Context) error {
	began := time.Now()
	failed, err := m.Store.Sweep(ctx)
	if failed > 0 {
		m.Logger.Info("Failed the waiting deliveries of inactive endpoints", "deliveries", failed, "took", time.Since(began))
	}
	return err
}

func (m *maintainer) rollUp(ctx context.Context) error {
	if !m.leads.Load() {
		if lag, err := m.Store.UsageLag(ctx); err != nil || lag < rollUpOverdue {
			return err
		}
	}
	return m.Store.RollUp(ctx)
}

func (m *maintainer) retain(ctx context.Context) error {
	began := time.Now()
	// Resting as long as it has worked, it takes half of the writer's time at most.
	rest := func(worked time.Duration) { time.Sleep(min(worked, time.Second)) }
	done, err := m.Store.Retain(ctx, m.Clock.Now().Add(-m.Retention), rest)
	var reclaimed int64
	if err == nil {
		reclaimed, err = m.Store.Reclaim(ctx, rest)
	}
	log := m.Logger
	if done == (store.Retained{}) && reclaimed == 0 {
		log = log.V(1)
	}
	log.Info("Applied retention", "expiredDeliveries", done.ExpiredDeliveries, "removedEvents", done.RemovedEvents,
		"reclaimedBytes", reclaimed, "took", time.Since(began))
	return err
}
