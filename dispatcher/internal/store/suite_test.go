package store_test

import (
	"context"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"go.uber.org/goleak"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestStore(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Store conformance")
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

// replica is a started store that remembers its grants.
type replica struct {
	*store.Store

	db    store.Database
	clock *clocktesting.FakeClock
	close func() error

	mu      sync.Mutex
	grants  map[string]queue.Grant
	jobs    map[string]webhook.Job
	notices []string
	// subscriber, if set, gets the operational events.
	subscriber *webhook.Endpoint
}

func open(address string) *replica { return over(storetest.Open(address)) }

// over runs prepare before it starts the store.
func over(db store.Database, prepare ...func(*store.Store)) *replica {
	r := &replica{db: db, clock: clocktesting.NewFakeClock(start), grants: map[string]queue.Grant{}, jobs: map[string]webhook.Job{}}
	r.Store = store.New(db, r.clock)
	r.close = sync.OnceValue(r.Close)
	DeferCleanup(r.close)
	for _, step := range prepare {
		step(r.Store)
	}
	ExpectWithOffset(1, r.Start(ctx, store.Hooks{
		Grant: func(g queue.Grant) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.grants[g.State.ID] = g
			for _, job := range g.Jobs {
				r.jobs[job.DeliveryID] = job
			}
		},
		Announce: func(n webhook.Notice) []webhook.Publication {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.notices = append(r.notices, n.Field)
			if r.subscriber == nil {
				return nil
			}
			return []webhook.Publication{event(n.Field, r.subscriber)}
		},
	})).To(Succeed())
	return r
}

func newEndpoint(name string) *webhook.Endpoint {
	return &webhook.Endpoint{
		EndpointLifecycle: webhook.EndpointLifecycle{ID: "whe_" + name, Namespace: "shop", Name: name, UID: "uid", Activation: start},
		Events:            []string{"*"},
		Policy:            endpoint.Policy{Intervals: []time.Duration{time.Minute}, AfterFailures: 5, WarnAfter: 3},
	}
}

func event(field string, to ...*webhook.Endpoint) webhook.Publication {
	p := webhook.Publication{Field: field, Payload: []byte(`{}`)}
	for _, ep := range to {
		p.Tenant = ep.Tenant
		p.Targets = append(p.Targets, webhook.Target{Endpoint: &ep.EndpointLifecycle})
	}
	return p
}

func (r *replica) publish(p webhook.Publication) webhook.Receipt {
	GinkgoHelper()
	return r.publishMany(1, p)[0]
}

func (r *replica) publishMany(n int, p webhook.Publication) []webhook.Receipt {
	GinkgoHelper()
	events := make([]webhook.Publication, n)
	for i := range events {
		events[i] = p
	}
	receipts, err := r.Publisher.Publish(ctx, "shop", events)
	Expect(err).NotTo(HaveOccurred())
	return receipts
}

// deliver publishes an event to one endpoint and returns the delivery's id.
func (r *replica) deliver(ep *webhook.Endpoint) string {
	GinkgoHelper()
	return r.publish(event("messages", ep)).DeliveryIDs[0]
}

func (r *replica) grant(ep *webhook.Endpoint) queue.Grant {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.grants[ep.ID]
}

func (r *replica) job(deliveryID string) webhook.Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.jobs[deliveryID]
}

func (r *replica) outcome(ep *webhook.Endpoint, deliveryID string, number, status int) *queue.Outcome {
	a := webhook.Attempt{Number: number, StartedAt: r.clock.Now(), Duration: 12 * time.Millisecond, ResponseStatus: status, ResponseBody: "body"}
	o := &queue.Outcome{Lease: r.grant(ep).Lease, Endpoint: ep, Activation: ep.Activation, Attempt: a, RetryAt: a.NextRetry(&ep.Policy, 0)}
	o.Job = r.job(deliveryID)
	return o
}

