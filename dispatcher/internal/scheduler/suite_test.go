package scheduler

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/maintenance"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/clockjump"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestScheduler(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(5 * time.Millisecond)
	RunSpecs(t, "Scheduler")
}

var (
	backends storetest.Backends
	ctx      = context.Background()
	start    = time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)
	shop     = webhook.Scope{Namespace: "shop"}
)

var _ = BeforeSuite(backends.Start)

var _ = BeforeEach(func() {
	running := goleak.IgnoreCurrent()
	DeferCleanup(func() {
		Eventually(goleak.Find).WithArguments(running, goleak.IgnoreAnyFunction("github.com/onsi/ginkgo/v2/internal.(*Suite).runNode")).Should(Succeed())
	})
})

// sent is a request that has reached the receiver.
type sent struct {
	webhook.Job

	endpoint string
	at       time.Time
	by       *replica
}

// world is the cluster's endpoints and the receivers behind them.
type world struct {
	// decoding has room for one postponed filter.
	decoding chan struct{}
	address  string
	clock    clock.WithDelayedExecution
	logger   logr.Logger

	mu        sync.Mutex
	replicas  []*replica
	endpoints map[string]*webhook.Endpoint
	answers   map[string]func(context.Context, webhook.Job) int
	log       []sent
	// sender, if set, makes real attempts in place of answers.
	sender    *sender.Sender
	published int
	// loading counts the reads of lines that are under way. They wait for readable, if it is set.
	loading  int
	readable chan struct{}
}

type replica struct {
	*Scheduler

	store *store.Store
	stop  func()
}

type countedLoads struct {
	Store

	w *world
}

func (c countedLoads) Waiting(ctx context.Context, id string, line queue.Line, after int64, limit int) ([]queue.Ticket, error) {
	count := func(n int) {
		c.w.mu.Lock()
		defer c.w.mu.Unlock()
		c.w.loading += n
	}
	count(1)
	defer count(-1)
	if c.w.readable != nil {
		<-c.w.readable
	}
	return c.Store.Waiting(ctx, id, line, after, limit)
}

func newWorld(address string, clk clock.WithDelayedExecution) *world {
	return &world{
		address: address, clock: clk, logger: GinkgoLogr, decoding: make(chan struct{}, 1),
		endpoints: map[string]*webhook.Endpoint{}, answers: map[string]func(context.Context, webhook.Job) int{},
	}
}

