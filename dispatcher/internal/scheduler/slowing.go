package scheduler

import (
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// slowing is a lane's part in slowing down: it limits the requests in flight during an outage, and just after one.
// The store decides when the endpoint is slowed and how long each gap is.
type slowing struct {
	active bool
	// settings stands for the snapshot hashed. It is worked out only for an endpoint that is slowed.
	settings webhook.SettingsHash
	hashed   *webhook.Endpoint
	// allowance is how many requests may be in flight after slowing down has ended, or 0 for no limit.
	// Each success adds one, so it doubles with each round of requests.
	allowance int
}

// follow takes in the endpoint's state and snapshot.
func (s *slowing) follow(state *webhook.EndpointState, ep *webhook.Endpoint, inFlight int) {
	active := state.IsSlowed(&ep.Policy)
	switch {
	case active && s.hashed != ep:
		s.settings, s.hashed = webhook.SettingsOf(ep), ep
	case s.active && !active:
		// A request from before may end it, at a receiver that only refuses some. The others are then still in flight.
		*s = slowing{allowance: max(inFlight, 1)}
	}
	s.active = active
}

func (s *slowing) succeeded(maxConcurrency int) {
	if s.allowance >= maxConcurrency {
		s.allowance = 0
	} else if s.allowance > 0 {
		s.allowance++
	}
}

// limit returns how many of the endpoint's concurrent requests it may have now.
func (s *slowing) limit(concurrency int) int {
	switch {
	case s.active:
		return 1
	case s.allowance > 0:
		return min(concurrency, s.allowance)
	default:
		return concurrency
	}
}

// followSlowdown switches the window to probes and back. The window stays as it is until the requests from before
// are done, since one of them may yet succeed.
func (l *lane) followSlowdown() {
	if l.endpoint == nil {
		return
	}
	l.slowing.follow(&l.state, l.endpoint, l.inFlight)
	if probing := l.slowing.active && (l.window.probing || l.inFlight == 0); probing != l.window.probing {
		l.window.probing = probing
		l.window.reset()
	}
}

// inGap reports whether a slowed endpoint must wait, and has the lane woken when it need not.
func (l *lane) inGap(now time.Time) bool {
	if !l.slowing.active {
		return false
	}
	end := l.state.GapEnd(l.slowing.settings, now)
	if end.After(now) {
		l.wakeAt(end, now)
	}
	return end.After(now)
}

// storedSuccesses has the store count an upgraded endpoint's successes, once for all of a lane's requests.
// It is used outside the scheduler's mutex.
type storedSuccesses struct {
	once sync.Once
	err  error
}

// count precedes the record of a failure, so that the count is there before it matters and healthy endpoints cost no search.
func (c *storedSuccesses) count(l *lane, ep *webhook.Endpoint) error {
	c.once.Do(func() {
		c.err = l.s.persist(l.ctx, "counting stored successes", func() error { return l.s.opts.Store.CountStoredSuccesses(l.ctx, ep) })
	})
	return c.err
}
