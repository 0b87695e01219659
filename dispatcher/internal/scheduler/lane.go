package scheduler

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/leasing"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// linger is how long an idle lane keeps its lease. It is longer than any rate limit's gap between two
// requests, so the next holder cannot break that limit by starting at once.
const linger = 30 * time.Second

// defaultLingering is how many lanes may be open before idle ones give their leases back early. With its row in the writer, each takes 2 kB.
const defaultLingering = 15_000

// phase is how far a lane is through its life. It only moves forward.
type phase uint8

const (
	// sending is the only phase in which requests start.
	sending phase = iota
	// draining waits for the requests in flight, before the lease is released.
	draining
	// releasing waits for the store to take the lease back.
	releasing
	// closed has lost or released its lease, and the scheduler no longer lists it.
	closed
)

// liveQuiet is how long after a live request a recovery keeps to half of an endpoint's concurrency.
const liveQuiet = time.Second

// lane sends one endpoint's deliveries for as long as its lease lasts. Its methods run under the
// scheduler's mutex unless they say otherwise.
type lane struct {
	s      *Scheduler
	lease  queue.Lease
	ctx    context.Context
	cancel context.CancelFunc

	phase phase
	// successor is the session to which the lease goes when it is released, or empty for none.
	successor string

	state webhook.EndpointState
	epoch int64
	// endpoint is nil while the cache does not have it.
	endpoint *webhook.Endpoint
	window   window
	// batchCap is read from the store once, since only the holder of the lease changes it.
	batchCap webhook.BatchCap
	// owner is replaced and never changed, since charges point at it.
	owner                  *fair.Owner
	slotClaim, memoryClaim claim

	slowing   slowing
	successes storedSuccesses

	health receiverHealth
	// inFlight counts the requests that hold a slot.
	inFlight int
	// provenConcurrency is how many requests the lane may have, besides its first, while slots are scarce.
	// Each answer adds one, and a timeout resets it.
	provenConcurrency int
	connections       connections
	// busySince is the uptime at which the lane last got work while it had none, and answeredAt that at which
	// its latest attempt was recorded.
	busySince, answeredAt time.Duration
	// liveAt is when the last request started that was not part of a recovery.
	liveAt time.Time
	// recovering counts the requests in flight that yield to live traffic.
	recovering int
	// limiter is nil without a rate limit.
	limiter *rate.Limiter
	// openedWithBacklog means that another holder may have started an attempt just before the lane opened.
	openedWithBacklog bool
	// evaluating is held while a postponed filter runs and during the pause after a filter or a transform, so that
	// concurrent requests cannot multiply the endpoint's share of the CPU. It is used outside the scheduler's mutex.
	evaluating sync.Mutex

	timer    clock.Timer
	timerAt  time.Time
	lastUsed time.Time
}

func (s *Scheduler) open(g queue.Grant) *lane {
	l := &lane{s: s, lease: g.Lease, state: g.State, epoch: g.Epoch, batchCap: g.BatchCap, openedWithBacklog: g.Backlog, lastUsed: s.opts.Clock.Now()}
	l.ctx, l.cancel = context.WithCancel(g.Lease.Session.Context())
	l.window.lane, l.slotClaim.lane, l.memoryClaim.lane = l, l, l
	l.owner = &fair.Owner{Namespace: g.State.Namespace, Member: g.State.ID}
	l.health, l.busySince = s.answered.health(&g.State), uptime()
	s.journal.Note(leasing.Taken, &l.state.EndpointLifecycle, "")
	l.refresh()
	if g.Backlog {
		l.window.reset()
	}
	s.lanes[g.State.ID] = l
	return l
}

