// Package scheduler decides which delivery is attempted when. Each endpoint that this dispatcher
// has leased gets a lane, which keeps a small window of the backlog in memory and applies the
// endpoint's concurrency, rate and order. Lanes share a cap on requests and on bytes.
//
// One mutex guards all lanes. Nothing that waits (a query, a request, a commit) runs under it.
package scheduler

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/leasing"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	maintainEvery = time.Second
	// roundsPerSummary is how many rounds of maintenance pass between two summaries of leases in the log.
	roundsPerSummary = 10
)

// Store is what sending needs of the store's queue: leases, waiting deliveries and outcomes.
type Store interface {
	leasing.Store

	Release(ctx context.Context, lease queue.Lease, v webhook.EndpointLifecycle, successor string) error
	Waiting(ctx context.Context, endpointID string, line queue.Line, after int64, limit int) ([]queue.Ticket, error)
	Probes(ctx context.Context, q queue.ProbeQuery) ([]queue.Ticket, error)
	CountStoredSuccesses(ctx context.Context, ep *webhook.Endpoint) error
	Jobs(ctx context.Context, positions []int64) ([]webhook.Job, error)
	Record(ctx context.Context, o *queue.Outcome) error
	Reject(ctx context.Context, lease queue.Lease, ep *webhook.Endpoint, position int64, reason string) error
	Batches(ctx context.Context, endpointID string, positions []int64) (map[int64]*webhook.Batch, error)
	Regroup(ctx context.Context, lease queue.Lease, ep *webhook.Endpoint, g queue.Regrouping) error
	SplitBatch(ctx context.Context, lease queue.Lease, v webhook.EndpointLifecycle, split queue.Split) error
	RecordBatch(ctx context.Context, batch *webhook.Batch, members []queue.Outcome) error
}

// Options are required unless they say otherwise.
type Options struct {
	Store Store
	// Endpoint returns the current snapshot, or false for an endpoint that the cache does not have.
	Endpoint func(id string) (*webhook.Endpoint, bool)
	Send     func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt
	Clock    clock.WithDelayedExecution
	Logger   logr.Logger
	// ReserveDecoding waits for the memory in which a postponed filter or a transform decodes a payload. It fails only when ctx ends.
	ReserveDecoding func(ctx context.Context, owner fair.Owner, size int) (release func(), err error)
	// MaxRequests caps the requests in flight over all endpoints.
	MaxRequests int
	// MaxPayloadBytes caps what a transform gives.
	MaxPayloadBytes int
	// Lingering is how many lanes may be open before idle ones close early. It is 15,000 if unset.
	Lingering int
	// Grace is how long requests in flight may take to finish at shutdown.
	Grace time.Duration
	// Waited is called after each wait for a slot or for memory. It may be nil.
	Waited fair.Observer
	// Transformed is called with the outcome of each transform. It may be nil.
	Transformed func(error)
}

// Scheduler runs the lanes. Give its Grant method to the store as a hook.
type Scheduler struct {
	opts    Options
	busy    sync.WaitGroup
	leases  *leasing.Manager
	journal leasing.Journal
	workers workers
	bodies  bodies
	// logThrottle keeps a store outage from flooding the log.
	logThrottle rate.Sometimes

	mu       sync.Mutex
	lanes    map[string]*lane
	slots    resource
	pacer    pacer
	loads    loads
	answered answered
	memory   memory
	stopped  bool
	// leaving counts the lanes that are draining or releasing.
	leaving int
}

// New returns a scheduler that opens lanes as soon as the store grants them.
func New(opts Options) *Scheduler {
	opts.Lingering = cmp.Or(opts.Lingering, defaultLingering)
	s := &Scheduler{
		opts: opts, lanes: map[string]*lane{}, memory: newMemory(opts.Waited), bodies: newBodies(opts.Waited),
		journal: leasing.Journal{Logger: opts.Logger}, logThrottle: rate.Sometimes{Interval: 10 * time.Second},
	}
	s.workers = workers{requests: make(chan *request), busy: &s.busy}
	s.pacer = pacer{s: s, limit: startsPerCore * runtime.GOMAXPROCS(0)}
	// Each of the two reserves gets a 32nd of the slots, and at least one if there are eight or more.
	slots := opts.MaxRequests
	reserved := max(slots/32, min(slots/8, 1))
	s.slots = resource{
		name: "request_slots", observe: opts.Waited, grant: (*lane).grantSlot, open: s.pacer.open,
		limit: slots - 2*reserved, all: fair.NewShares(slots), unanswered: fair.NewShares(slots * 7 / 8), timingOutLimit: slots / 2,
		largest: 1, soleTenantLimit: slots * 9 / 10, reserves: newReserves(reserved),
	}
	s.leases = leasing.New(leasing.Options{Store: opts.Store, Lanes: s, Clock: opts.Clock, Logger: opts.Logger})
	return s
}

