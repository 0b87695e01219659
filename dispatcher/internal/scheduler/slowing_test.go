package scheduler

import (
	"context"
	"database/sql"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// outage is an established endpoint named crm, on the injected clock, whose receiver the spec changes.
type outage struct {
	*world

	clk    *clocktesting.FakeClock
	r      *replica
	answer atomic.Pointer[func(context.Context, webhook.Job) int]
}

func newOutage(address string) *outage {
	o := &outage{clk: clocktesting.NewFakeClock(start)}
	o.world = newWorld(address, o.clk)
	o.r = o.start(2048)
	o.respond(always(200))
	o.add("crm", func(ctx context.Context, job webhook.Job) int { return (*o.answer.Load())(ctx, job) },
		func(ep *webhook.Endpoint) { ep.Policy.SlowDown = true })
	o.publish(o.r, "crm", webhook.EstablishedAfter)
	o.r.drain()
	Eventually(o.r.settle).Should(BeZero())
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log, o.published = nil, 0
	return o
}

func (o *outage) respond(answer func(context.Context, webhook.Job) int) { o.answer.Store(&answer) }

func (o *outage) sent() []sent { return o.requests("crm") }

func (o *outage) state() webhook.EndpointState {
	GinkgoHelper()
	state, _, err := o.r.store.Endpoints.EndpointState(ctx, "crm")
	Expect(err).NotTo(HaveOccurred())
	return state
}

func (o *outage) awaitFailures(n int) {
	GinkgoHelper()
	Eventually(o.state).Should(HaveField("FailureCount", n))
	Eventually(o.r.settle).Should(BeZero())
}

// begin fails the first ten of some events, one at a time.
func (o *outage) begin(events int) {
	GinkgoHelper()
	o.respond(always(503))
	concurrency := o.endpoint("crm").Policy.MaxConcurrency
	o.change("crm", func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency = 1 })
	o.publish(o.r, "crm", events)
	o.awaitFailures(webhook.SlowAfter)
	o.change("crm", func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency = concurrency })
}

// failUpTo waits out gaps until the counter is n.
func (o *outage) failUpTo(n int) {
	GinkgoHelper()
	for state := o.state(); state.FailureCount < n; state = o.state() {
		o.clk.SetTime(state.NextAttemptAt)
		o.awaitFailures(state.FailureCount + 1)
	}
}