func (w *world) start(maxRequests int) *replica {
	r := &replica{store: store.New(storetest.Open(w.address), w.clock)}
	r.Scheduler = New(Options{
		Store: countedLoads{r.store.Queue, w}, Clock: w.clock, Logger: w.logger, MaxRequests: maxRequests, Grace: 200 * time.Millisecond,
		MaxPayloadBytes: 1 << 20,
		ReserveDecoding: func(ctx context.Context, _ fair.Owner, _ int) (func(), error) {
			select {
			case w.decoding <- struct{}{}:
				return func() { <-w.decoding }, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
		Endpoint: func(id string) (*webhook.Endpoint, bool) { ep := w.endpoint(id); return ep, ep != nil },
		Send: func(ctx context.Context, ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
			a := webhook.Attempt{Number: job.Attempt, StartedAt: w.clock.Now()}
			w.mu.Lock()
			w.log = append(w.log, sent{job, ep.ID, a.StartedAt, r})
			answer, wire := w.answers[ep.ID], w.sender
			w.mu.Unlock()
			if wire != nil {
				return wire.Send(ctx, ep, job)
			}
			a.ResponseStatus = answer(ctx, job)
			a.Duration, a.TimedOut = w.clock.Since(a.StartedAt), a.ResponseStatus == 0
			return a
		},
	})
	Expect(r.store.Start(ctx, store.Hooks{Grant: r.Grant})).To(Succeed())
	running, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { r.Run(running) })
	loops.Go(func() {
		watch := clockjump.NewWatch(w.clock, clock.RealClock{})
		maintenance.Run(running, maintenance.Options{Store: r.store, Retention: 720 * time.Hour, Clock: w.clock, Watch: watch, Logger: GinkgoLogr})
	})
	r.stop = sync.OnceFunc(func() {
		cancel()
		loops.Wait()
		Expect(r.store.Close()).To(Succeed())
		Expect(r.slots.used()).To(BeZero())
		Expect(r.memory.used()).To(BeZero())
		Expect(r.memory.payloads).To(BeEmpty())
	})
	DeferCleanup(r.stop)
	w.replicas = append(w.replicas, r)
	return r
}

func (w *world) endpoint(id string) *webhook.Endpoint {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.endpoints[id]
}

// add makes an endpoint with the product's default numbers.
func (w *world) add(id string, answer func(context.Context, webhook.Job) int, edits ...func(*webhook.Endpoint)) {
	defaults := endpoint.Defaults{}.Policy(&entregav1.WebhookEndpointSpec{})
	ep := &webhook.Endpoint{
		EndpointLifecycle: webhook.EndpointLifecycle{ID: id, Namespace: "shop", Name: id, UID: "uid", Activation: start}, Events: []string{"*"},
		Policy: endpoint.Policy{
			Intervals: defaults.Intervals, AfterFailures: defaults.AfterFailures, WarnAfter: defaults.WarnAfter, MaxConcurrency: defaults.MaxConcurrency,
		},
	}
	for _, edit := range edits {
		edit(ep)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endpoints[id], w.answers[id] = ep, answer
}

func (w *world) change(id string, edit func(*webhook.Endpoint)) {
	changed := *w.endpoint(id)
	edit(&changed)
	w.mu.Lock()
	w.endpoints[id] = &changed
	w.mu.Unlock()
	for _, r := range w.replicas {
		r.EndpointChanged(id)
	}
	Expect(w.replicas[len(w.replicas)-1].store.Endpoints.Observe(ctx, changed.EndpointLifecycle)).Error().NotTo(HaveOccurred())
}

// publish sends n events whose payloads count up from 0 over the world's life.
func (w *world) publish(r *replica, id string, n int, edits ...func(*webhook.Publication)) []webhook.Receipt {
	GinkgoHelper()
	events := make([]webhook.Publication, n)
	for i := range events {
		events[i] = webhook.Publication{
			Field: "messages", Payload: strconv.AppendInt(nil, int64(w.published), 10),
			Targets: []webhook.Target{{Endpoint: &w.endpoint(id).EndpointLifecycle}},
		}
		w.published++
		for _, edit := range edits {
			edit(&events[i])
		}
	}
	receipts, err := r.store.Publisher.Publish(ctx, "shop", events)
	Expect(err).NotTo(HaveOccurred())
	return receipts
}

func (w *world) requests(id string) (list []sent) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.log {
		if s.endpoint == id {
			list = append(list, s)
		}
	}
	return list
}

func (w *world) payloads(id string) (list []int) {
	for _, s := range w.requests(id) {
		n, err := strconv.Atoi(string(s.Payload))
		Expect(err).NotTo(HaveOccurred())
		list = append(list, n)
	}
	return list
}

func (r *replica) deliveries(status webhook.Status) ([]webhook.Delivery, error) {
	page, err := r.store.History.Deliveries(ctx, history.DeliveryQuery{Scope: shop, Status: status, Limit: 10_000})
	return page.Items, err
}

func (r *replica) drain() {
	GinkgoHelper()
	Eventually(r.store.Endpoints.Backlogs).WithArguments(ctx).Should(HaveEach(BeZero()))
}

// settle waits until no lane is loading or being paced, so that whatever can start has its slot.
func (r *replica) settle() (requests int) {
	GinkgoHelper()
	Eventually(func() (loading bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, l := range r.lanes {
			l.advance()
			loading = loading || l.window.load != loadIdle
		}
		loading = loading || !r.pacer.open()
		requests = r.slots.used()
		return loading
	}).Should(BeFalse())
	return requests
}

func always(status int) func(context.Context, webhook.Job) int {
	return func(context.Context, webhook.Job) int { return status }
}

// gated answers with what the spec sends, or with the zero status of a timeout once the gate is closed.
func gated(gate <-chan int) func(context.Context, webhook.Job) int {
	return func(ctx context.Context, _ webhook.Job) int {
		select {
		case status := <-gate:
			return status
		case <-ctx.Done():
			return 0
		}
	}
}

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}