// Grant passes a commit's new deliveries and endpoint state to the endpoint's lane, which it opens if the lease is new.
func (s *Scheduler) Grant(g queue.Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[g.State.ID]
	if l == nil || l.lease != g.Lease {
		if l != nil {
			l.close()
		}
		if s.stopped {
			return
		}
		l = s.open(g)
	}
	l.update(g)
}

// EndpointChanged makes an endpoint's lane read its snapshot again.
func (s *Scheduler) EndpointChanged(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.lanes[id]; l != nil {
		l.refresh()
		l.advance()
	}
}

// Load returns the number of requests in flight and of lanes.
func (s *Scheduler) Load() (requests, lanes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots.used(), len(s.lanes)
}

// Run finds due work and shares it with the peers until ctx ends. It then lets requests in flight
// finish, within the grace, and gives up every lease.
func (s *Scheduler) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.leases.Run(ctx) })
	for round := 1; ctx.Err() == nil; round++ {
		s.eachLane((*lane).maintain)
		if round%roundsPerSummary == 0 {
			_, lanes := s.Load()
			s.journal.Summarize(lanes)
		}
		sleep.For(ctx, maintainEvery)
	}
	loops.Wait()
	s.shutDown()
}

// Wake implements leasing.Lanes.
func (s *Scheduler) Wake(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.lanes[id]; l != nil && l.phase == sending {
		l.window.markUnread()
		l.advance()
	}
}

// HandOver implements leasing.Lanes.
func (s *Scheduler) HandOver(period time.Duration, choose func(busy int) []string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var busy []*lane
	now := s.opts.Clock.Now()
	for _, l := range s.lanes {
		if l.phase == sending && (l.inFlight > 0 || now.Sub(l.lastUsed) < period) {
			busy = append(busy, l)
		}
	}
	successors := choose(len(busy))
	if len(successors) > 0 {
		// A lane stands still until its requests are done, so the quickest to drain go first.
		slices.SortFunc(busy, func(a, b *lane) int {
			return cmp.Or(cmp.Compare(a.unprovenInFlight(), b.unprovenInFlight()), cmp.Compare(a.inFlight, b.inFlight))
		})
	}
	for i, successor := range successors {
		busy[i].drain(successor)
	}
	return len(busy) - len(successors)
}

// serve hands free slots and memory to the waiting lanes. released is the owner that has just freed some, or nil.
func (s *Scheduler) serve(released *fair.Owner) {
	s.slots.serve(released)
	s.memory.serve(released)
}

// eachLane lets go of the mutex between lanes, so that thousands of them delay no delivery.
func (s *Scheduler) eachLane(fn func(*lane)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		fn(l)
		s.mu.Unlock()
		s.mu.Lock()
	}
	s.serve(nil)
}

func (s *Scheduler) shutDown() {
	deadline := time.AfterFunc(s.opts.Grace, s.cancelRequests)
	defer deadline.Stop()

	s.mu.Lock()
	s.stopped = true
	for _, l := range s.lanes {
		l.drain("")
	}
	s.mu.Unlock()
	s.busy.Wait()
	s.workers.stop()
	s.journal.Summarize(0)
}

// cancelRequests ends all that the lanes are waiting for.
func (s *Scheduler) cancelRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		l.cancel()
	}
}

func (s *Scheduler) logThrottled(err error, doing string) {
	s.logThrottle.Do(func() { s.opts.Logger.Error(err, "The store failed; trying again", "doing", doing) })
}

// persist repeats a write until the store commits or refuses it, or ctx ends.
func (s *Scheduler) persist(ctx context.Context, doing string, write func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := write()
		if err == nil || webhook.KindOf(err) != webhook.Unavailable || ctx.Err() != nil {
			return err
		}
		s.logThrottled(err, doing)
		sleep.For(ctx, pause)
	}
}