var _ = backends.Describe("An established endpoint in an outage", func(empty func() string) {
	var o *outage
	BeforeEach(func() { o = newOutage(empty()) })

	It("gets 81 requests in 8 h 36 min, and is disabled by the 50th that counts", func() {
		gate := make(chan int)
		o.respond(gated(gate))
		o.publish(o.r, "crm", 200)
		for failed := range webhook.SlowAfter {
			Eventually(o.sent).Should(HaveLen(32 + failed))
			gate <- 503
		}
		Eventually(o.state).Should(HaveField("SlowedSince", start))
		o.respond(always(503))
		for range 31 {
			gate <- 503
		}
		o.awaitFailures(10)
		Expect(o.sent()).To(HaveLen(41))

		for failed := 10; failed < 50; failed++ {
			o.clk.SetTime(o.state().NextAttemptAt.Add(-time.Microsecond))
			Expect(o.r.settle()).To(BeZero())
			Expect(o.sent()).To(HaveLen(31 + failed))
			o.failUpTo(failed + 1)
		}
		Expect(o.state().DisabledAt).To(BeTemporally("~", start.Add(8*time.Hour+36*time.Minute), time.Millisecond))
		Expect(o.sent()).To(HaveLen(81))
	})

	It("loses nothing in eight hours with a restart, and uses no attempts of the deliveries that wait", func() {
		o.begin(100)
		o.failUpTo(35)
		before := o.state()
		o.r.stop()
		o.r = o.start(2048)
		Eventually(func() int { _, lanes := o.r.Load(); return lanes }).Should(Equal(1))
		Expect(o.r.settle()).To(BeZero())
		Expect(o.state()).To(Equal(before))
		o.failUpTo(48)
		Expect(o.state().NextAttemptAt).To(BeTemporally(">", start.Add(8*time.Hour)))
		Expect(o.sent()).To(HaveLen(48))

		o.respond(always(200))
		o.clk.Step(6 * time.Hour)
		o.r.drain()
		Expect(o.r.deliveries(webhook.Succeeded)).To(HaveLen(120))
		Expect(o.sent()).To(HaveLen(148))
		Expect(o.state().Slowdown).To(Equal(webhook.Slowdown{Successes: 20}))
	})

	It("takes turns between the oldest and the newest delivery that is due", func() {
		o.begin(30)
		o.failUpTo(14)
		o.publish(o.r, "crm", 1)
		o.failUpTo(16)
		o.clk.Step(time.Minute)
		o.awaitFailures(17)
		Expect(o.payloads("crm")[10:]).To(Equal([]int{10, 29, 11, 28, 12, 30, 0}))
	})

	It("tries no retry before it is due, but a new event at once", func() {
		o.begin(10)
		o.clk.Step(30 * time.Second)
		Expect(o.r.settle()).To(BeZero())
		Expect(o.sent()).To(HaveLen(10))
		o.publish(o.r, "crm", 1)
		o.awaitFailures(11)
		o.clk.Step(30 * time.Second)
		o.awaitFailures(12)
		Expect(o.payloads("crm")[10:]).To(Equal([]int{10, 9}))
	})

	It("keeps the order if it is ordered", func() {
		o.change("crm", func(ep *webhook.Endpoint) { ep.Policy.Ordered, ep.Policy.Intervals = true, nil })
		o.respond(always(503))
		o.publish(o.r, "crm", 30)
		o.awaitFailures(30)
		Expect(o.state().SlowedSince).To(Equal(start))
		Expect(o.payloads("crm")).To(Equal(upTo(30)))
	})

	It("waits out the gap if it is ordered", func() {
		o.begin(12)
		o.change("crm", func(ep *webhook.Endpoint) { ep.Policy.Ordered = true })
		o.respond(always(200))
		o.clk.Step(time.Second)
		Expect(o.r.settle()).To(BeZero())
		Expect(o.sent()).To(HaveLen(10))
		o.clk.Step(time.Minute)
		o.r.drain()
		Expect(o.payloads("crm")[10:]).To(Equal(upTo(12)))
	})

	It("probes with whole batches", func() {
		o.change("crm", func(ep *webhook.Endpoint) {
			ep.Policy.Batch = endpoint.BatchLimits{MaxEvents: 3, MaxBytes: 1 << 20, MaxWait: time.Millisecond}
		})
		o.begin(60)
		o.failUpTo(12)
		o.clk.Step(time.Minute)
		o.awaitFailures(13)
		payloads := func(s sent) (list []int) {
			var body struct{ Data []struct{ Payload int } }
			Expect(json.Unmarshal(s.Payload, &body)).To(Succeed())
			for _, event := range body.Data {
				list = append(list, event.Payload)
			}
			return list
		}
		Expect(o.sent()[10:]).To(HaveExactElements(WithTransform(payloads, Equal([]int{30, 31, 32})),
			WithTransform(payloads, Equal([]int{57, 58, 59})), HaveField("DeliveryID", o.sent()[0].DeliveryID)))
		o.respond(always(200))
		o.clk.Step(time.Hour)
		o.r.drain()
		Expect(o.r.deliveries(webhook.Succeeded)).To(HaveLen(80))
	})

	It("doubles its concurrency back after a success", func() {
		o.begin(200)
		gate := make(chan int)
		o.respond(gated(gate))
		o.clk.Step(time.Second)
		made := 10
		for _, round := range []int{1, 2, 4, 8, 16, 32, 32} {
			made += round
			Eventually(o.sent).Should(HaveLen(made))
			Eventually(o.r.settle).Should(Equal(round))
			Expect(o.sent()).To(HaveLen(made))
			for range round {
				gate <- 200
			}
		}
	})

	It("keeps its concurrency when a request from before succeeds", func() {
		gate := make(chan int)
		o.respond(gated(gate))
		o.publish(o.r, "crm", 200)
		for failed := range webhook.SlowAfter {
			Eventually(o.sent).Should(HaveLen(32 + failed))
			gate <- 503
		}
		Eventually(o.r.settle).Should(Equal(31))
		Eventually(o.state).Should(HaveField("SlowedSince", start))
		gate <- 200
		Eventually(o.r.settle).Should(Equal(32))
	})

	It("never waits for a receiver that refuses a third of its requests", func() {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 2))
		o.respond(func(context.Context, webhook.Job) int {
			mu.Lock()
			defer mu.Unlock()
			return []int{200, 200, 503}[random.IntN(3)]
		})
		o.publish(o.r, "crm", 1500)
		// The clock stands still, so a single gap that had to be waited out would stop the rest.
		Eventually(o.sent).Should(HaveLen(1500))
	})

	It("holds no memory and reads nothing during a gap", func() {
		o.begin(100)
		o.failUpTo(40)
		o.publish(o.r, "crm", 100)
		o.clk.Step(20 * time.Minute)
		o.r.eachLane((*lane).maintain)
		o.r.mu.Lock()
		defer o.r.mu.Unlock()
		Expect(o.r.memory.used()).To(BeZero())
		// A lane that gave its lease back would be given it again by every poll.
		Expect(o.r.lanes["crm"].phase).To(Equal(sending))
		Expect(o.r.lanes["crm"].window.load).To(Equal(loadIdle))
	})

	DescribeTable("is tried at once after", func(mend func()) {
		o.begin(100)
		o.failUpTo(40)
		o.clk.Step(time.Second)
		Expect(o.r.settle()).To(BeZero())
		o.respond(always(200))
		mend()
		Eventually(o.state).Should(HaveField("FailureCount", 0))
	},
		Entry("a new URL", func() { o.change("crm", func(ep *webhook.Endpoint) { ep.URL = "https://new.example" }) }),
		Entry("new credentials", func() { o.change("crm", func(ep *webhook.Endpoint) { ep.Credentials.Secret = "new" }) }),
		Entry("a new URL while no dispatcher ran", func() {
			o.r.stop()
			o.endpoint("crm").URL = "https://new.example"
			o.r = o.start(2048)
		}),
		Entry("slowDown is turned off", func() { o.change("crm", func(ep *webhook.Endpoint) { ep.Policy.SlowDown = false }) }),
		Entry("its gap is ended", func() { Expect(o.r.store.Endpoints.EndGap(ctx, o.endpoint("crm").EndpointLifecycle)).To(Succeed()) }),
		Entry("the clock is set back", func() { o.clk.SetTime(start) }),
	)

	DescribeTable("is judged by its history after an upgrade", func(dropped int, want types.GomegaMatcher) {
		o.r.stop()
		driver := "sqlite"
		if strings.Contains(o.address, "://") {
			driver = "pgx"
		}
		db, err := sql.Open(driver, o.address)
		Expect(err).NotTo(HaveOccurred())
		Expect(db.ExecContext(ctx, `UPDATE endpoints SET successes = 0, successes_uncounted = 1`)).Error().NotTo(HaveOccurred())
		Expect(db.ExecContext(ctx, `UPDATE results SET status = 3 WHERE position IN (SELECT position FROM results LIMIT $1)`, dropped)).Error().NotTo(HaveOccurred())
		Expect(db.Close()).To(Succeed())

		o.r = o.start(2048)
		o.respond(always(503))
		o.publish(o.r, "crm", 100)
		Eventually(o.state).Should(want)
	},
		Entry("and slowed with 20 stored successes", 0, HaveField("SlowedSince", start)),
		Entry("and disabled at once with 19", 1, HaveField("DisabledAt", start)),
	)

	It("goes back to its gaps if a new URL fails too, and sends nothing while it is paused", func() {
		o.begin(100)
		o.failUpTo(40)
		o.change("crm", func(ep *webhook.Endpoint) { ep.URL = "https://new.example" })
		o.awaitFailures(41)
		o.change("crm", func(ep *webhook.Endpoint) { ep.Blocked = "paused" })
		o.clk.Step(24 * time.Hour)
		Expect(o.r.settle()).To(BeZero())
		Expect(o.sent()).To(HaveLen(41))
		o.change("crm", func(ep *webhook.Endpoint) { ep.Blocked = "" })
		o.awaitFailures(42)
		Expect(o.state().DisabledAt).To(BeZero())
	})
})

var _ = Describe("A slowed endpoint on two replicas", func() {
	var o *outage
	var holder *replica
	BeforeEach(func() {
		o = newOutage(backends.Postgres())
		o.begin(100)
		o.failUpTo(21)
		holder, o.r = o.r, o.start(2048)
	})

	It("keeps its gap and its turn through a handover", func() {
		successor := o.r.store.Queue.Cluster().Session().ID()
		holder.eachLane(func(l *lane) { l.drain(successor) })
		Eventually(func() int { _, lanes := o.r.Load(); return lanes }).Should(Equal(1))
		Expect(o.r.settle()).To(BeZero())
		Expect(o.sent()).To(HaveLen(21))
		o.failUpTo(22)
		Expect(o.sent()[21:]).To(ConsistOf(And(HaveField("Payload", BeEquivalentTo("94")), WithTransform(func(s sent) bool { return s.by == o.r }, BeTrue()))))
	})

	It("is tried when the replica that does not send for it ends the gap", func() {
		o.clk.Step(time.Second)
		o.respond(always(200))
		Expect(o.r.store.Endpoints.EndGap(ctx, o.endpoint("crm").EndpointLifecycle)).To(Succeed())
		Eventually(o.state).Should(HaveField("FailureCount", 0))
	})
})
