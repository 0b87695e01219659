package scheduler

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// byPayload is a filter that passes 0, rejects 1 and cannot judge the rest.
type byPayload struct{}

func (byPayload) Match(_, _ string, payload []byte) (bool, error) {
	if payload[0] > '1' {
		return false, errors.New("no such key")
	}
	return payload[0] == '0', nil
}

var _ = backends.Describe("The schedule", func(empty func() string) {
	var clk *clocktesting.FakeClock
	var w *world
	var r *replica
	BeforeEach(func() {
		clk = clocktesting.NewFakeClock(start)
		w = newWorld(empty(), clk)
		r = w.start(2048)
	})
	requests := func() []sent { return w.requests("crm") }
	failures := func() (int, error) {
		state, _, err := r.store.Endpoints.EndpointState(ctx, "crm")
		return state.FailureCount, err
	}

	It("makes six attempts by default: 60 s, 5 min, 30 min, 2 h and 6 h after the end of the one before", func() {
		w.add("crm", func(context.Context, webhook.Job) int { clk.Step(3 * time.Second); return 403 })
		id := w.publish(r, "crm", 1)[0].DeliveryIDs[0]
		for made, gap := range []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour} {
			Eventually(failures).Should(Equal(made + 1))
			due := clk.Now().Add(gap)
			Expect(r.deliveries(webhook.Pending)).To(ConsistOf(HaveField("NextRetryAt", due)))
			Eventually(r.settle).Should(BeZero())
			clk.SetTime(due.Add(-time.Millisecond))
			Expect(r.settle()).To(BeZero())
			Expect(requests()).To(HaveLen(made + 1))
			clk.SetTime(due)
			Eventually(requests).Should(HaveLen(made + 2))
			Expect(requests()[made+1].at).To(Equal(due))
		}
		r.drain()
		// An attempt keeps its slot until its commit has returned, which is after the store shows the outcome.
		Eventually(r.settle).Should(BeZero())
		clk.Step(48 * time.Hour)
		Expect(r.settle()).To(BeZero())
		Expect(requests()).To(And(HaveLen(6), HaveEach(HaveField("DeliveryID", id))))
		Expect(r.deliveries(webhook.Failed)).To(ConsistOf(And(HaveField("Last.Number", 6), HaveField("NextRetryAt", BeZero()))))
	})

	It("records exactly six attempts for a name that does not resolve", func() {
		resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no server") }}
		wire, err := sender.New(sender.Options{HeaderPrefix: "X-Test", Egress: egress.Options{Resolver: resolver}, Clock: clock.RealClock{}})
		Expect(err).NotTo(HaveOccurred())
		defer wire.Close()
		w.sender = wire
		clk.SetTime(time.Now())
		w.add("crm", nil, func(ep *webhook.Endpoint) {
			ep.URL, ep.Policy.Timeout, ep.Credentials.Secret = "https://receiver.invalid", time.Minute, "secret"
		})
		id := w.publish(r, "crm", 1)[0].DeliveryIDs[0]
		Eventually(func() ([]webhook.Delivery, error) {
			clk.Step(10 * time.Minute)
			return r.deliveries(webhook.Failed)
		}).Should(HaveLen(1))
		_, attempts, err := r.store.History.Delivery(ctx, webhook.Scope{Namespace: "shop"}, id)
		Expect(attempts, err).To(And(HaveLen(6), HaveEach(HaveField("Error", HavePrefix("DNS")))))
	})

	It("lets an idle lease go, and takes it again for the retry", func() {
		w.add("crm", always(500), func(ep *webhook.Endpoint) { ep.Policy.Intervals = []time.Duration{time.Hour} })
		w.publish(r, "crm", 1)
		Eventually(failures).Should(Equal(1))
		Eventually(r.settle).Should(BeZero())
		clk.Step(linger)
		Eventually(func() int { _, lanes := r.Load(); return lanes }).Should(BeZero())
		clk.Step(time.Hour)
		Eventually(failures).Should(Equal(2))
	})

	It("lets idle leases go early while it has too many", func() {
		r.mu.Lock()
		r.opts.Lingering = 2
		r.mu.Unlock()
		for _, id := range strings.Fields("a b c d e f g h") {
			w.add(id, always(200))
			w.publish(r, id, 1)
		}
		r.drain()
		Eventually(r.settle).Should(BeZero())
		lanes := func() int {
			r.eachLane((*lane).maintain)
			r.mu.Lock()
			defer r.mu.Unlock()
			return len(r.lanes) - r.leaving
		}
		Expect(lanes()).To(Equal(8))
		clk.Step(time.Second)
		Eventually(lanes).Should(Equal(2))
		Eventually(func() int { _, open := r.Load(); return open }).Should(Equal(2))
		Expect(lanes()).To(Equal(2))
	})

	It("stays active over 49 failures, a success and 49 more, and starts nothing after the 50th", func() {
		w.add("crm", func(_ context.Context, job webhook.Job) int {
			if string(job.Payload) == "49" {
				return 200
			}
			return 500
		}, func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency = 1 })
		w.publish(r, "crm", 99)
		Eventually(requests).Should(HaveLen(99))
		Eventually(failures).Should(Equal(49))
		w.publish(r, "crm", 20)
		r.drain()
		Expect(failures()).To(Equal(50))
		Expect(requests()).To(HaveLen(100))
		Expect(r.deliveries(webhook.Failed)).To(And(HaveLen(118), HaveEach(HaveField("Error", "Endpoint is inactive."))))
	})

	It("holds a blocked endpoint's deliveries, using no attempts, until it is lifted", func() {
		w.add("crm", always(200), func(ep *webhook.Endpoint) { ep.Blocked = "paused" })
		w.publish(r, "crm", 100)
		clk.Step(24 * time.Hour)
		Expect(r.settle()).To(BeZero())
		w.change("crm", func(ep *webhook.Endpoint) { ep.Blocked = "" })
		r.drain()
		Expect(requests()).To(And(HaveLen(100), HaveEach(HaveField("Attempt", 1))))
	})

	It("never sends what waited in a paused endpoint through a disable or a whole retention period", func() {
		w.add("crm", always(200), func(ep *webhook.Endpoint) { ep.Blocked = "paused" })
		w.publish(r, "crm", 1)
		w.change("crm", func(ep *webhook.Endpoint) { ep.DisabledAt = start })
		w.change("crm", func(ep *webhook.Endpoint) { ep.DisabledAt, ep.Activation = time.Time{}, start.Add(time.Second) })
		r.drain()
		w.publish(r, "crm", 1)
		clk.Step(time.Hour)
		Expect(r.store.Retention.Retain(ctx, start.Add(time.Second), func(time.Duration) {})).Error().NotTo(HaveOccurred())
		Expect(r.deliveries(webhook.Failed)).To(ConsistOf(HaveField("Error", "Delivery expired.")))
		w.change("crm", func(ep *webhook.Endpoint) { ep.Blocked = "" })
		w.publish(r, "crm", 1)
		r.drain()
		Expect(w.payloads("crm")).To(Equal([]int{2}))
	})

	It("starts attempts no faster than the rate limit, however long it has been idle", func() {
		w.add("crm", always(200), func(ep *webhook.Endpoint) { ep.Policy.RatePerSecond = 4 })
		clk.Step(time.Hour)
		w.publish(r, "crm", 5)
		for started := 1; started <= 5; started++ {
			Eventually(requests).Should(HaveLen(started))
			clk.Step(240 * time.Millisecond)
			Eventually(r.settle).Should(BeZero())
			Expect(requests()).To(HaveLen(started))
			clk.Step(11 * time.Millisecond)
		}
	})

	It("keeps an ordered endpoint's deliveries behind a retry, and copies in their turn", func() {
		w.add("crm", func(_ context.Context, job webhook.Job) int {
			if string(job.Payload) == "1" && job.Attempt == 1 {
				return 500
			}
			return 200
		}, func(ep *webhook.Endpoint) { ep.Policy.Ordered = true })
		w.publish(r, "crm", 1, func(p *webhook.Publication) { p.Targets[0].Error = "lost" })
		blocked := w.publish(r, "crm", 2)
		Eventually(failures).Should(Equal(1))
		recovered, err := r.store.Copier.Recover(ctx, queue.Recovery{Endpoint: w.endpoint("crm"), Limit: 9})
		Expect(recovered.Created, err).To(Equal(1))
		w.publish(r, "crm", 1)
		Expect(r.store.Copier.Redeliver(ctx, shop, blocked[1].DeliveryIDs[0], w.endpoint("crm").EndpointLifecycle)).Error().NotTo(HaveOccurred())
		Eventually(r.settle).Should(BeZero())
		Expect(w.payloads("crm")).To(Equal([]int{1}))
		clk.Step(time.Minute)
		r.drain()
		Expect(w.payloads("crm")).To(Equal([]int{1, 1, 2, 0, 3, 2}))
	})

	It("gives a recovery half of the slots, so that live traffic starts at once", func() {
		w.add("crm", gated(nil), func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency = 4 })
		w.publish(r, "crm", 50, func(p *webhook.Publication) { p.Targets[0].Error = "lost" })
		recovered, err := r.store.Copier.Recover(ctx, queue.Recovery{Endpoint: w.endpoint("crm"), Limit: 99})
		Expect(recovered.Created, err).To(Equal(50))
		Expect(r.settle()).To(Equal(2))
		w.publish(r, "crm", 1)
		Eventually(func() []int { return w.payloads("crm") }).Should(ConsistOf(0, 1, 50))
	})

	It("does not send an erased event that it had in memory", func() {
		gate := make(chan int)
		w.add("crm", gated(gate), func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency = 1 })
		Expect(r.store.Eraser.BeginEventErasure(ctx, "shop", w.publish(r, "crm", 3)[1].EventID)).Error().NotTo(HaveOccurred())
		gate <- 200
		gate <- 200
		r.drain()
		Expect(w.payloads("crm")).To(Equal([]int{0, 2}))
	})

	It("judges a postponed filter before the first attempt", func() {
		w.add("crm", always(200), func(ep *webhook.Endpoint) { ep.Filter = byPayload{} })
		w.publish(r, "crm", 3, func(p *webhook.Publication) { p.Targets[0].FilterPending = true })
		r.drain()
		Expect(w.payloads("crm")).To(Equal([]int{0}))
		Expect(r.deliveries("")).To(HaveExactElements(HaveField("Error", ContainSubstring("no such key")), HaveField("Status", webhook.Succeeded)))
	})

	It("keeps a delivery whose postponed filter has no memory yet, even over a shutdown", func() {
		w.decoding <- struct{}{}
		w.add("crm", always(200), func(ep *webhook.Endpoint) { ep.Filter = byPayload{} })
		w.publish(r, "crm", 1, func(p *webhook.Publication) { p.Targets[0].FilterPending = true })
		Consistently(requests).Should(BeEmpty())
		r.stop()
		<-w.decoding
		r = w.start(2048)
		r.drain()
		Expect(w.payloads("crm")).To(Equal([]int{0}))
		Expect(w.decoding).To(BeEmpty())
	})

	It("sends again, with the same id and number, a request that shutdown had to cancel", func() {
		gate := make(chan int)
		w.add("crm", gated(gate))
		id := w.publish(r, "crm", 1)[0].DeliveryIDs[0]
		Eventually(requests).Should(HaveLen(1))
		r.stop()
		r = w.start(2048)
		gate <- 200
		r.drain()
		Expect(requests()).To(And(HaveLen(2), HaveEach(And(HaveField("DeliveryID", id), HaveField("Attempt", 1)))))
	})
})