// update takes in the state and the new deliveries that a commit has granted.
func (l *lane) update(g queue.Grant) {
	if l.window.empty() {
		l.busySince = uptime()
	}
	if g.Epoch != l.epoch || g.State.Cutoff != l.state.Cutoff {
		l.window.reset()
	}
	l.state, l.epoch = g.State, g.Epoch
	l.followSlowdown()
	switch {
	case g.OnlyRecovered:
		l.window.unread |= recoveredQueue
	case g.Backlog:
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
	if l.owner.Tenant != l.endpoint.Tenant {
		l.owner = &fair.Owner{Namespace: l.state.Namespace, Tenant: l.endpoint.Tenant, Member: l.state.ID}
	}
	l.followSlowdown()
	policy := &l.endpoint.Policy
	if policy.Ordered != l.window.ordered {
		l.window.ordered = policy.Ordered
		l.window.reset()
	}
	batchedBefore := l.window.batch.MaxEvents > 0
	l.window.batch = l.batchCap.Limits(l.endpoint)
	if batchedBefore != (policy.Batch.MaxEvents > 0) {
		l.window.reset()
	}
	now, limit := l.s.opts.Clock.Now(), rate.Limit(policy.RatePerSecond)
	switch {
	case limit == 0:
		l.limiter = nil
	case l.limiter != nil:
		l.limiter.SetLimitAt(now, limit)
	default:
		l.limiter = rate.NewLimiter(limit, 1)
		if l.openedWithBacklog {
			l.limiter.AllowN(now, 1)
		}
	}
}

// mayStart reports whether the lane may send at all. After a reactivation it waits for the store to catch up,
// since only the store knows which deliveries the disabling has cut off.
func (l *lane) mayStart() bool {
	ep := l.endpoint
	return ep != nil && l.phase == sending && ep.Blocked == "" && ep.Refusal() == "" && l.state.Refusal() == "" &&
		ep.UID == l.state.UID && !ep.Activation.After(l.state.Activation)
}

// advance does whatever the lane can do now. Every change of its state ends with it.
func (l *lane) advance() {
	switch {
	case l.phase == closed:
	case !l.lease.Session.Alive():
		l.s.logThrottle.Do(func() {
			l.s.opts.Logger.Info("The store could not be reached in time to renew the leases; their requests are cancelled and will be repeated")
		})
		l.close()
	case l.phase == releasing:
	case l.phase == draining:
		if l.inFlight == 0 {
			l.release()
		}
	case l.mayStart():
		now := l.s.opts.Clock.Now()
		l.startRequests(now)
		if l.window.wantsLoad(now) {
			l.s.loads.request(l)
		} else if l.window.retryAt.After(now) {
			l.wakeAt(l.window.retryAt, now)
		}
	case l.window.queued() > 0 || l.window.granted.amount > 0:
		// What cannot be sent should not take memory from other lanes.
		l.window.reset()
	}
}

func (l *lane) startRequests(now time.Time) {
	for queue := l.startable(now); queue != nil; queue = l.startable(now) {
		slot, ok := l.s.slots.acquire(&l.slotClaim, 1, l.inFlight > 0)
		if !ok {
			return
		}
		l.start(queue, slot, now)
	}
	l.slotClaim.withdraw()
}

// grantSlot starts one request. For the next, the lane waits its turn again.
func (l *lane) grantSlot(slot charge) {
	now := l.s.opts.Clock.Now()
	var queue *fifo[webhook.Job]
	if l.mayStart() {
		queue = l.startable(now)
	}
	if queue == nil {
		l.s.slots.give(slot)
		return
	}
	l.start(queue, slot, now)
	l.advance()
}

// startable returns the queue whose first job needs nothing but a slot to start, or nil.
func (l *lane) startable(now time.Time) *fifo[webhook.Job] {
	concurrency := l.slowing.limit(l.endpoint.Policy.MaxConcurrency)
	if l.window.ordered {
		concurrency = 1
	}
	// Slots are scarce once an eighth is in use. A receiver that hangs then ties up only as many as it has answered before.
	scarce := l.s.slots.used()*8 >= l.s.opts.MaxRequests
	if l.inFlight >= concurrency || scarce && l.inFlight > l.provenConcurrency || l.inGap(now) {
		return nil
	}
	queue := l.window.next(l.recovering < l.recoveryLimit(concurrency, now), now)
	if queue == nil || !l.lease.Session.Alive() {
		return nil
	}
	if scarce {
		if delay := l.connections.delay(l.window.queued(), now.Sub(l.lastUsed)); delay > 0 {
			l.wakeAt(now.Add(min(delay, worthAConnection)), now)
			return nil
		}
	}
	if l.limiter != nil {
		if short := 1 - l.limiter.TokensAt(now); short > 0 {
			l.wakeAt(now.Add(time.Duration(short/float64(l.limiter.Limit())*float64(time.Second))+time.Microsecond), now)
			return nil
		}
	}
	return queue
}

// recoveryLimit leaves live traffic half of the endpoint's concurrency, and one request while there is none.
func (l *lane) recoveryLimit(concurrency int, now time.Time) int {
	if l.health == answering && now.Sub(l.liveAt) >= liveQuiet {
		return max(concurrency-1, 1)
	}
	return max(concurrency/2, 1)
}

func (l *lane) start(from *fifo[webhook.Job], slot charge, now time.Time) {
	if l.limiter != nil {
		l.limiter.ReserveN(now, 1)
	}
	r := &request{lane: l, slot: slot, tick: l.s.pacer.begin(), probe: l.slowing.settings, successesUncounted: l.state.SuccessesUncounted}
	r.Outcome = queue.Outcome{Lease: l.lease, Endpoint: l.endpoint, Activation: l.state.Activation, Job: (*from)[0]}
	if l.window.batch.MaxEvents > 0 {
		r.gathered = l.window.gather(from)
	} else {
		from.pop()
	}
	if r.Job.Recovered {
		l.recovering++
	} else {
		l.liveAt = now
	}
	l.inFlight++
	l.connections.begin()
	l.lastUsed = now
	l.s.workers.start(r)
}

// unprovenInFlight counts the requests in flight to a receiver that is not known to answer.
func (l *lane) unprovenInFlight() int {
	if l.health == answering {
		return 0
	}
	return l.inFlight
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

// maintain runs periodically. It frees an idle lane's memory, and its lease if nothing is due soon. It also
// advances the lane, so a missed wake-up costs one period at most.
func (l *lane) maintain() {
	now := l.s.opts.Clock.Now()
	if len(l.window.held) == 0 && l.window.load != loadRunning {
		// A map and a queue keep the room of their busiest moment.
		l.window.held, l.window.ready, l.window.recovered = nil, nil, nil
	}
	if c := &l.memoryClaim; c.amount > 0 && l.s.memory.admissionVerdict(l, c.amount) == admitted {
		l.s.memory.hand(c, nil)
	}
	if l.phase == sending && l.hasLingered(now) && (l.state.Refusal() != "" || l.window.quietUntil(now.Add(linger))) {
		l.drain("")
	}
	l.advance()
}

// hasLingered reports whether the lane has been idle for long enough to close. While too many are open, a second
// is enough, which is the longest gap of a rate limit.
func (l *lane) hasLingered(now time.Time) bool {
	idle, crowded := now.Sub(l.lastUsed), len(l.s.lanes)-l.s.leaving > l.s.opts.Lingering
	return l.inFlight == 0 && (idle >= linger || crowded && idle >= time.Second)
}

// drain stops the lane from starting requests, and has it release its lease when those in flight are done.
func (l *lane) drain(successor string) {
	if l.phase == sending {
		l.s.leaving++
	}
	l.phase, l.successor = max(l.phase, draining), successor
	l.window.reset()
	l.advance()
}

// release hands the lease back. The store looks for work again as it does so, so the lane ignores
// what is granted meanwhile.
func (l *lane) release() {
	l.phase = releasing
	lifecycle, successor := l.state.EndpointLifecycle, l.successor
	l.s.busy.Go(func() {
		// Only the end of the session, which frees the lease as well, can make this fail.
		err := l.s.persist(l.ctx, "releasing a lease", func() error { return l.s.opts.Store.Release(l.ctx, l.lease, lifecycle, successor) })
		l.s.mu.Lock()
		defer l.s.mu.Unlock()
		switch {
		case err != nil:
			l.close()
		case successor != "":
			l.end(leasing.HandedOver)
		default:
			l.end(leasing.Released)
		}
		l.s.leases.PollSoon()
	})
}

// close ends a lane that has not released its lease.
func (l *lane) close() { l.end(leasing.Lost) }

// end cancels the lane's requests and removes it from the scheduler.
func (l *lane) end(how leasing.Change) {
	if l.phase == closed {
		return
	}
	if l.phase != sending {
		l.s.leaving--
	}
	l.phase = closed
	l.cancel()
	l.window.reset()
	if l.timer != nil {
		l.timer.Stop()
	}
	delete(l.s.lanes, l.state.ID)
	l.s.answered.remember(l.state.ID, l.health)
	l.s.journal.Note(how, &l.state.EndpointLifecycle, l.successor)
}
