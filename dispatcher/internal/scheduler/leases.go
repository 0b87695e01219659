package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

const (
	pollEvery = time.Second
	// lookahead leases an endpoint before its retry is due, so that the lane's timer starts it on time.
	lookahead = 3 * pollEvery
	// orphansEvery is slower than pollEvery because that query reads every endpoint.
	orphansEvery = 4 * time.Second
	// pollGap keeps a run of releases or hand-overs from causing a poll each.
	pollGap = 20 * time.Millisecond

	balanceEvery = 3 * time.Second
	// departing is advertised by a dispatcher that wants no more endpoints.
	departing = -1
)

func (s *Scheduler) pollSoon() {
	select {
	case s.poll <- struct{}{}:
	default:
	}
}

// claim leases the endpoints that have work and no lane.
func (s *Scheduler) claim(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var orphansAt time.Time
	for ctx.Err() == nil {
		orphans := time.Since(orphansAt) >= orphansEvery
		if err := s.claimOnce(ctx, orphans); err != nil && ctx.Err() == nil {
			s.logThrottled(err, "looking for due deliveries")
		} else if orphans {
			orphansAt = time.Now()
		}
		sleep(ctx, pollGap)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-s.poll:
		}
	}
}

func (s *Scheduler) claimOnce(ctx context.Context, orphans bool) error {
	views, err := s.opts.Store.Due(ctx, s.opts.Clock.Now().Add(lookahead))
	if err != nil {
		return err
	}
	if orphans {
		more, err := s.opts.Store.Orphans(ctx)
		if err != nil {
			return err
		}
		views = append(views, more...)
	}
	// Asked for together, the leases share commits.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(128)
	for _, view := range views {
		group.Go(func() error { return s.opts.Store.Acquire(ctx, view) })
	}
	return group.Wait()
}

// balance passes endpoints to the peers that have fewer busy ones than the average.
func (s *Scheduler) balance(ctx context.Context) {
	for sleep(ctx, balanceEvery); ctx.Err() == nil; sleep(ctx, balanceEvery) {
		peers, err := s.opts.Store.Peers(ctx)
		if err != nil {
			if ctx.Err() == nil {
				s.logThrottled(err, "listing the other replicas")
			}
			continue
		}
		s.opts.Store.Cluster().Advertise(s.rebalance(peers))
	}
}

// rebalance returns how many busy lanes it has kept.
func (s *Scheduler) rebalance(peers []store.Peer) int {
	self := s.opts.Store.Cluster().Session().ID()
	peers = slices.DeleteFunc(peers, func(p store.Peer) bool { return p.Session == self || p.Busy == departing })

	s.mu.Lock()
	defer s.mu.Unlock()
	var busy []*lane
	now := s.opts.Clock.Now()
	for _, l := range s.lanes {
		if !l.leaving && (l.share.active > 0 || now.Sub(l.lastUsed) < balanceEvery) {
			busy = append(busy, l)
		}
	}
	// The peers' figures do not yet show the last hand-over, so the round after one only reports.
	if s.settling {
		s.settling = false
		return len(busy)
	}
	successors := successors(len(busy), peers)
	if s.settling = len(successors) > 0; s.settling {
		// A lane stands still until its requests are done, so the quickest to drain go first.
		slices.SortFunc(busy, func(a, b *lane) int {
			return cmp.Or(cmp.Compare(a.share.active-a.share.trusted, b.share.active-b.share.trusted), cmp.Compare(a.share.active, b.share.active))
		})
	}
	for i, successor := range successors {
		busy[i].leave(successor)
	}
	return len(busy) - len(successors)
}

// successors names a peer for each lane to pass on. A surplus of up to a tenth is not worth moving.
func successors(own int, peers []store.Peer) []string {
	total := own
	for _, p := range peers {
		total += p.Busy
	}
	fair := (total + len(peers)) / (len(peers) + 1)
	if own <= fair+fair/10 {
		return nil
	}
	var sessions []string
	for ; own > fair; own-- {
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
