package scheduler

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// linger is how long an idle lane keeps its lease. It is longer than any rate limit's gap, so the
// next holder cannot start too soon.
const linger = 30 * time.Second

// lane sends one endpoint's deliveries for as long as its lease lasts. Its methods run under the
// scheduler's mutex unless they say otherwise.
type lane struct {
	s      *Scheduler
	lease  store.Lease
	ctx    context.Context
	cancel context.CancelFunc

	state webhook.EndpointState
	epoch int64
	// endpoint is nil while the cache does not have it.
	endpoint *webhook.Endpoint
	window   window
	share    share
	// recovering counts the requests in flight that yield to live traffic.
	recovering int
	// limiter is nil without a rate limit.
	limiter *rate.Limiter
	// inherited is true if another holder may have started an attempt just before the lane opened.
	inherited bool
	// filtering lets one postponed filter run at a time. It is used outside the scheduler's mutex.
	filtering sync.Mutex

	timer    clock.Timer
	timerAt  time.Time
	lastUsed time.Time

	// A lane that is leaving starts nothing, and releases its lease, to successor if there is one, when
	// its requests are done.
	leaving, releasing, closed bool
	successor                  string
}

func (s *Scheduler) open(g store.Grant) *lane {
	l := &lane{s: s, lease: g.Lease, state: g.State, epoch: g.Epoch, inherited: g.Backlog, lastUsed: s.opts.Clock.Now()}
	ctx, cancel := context.WithCancel(g.Lease.Session.Context())
	detach := context.AfterFunc(s.ctx, cancel)
	l.ctx, l.cancel = ctx, func() { detach(); cancel() }
	l.window = window{memory: &s.memory, share: &l.share, held: map[int64]int{}}
	l.refresh()
	if g.Backlog {
		l.window.reset()
	}
	s.lanes[g.State.ID] = l
	return l
}

func (l *lane) update(g store.Grant) {
	if g.Epoch != l.epoch || g.State.Cutoff != l.state.Cutoff {
		l.window.reset()
	}
	l.state, l.epoch = g.State, g.Epoch
	if g.Backlog {
		l.window.markUnread()
	}
	now := l.s.opts.Clock.Now()
	for _, job := range g.Jobs {
		if l.mayStart() {
			l.window.offer(job)
			l.startRequests(now)
		} else {
			l.window.markUnread()
		}
	}
	l.advance()
}

// refresh reads the endpoint's snapshot.
func (l *lane) refresh() {
	l.endpoint, _ = l.s.opts.Endpoint(l.state.ID)
	if l.endpoint == nil {
		return
	}
	policy := &l.endpoint.Policy
	if policy.Ordered != l.window.ordered {
		l.window.ordered = policy.Ordered
		l.window.reset()
	}
	now, limit := l.s.opts.Clock.Now(), rate.Limit(policy.RatePerSecond)
	switch {
	case limit == 0:
		l.limiter = nil
	case l.limiter != nil:
		l.limiter.SetLimitAt(now, limit)
	default:
		if l.limiter = rate.NewLimiter(limit, 1); l.inherited {
			l.limiter.AllowN(now, 1)
		}
	}
}

// mayStart is false until the store has caught up with a new activation, since only the store knows
// what the last one cut off.
func (l *lane) mayStart() bool {
	ep := l.endpoint
	return ep != nil && !l.leaving && !l.closed && ep.Blocked == "" && ep.Refusal() == "" && l.state.Refusal() == "" &&
		ep.UID == l.state.UID && !ep.Activation.After(l.state.Activation)
}

// advance does whatever the lane can do now. Every change of its state ends with it.
func (l *lane) advance() {
	switch {
	case l.closed:
	case !l.lease.Session.Alive():
		l.s.logThrottle.Do(func() {
			l.s.opts.Logger.Info("The store could not be reached in time to renew the leases; their requests are cancelled and will be repeated")
		})
		l.close()
	case l.leaving:
		if l.share.active == 0 && !l.releasing {
			l.release()
		}
	case l.mayStart():
		now := l.s.opts.Clock.Now()
		l.startRequests(now)
		if plan, wanted := l.window.plan(now); wanted {
			state := l.state
			l.s.busy.Go(func() { l.load(plan, &state) })
		} else if l.window.retryAt.After(now) {
			l.wakeAt(l.window.retryAt, now)
		}
	case l.window.queued() > 0:
		// What cannot be sent should not take memory from other lanes.
		l.window.reset()
	}
}

func (l *lane) startRequests(now time.Time) {
	concurrency := l.endpoint.Policy.MaxConcurrency
	if l.window.ordered {
		concurrency = 1
	}
	for l.share.active < concurrency {
		// Recovery takes at most half of the slots, so live traffic finds one free.
		queue := l.window.next(l.recovering < max(concurrency/2, 1))
		if queue == nil || !l.lease.Session.Alive() {
			return
		}
		if !l.s.slots.free(&l.share) {
			l.s.slots.wait(l)
			return
		}
		if l.limiter != nil && !l.limiter.AllowN(now, 1) {
			short := 1 - l.limiter.TokensAt(now)
			l.wakeAt(now.Add(time.Duration(short/float64(l.limiter.Limit())*float64(time.Second))+time.Microsecond), now)
			return
		}
		r := request{job: queue.pop(), endpoint: l.endpoint, activation: l.state.Activation, slot: l.s.slots.take(&l.share)}
		if r.job.Recovered {
			l.recovering++
		}
		l.lastUsed = now
		l.s.busy.Go(func() { l.attempt(&r) })
	}
}

// wakeAt makes the lane advance no later than at.
func (l *lane) wakeAt(at, now time.Time) {
	if l.timer != nil {
		if l.timerAt.After(now) && !l.timerAt.After(at) {
			return
		}
		l.timer.Stop()
	}
	// A fake clock calls back under its own lock, which advance needs.
	l.timerAt, l.timer = at, l.s.opts.Clock.AfterFunc(at.Sub(now), func() {
		go func() {
			l.s.mu.Lock()
			defer l.s.mu.Unlock()
			if l.timerAt.Equal(at) {
				l.timer = nil
			}
			l.advance()
		}()
	})
}

// tidy lets go of a lane with nothing to do soon. It is also the safety net behind every wake-up.
func (l *lane) tidy() {
	now := l.s.opts.Clock.Now()
	l.window.full = l.window.full && l.window.bytes > 0
	idle := l.share.active == 0 && now.Sub(l.lastUsed) >= linger
	if idle && !l.leaving && (l.state.Refusal() != "" || l.window.quietUntil(now.Add(linger))) {
		l.leave("")
	}
	l.advance()
}

func (l *lane) leave(successor string) {
	l.leaving, l.successor = true, successor
	l.window.reset()
	l.advance()
}

// release hands the lease back. The store looks for work again as it does so, so the lane ignores
// what is granted meanwhile.
func (l *lane) release() {
	l.releasing = true
	view, successor := l.state.View, l.successor
	l.s.busy.Go(func() {
		// Only the end of the session, which frees the lease as well, can make this fail.
		_ = l.s.persist(l.ctx, "releasing a lease", func() error { return l.s.opts.Store.Release(l.ctx, l.lease, view, successor) })
		l.s.mu.Lock()
		defer l.s.mu.Unlock()
		l.close()
		l.s.leases.PollSoon()
	})
}

// close ends the lane and cancels its requests.
func (l *lane) close() {
	if l.closed {
		return
	}
	l.closed = true
	l.cancel()
	l.window.reset()
	if l.timer != nil {
		l.timer.Stop()
	}
	delete(l.s.lanes, l.state.ID)
}
