// Package leasing decides which replica sends what: it claims the endpoints that have work and no
// holder, and passes some on when this replica has more than its share.
package leasing

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	pollEvery = time.Second
	// lookahead leases an endpoint before its retry is due, so that the lane's timer starts it on time.
	lookahead = 3 * pollEvery
	// orphansEvery is how often to look for endpoints whose holder has died. That query reads every endpoint.
	orphansEvery = 4 * time.Second
	// pollGap keeps a run of releases or hand-overs from causing a poll each.
	pollGap = 20 * time.Millisecond

	balanceEvery = 3 * time.Second
	// departing is advertised by a dispatcher that wants no more endpoints.
	departing = -1
)

// Lanes is what sends for the leases that this replica holds.
type Lanes interface {
	// Wake has an endpoint's lane read the store. It does nothing if there is no such lane.
	Wake(endpointID string)
	// HandOver calls choose with the number of lanes that have sent within the period, and passes one
	// of them to each session that it returns. It returns how many it has kept.
	HandOver(period time.Duration, choose func(busy int) []string) int
}

// Store is what leasing needs of the store's queue.
type Store interface {
	Due(ctx context.Context, by time.Time) ([]webhook.EndpointLifecycle, error)
	Orphans(ctx context.Context) ([]webhook.EndpointLifecycle, error)
	Acquire(ctx context.Context, v webhook.EndpointLifecycle) error
	Drain()
	Cluster() store.Cluster
	Peers(ctx context.Context) ([]store.Peer, error)
}

// Options are all required.
type Options struct {
	Store  Store
	Lanes  Lanes
	Clock  clock.PassiveClock
	Logger logr.Logger
}

// Manager takes leases and balances them. The leases themselves arrive through the store's Grant hook.
type Manager struct {
	opts Options
	poll chan struct{}
	// logThrottle keeps a store outage from flooding the log.
	logThrottle rate.Sometimes
	// justHandedOver is true for one round of balancing after lanes have been passed on.
	justHandedOver bool
}

// New returns a manager that does nothing before Run.
func New(opts Options) *Manager {
	return &Manager{opts: opts, poll: make(chan struct{}, 1), logThrottle: rate.Sometimes{Interval: 10 * time.Second}}
}

// Run claims and balances until ctx ends. It then stops the store from taking leases, and the peers from passing any.
func (m *Manager) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { m.claim(ctx) })
	loops.Go(func() { m.balance(ctx) })
	m.listen(ctx)
	loops.Wait()
	m.opts.Store.Drain()
	m.opts.Store.Cluster().Advertise(departing)
}

// listen wakes the lanes whose deliveries another replica has added or changed. The poll opens a lane that is missing,
// and tells one that exists of a retry, a cancellation or an ended gap.
func (m *Manager) listen(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case id := <-m.opts.Store.Cluster().Woken():
			m.opts.Lanes.Wake(id)
			m.PollSoon()
		}
	}
}

// PollSoon brings the next look for due work forward.
func (m *Manager) PollSoon() {
	select {
	case m.poll <- struct{}{}:
	default:
	}
}

// claim leases the endpoints that have work and no lane.
func (m *Manager) claim(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var orphansAt time.Time
	for ctx.Err() == nil {
		orphans := time.Since(orphansAt) >= orphansEvery
		if err := m.claimOnce(ctx, orphans); err != nil && ctx.Err() == nil {
			m.logThrottled(err, "looking for due deliveries")
		} else if orphans {
			orphansAt = time.Now()
		}
		sleep.For(ctx, pollGap)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-m.poll:
		}
	}
}

func (m *Manager) claimOnce(ctx context.Context, orphans bool) error {
	endpoints, err := m.opts.Store.Due(ctx, m.opts.Clock.Now().Add(lookahead))
	if err != nil {
		return err
	}
	if orphans {
		more, err := m.opts.Store.Orphans(ctx)
		if err != nil {
			return err
		}
		endpoints = append(endpoints, more...)
	}
	// The leases are asked for concurrently, so that they share commits.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(128)
	for _, ep := range endpoints {
		group.Go(func() error { return m.opts.Store.Acquire(ctx, ep) })
	}
	return group.Wait()
}

// balance passes endpoints to the peers that have fewer busy ones than the average.
func (m *Manager) balance(ctx context.Context) {
	for sleep.For(ctx, balanceEvery) {
		peers, err := m.opts.Store.Peers(ctx)
		if err != nil {
			if ctx.Err() == nil {
				m.logThrottled(err, "listing the other replicas")
			}
			continue
		}
		m.opts.Store.Cluster().Advertise(m.rebalance(peers))
	}
}

// rebalance hands over the lanes beyond this replica's share, and returns how many busy ones it has kept.
func (m *Manager) rebalance(peers []store.Peer) int {
	self := m.opts.Store.Cluster().Session().ID()
	peers = slices.DeleteFunc(peers, func(p store.Peer) bool { return p.Session == self || p.Busy == departing })
	return m.opts.Lanes.HandOver(balanceEvery, func(busy int) (sessions []string) {
		// The peers' figures do not yet show the last hand-over, so the round after one only reports.
		if !m.justHandedOver {
			sessions = successors(busy, peers)
		}
		m.justHandedOver = len(sessions) > 0
		return sessions
	})
}

// successors names a peer for each lane to pass on. A surplus of up to a tenth is not worth moving.
func successors(own int, peers []store.Peer) []string {
	total := own
	for _, p := range peers {
		total += p.Busy
	}
	share := (total + len(peers)) / (len(peers) + 1)
	if own <= share+share/10 {
		return nil
	}
	var sessions []string
	for ; own > share; own-- {
		least := 0
		for i := range peers {
			if peers[i].Busy < peers[least].Busy {
				least = i
			}
		}
		peers[least].Busy++
		sessions = append(sessions, peers[least].Session)
	}
	return sessions
}

func (m *Manager) logThrottled(err error, doing string) {
	m.logThrottle.Do(func() { m.opts.Logger.Error(err, "The store failed; trying again", "doing", doing) })
}