// answer records one attempt for each status, from the first.
func (r *replica) answer(ep *webhook.Endpoint, deliveryID string, statuses ...int) {
	GinkgoHelper()
	for i, status := range statuses {
		Expect(r.Queue.Record(ctx, r.outcome(ep, deliveryID, i+1, status))).To(Succeed())
	}
}

func (r *replica) delivery(id string) webhook.Delivery {
	GinkgoHelper()
	d, _, err := r.History.Delivery(ctx, shop, id)
	Expect(err).NotTo(HaveOccurred())
	return d
}

func (r *replica) state(ep *webhook.Endpoint) webhook.EndpointState {
	GinkgoHelper()
	state, found, err := r.Endpoints.EndpointState(ctx, ep.ID)
	Expect(err).NotTo(HaveOccurred())
	Expect(found).To(BeTrue())
	return state
}

// list pages through the deliveries that a query selects.
func (r *replica) list(q history.DeliveryQuery) []webhook.Delivery {
	GinkgoHelper()
	if q.Limit == 0 {
		q.Limit = 1000
	}
	if q.Scope == (webhook.Scope{}) {
		q.Scope = shop
	}
	var all []webhook.Delivery
	for {
		page, err := r.History.Deliveries(ctx, q)
		Expect(err).NotTo(HaveOccurred())
		if all, q.Cursor = append(all, page.Items...), page.NextCursor; !page.HasMore {
			return all
		}
	}
}

// feed reads the reconciliation feed to its end, and returns the ids and the cursor there.
func (r *replica) feed(cursor string, limit int) (ids []string, next string) {
	GinkgoHelper()
	for {
		page, err := r.History.Events(ctx, history.EventQuery{Scope: shop, Ascending: true, Limit: limit, Cursor: cursor})
		Expect(err).NotTo(HaveOccurred())
		for _, e := range page.Items {
			ids = append(ids, e.ID)
		}
		if cursor = page.NextCursor; !page.HasMore {
			return ids, cursor
		}
	}
}

func (r *replica) count(table string) (n int) {
	GinkgoHelper()
	Expect(r.db.Reader(database.ForUsers).Run(ctx, database.Statement{
		SQL: `SELECT count(*) FROM ` + table, Each: func(row database.Scanner) error { return row.Scan(&n) },
	})).To(Succeed())
	return n
}

func (r *replica) retain(horizon time.Time) {
	GinkgoHelper()
	Expect(r.Retention.Retain(ctx, horizon, func(time.Duration) {})).Error().NotTo(HaveOccurred())
	Expect(r.Retention.Prune(ctx, func(age time.Duration) time.Time { return r.clock.Now().Add(-age) }, func(time.Duration) {})).To(Succeed())
}

// disable and reactivate change an endpoint as the operator would, and tell the store.
func (r *replica) disable(ep *webhook.Endpoint) {
	GinkgoHelper()
	ep.DisabledAt, ep.DisabledReason = r.clock.Now(), webhook.Manual
	Expect(r.Endpoints.Observe(ctx, ep.EndpointLifecycle)).Error().NotTo(HaveOccurred())
}

func (r *replica) reactivate(ep *webhook.Endpoint) {
	GinkgoHelper()
	ep.Activation, ep.DisabledAt, ep.DisabledReason = ep.Activation.Add(time.Second), time.Time{}, ""
	Expect(r.Endpoints.Observe(ctx, ep.EndpointLifecycle)).Error().NotTo(HaveOccurred())
}

func ids(deliveries []webhook.Delivery) []string {
	list := []string{}
	for i := range deliveries {
		list = append(list, deliveries[i].ID)
	}
	return list
}

func refusal(kind webhook.Kind) types.GomegaMatcher {
	return And(HaveOccurred(), WithTransform(webhook.KindOf, Equal(kind)))
}

// together runs fn n times at once.
func together(n int, fn func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() {
			defer GinkgoRecover()
			fn(i)
		})
	}
	running.Wait()
}
