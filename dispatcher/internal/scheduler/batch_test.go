package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/transform"
)

func batchesOf(events int) func(*webhook.Endpoint) {
	return func(ep *webhook.Endpoint) {
		ep.Policy.Batch = endpoint.BatchLimits{MaxEvents: events, MaxBytes: 1 << 20, MaxWait: time.Second}
	}
}

func transformed(body string) func(*webhook.Endpoint) {
	t, err := transform.Compile(&entregav1.Transform{Body: body}, true)
	Expect(err).NotTo(HaveOccurred())
	return func(ep *webhook.Endpoint) { ep.Transform = t }
}

func ordered(ep *webhook.Endpoint) { ep.Policy.Ordered = true }

// members returns the payloads in a batch's body.
func members(job webhook.Job) (payloads []int) {
	var body struct{ Data []struct{ Payload int } }
	Expect(json.Unmarshal(job.Payload, &body)).To(Succeed())
	for _, member := range body.Data {
		payloads = append(payloads, member.Payload)
	}
	return payloads
}

var _ = backends.Describe("Batches", func(empty func() string) {
	var clk *clocktesting.FakeClock
	var w *world
	var r *replica
	BeforeEach(func() {
		clk = clocktesting.NewFakeClock(start)
		w = newWorld(empty(), clk)
		r = w.start(2048)
	})
	requests := func() []sent { return w.requests("crm") }
	batches := func() (all [][]int) {
		for _, s := range requests() {
			all = append(all, members(s.Job))
		}
		return all
	}
	failures := func() (int, error) {
		state, _, err := r.store.Endpoints.EndpointState(ctx, "crm")
		return state.FailureCount, err
	}
	// retry lets the first gap of the schedule pass, once n requests have failed.
	retry := func(n int) {
		GinkgoHelper()
		Eventually(failures).Should(Equal(n))
		Eventually(r.settle).Should(BeZero())
		clk.Step(time.Minute)
	}
	failingOnce := func(_ context.Context, job webhook.Job) int {
		return map[bool]int{true: 500, false: 200}[job.Attempt == 1]
	}

	It("go when they are full, or when the oldest event has waited", func() {
		w.add("crm", always(200), batchesOf(3))
		w.publish(r, "crm", 7)
		Eventually(batches).Should(ConsistOf([]int{0, 1, 2}, []int{3, 4, 5}))
		Eventually(r.settle).Should(BeZero())
		clk.Step(time.Second - time.Millisecond)
		w.publish(r, "crm", 1)
		Expect(r.settle()).To(BeZero())
		Expect(batches()).To(HaveLen(2))
		clk.Step(time.Millisecond)
		r.drain()
		Expect(batches()[2:]).To(Equal([][]int{{6, 7}}))
		Expect(requests()).To(HaveEach(HaveField("DeliveryID", HavePrefix("whb_"))))
	})

	It("stay within maxBytes, and send a larger event alone", func() {
		w.add("crm", always(200), batchesOf(100), ordered, func(ep *webhook.Endpoint) { ep.Policy.Batch.MaxBytes = 1024 })
		w.publish(r, "crm", 12, func(p *webhook.Publication) {
			if string(p.Payload) == "11" || string(p.Payload) == "8" {
				p.Payload = append(p.Payload, strings.Repeat(" ", 2000)...)
			}
		})
		r.drain()
		Expect(slices.Concat(batches()...)).To(Equal(upTo(12)))
		Expect(batches()).To(ContainElements([]int{8}, []int{9, 10}, []int{11}))
		Expect(requests()).To(HaveEach(Or(HaveField("Members", 1), Satisfy(func(s sent) bool { return len(s.Payload) <= 1024 }))))
	})

	It("keep their id and bytes across a retry and a restart, and count once", func() {
		w.add("crm", failingOnce, batchesOf(3))
		w.publish(r, "crm", 3)
		Eventually(failures).Should(Equal(1))
		Expect(r.deliveries(webhook.Pending)).To(And(HaveLen(3), HaveEach(HaveField("Last.ResponseStatus", 500))))
		r.stop()
		r = w.start(2048)
		w.change("crm", batchesOf(100))
		retry(1)
		r.drain()
		first, second := requests()[0], requests()[1]
		Expect(second).To(And(HaveField("DeliveryID", first.DeliveryID), HaveField("Payload", first.Payload), HaveField("Attempt", 2)))
		Expect(r.deliveries(webhook.Succeeded)).To(And(HaveLen(3), HaveEach(HaveField("Last.Number", 2))))
	})

	It("are repeated whole after a stop that cuts their first attempt off", func() {
		gate := make(chan int)
		w.add("crm", gated(gate), batchesOf(100))
		w.publish(r, "crm", 2)
		clk.Step(time.Second)
		Eventually(requests).Should(HaveLen(1))
		w.publish(r, "crm", 1)
		r.stop()
		w.add("crm", always(200), batchesOf(100))
		clk.Step(time.Second)
		r = w.start(2048)
		r.drain()
		Expect(batches()[1:]).To(ConsistOf([]int{0, 1}, []int{2}))
		Expect(requests()[1:]).To(ContainElement(HaveField("DeliveryID", requests()[0].DeliveryID)))
	})

	It("get a new id when a member is erased", func() {
		w.add("crm", failingOnce, batchesOf(3))
		receipts := w.publish(r, "crm", 3)
		Eventually(failures).Should(Equal(1))
		Expect(r.store.Eraser.BeginEventErasure(ctx, "shop", receipts[1].EventID)).Error().NotTo(HaveOccurred())
		retry(1)
		r.drain()
		Expect(batches()).To(Equal([][]int{{0, 1, 2}, {0, 2}}))
		Expect(requests()[1].DeliveryID).NotTo(Equal(requests()[0].DeliveryID))
	})

	It("split when the limit is lowered, and dissolve when it is taken away", func() {
		w.add("crm", always(500), batchesOf(4), ordered)
		w.publish(r, "crm", 4)
		Eventually(failures).Should(Equal(1))
		w.change("crm", batchesOf(2))
		retry(1)
		Eventually(failures).Should(Equal(2))
		Expect(batches()).To(Equal([][]int{{0, 1, 2, 3}, {0, 1}}))
		w.add("crm", always(200), ordered)
		w.change("crm", ordered)
		Eventually(r.settle).Should(BeZero())
		clk.Step(5 * time.Minute)
		r.drain()
		Expect(requests()[2:]).To(HaveExactElements(
			HaveField("Payload", []byte("0")), HaveField("Payload", []byte("1")), HaveField("Payload", []byte("2")), HaveField("Payload", []byte("3"))))
	})

	It("hold later ones back on an ordered endpoint", func() {
		w.add("crm", func(_ context.Context, job webhook.Job) int {
			return map[bool]int{true: 500, false: 200}[job.Attempt == 1 && members(job)[0] == 0]
		}, batchesOf(2), ordered)
		w.publish(r, "crm", 6)
		retry(1)
		r.drain()
		Expect(batches()).To(Equal([][]int{{0, 1}, {0, 1}, {2, 3}, {4, 5}}))
	})

	It("count as one request against the rate limit", func() {
		w.add("crm", always(200), batchesOf(10), func(ep *webhook.Endpoint) { ep.Policy.RatePerSecond = 1 })
		w.publish(r, "crm", 30)
		for n := 1; n <= 3; n++ {
			Eventually(requests).Should(HaveLen(n))
			Eventually(r.settle).Should(BeZero())
			Expect(requests()).To(HaveLen(n))
			clk.Step(1100 * time.Millisecond)
		}
		Expect(slices.Concat(batches()...)).To(Equal(upTo(30)))
	})

	It("leave out what a postponed filter does not pass", func() {
		w.add("crm", always(200), batchesOf(3), func(ep *webhook.Endpoint) { ep.Filter = byPayload{} })
		w.publish(r, "crm", 3, func(p *webhook.Publication) { p.Targets[0].FilterPending = true })
		r.drain()
		Expect(batches()).To(Equal([][]int{{0}}))
	})

	It("transform each payload, and fail only the one that cannot be", func() {
		w.add("crm", always(200), batchesOf(3), transformed("10 / payload"))
		w.publish(r, "crm", 3)
		r.drain()
		Expect(batches()).To(Equal([][]int{{10, 5}}))
		Expect(r.deliveries(webhook.Failed)).To(ConsistOf(HaveField("Last.Number", 0)))
		Expect(failures()).To(BeZero())
	})

	It("are made of recovered deliveries too", func() {
		w.add("crm", always(500), batchesOf(3), func(ep *webhook.Endpoint) { ep.Policy.Intervals = nil })
		w.publish(r, "crm", 6)
		r.drain()
		w.add("crm", always(200), batchesOf(3))
		recovered, err := r.store.Copier.Recover(ctx, queue.Recovery{Endpoint: w.endpoint("crm"), Limit: 99})
		Expect(recovered.Created, err).To(Equal(6))
		r.drain()
		Expect(batches()[2:]).To(ConsistOf([]int{0, 1, 2}, []int{3, 4, 5}))
	})
})

var _ = backends.Describe("Batches under random failures and restarts", func(empty func() string) {
	for seed := range uint64(4) {
		It(fmt.Sprint("give each event one batch, and each batch one body, with seed ", seed), func() {
			random := rand.New(rand.NewPCG(seed, 7))
			w := newWorld(empty(), clock.RealClock{})
			r := w.start(64)
			var made atomic.Int64
			w.add("crm", func(context.Context, webhook.Job) int { return map[bool]int{true: 500, false: 200}[made.Add(1)%3 == 0] }, func(ep *webhook.Endpoint) {
				ep.Policy.Batch = endpoint.BatchLimits{MaxEvents: 2 + random.IntN(60), MaxBytes: 1 << 20, MaxWait: 5 * time.Millisecond}
				ep.Policy.Intervals, ep.Policy.AfterFailures, ep.Policy.Ordered = slices.Repeat([]time.Duration{2 * time.Millisecond}, 20), 0, seed%2 == 1
			})
			for range 12 {
				if w.publish(r, "crm", 1+random.IntN(150)); random.IntN(3) == 0 {
					r.stop()
					r = w.start(64)
				}
			}
			r.drain()
			bodies := map[string][]byte{}
			var seen []int
			for _, s := range w.requests("crm") {
				if earlier, repeat := bodies[s.DeliveryID]; repeat {
					Expect(s.Payload).To(Equal(earlier))
				} else {
					bodies[s.DeliveryID], seen = s.Payload, append(seen, members(s.Job)...)
				}
			}
			if !w.endpoint("crm").Policy.Ordered {
				slices.Sort(seen)
			}
			Expect(seen).To(Equal(upTo(w.published)))
			Expect(r.deliveries(webhook.Succeeded)).To(HaveLen(w.published))
		})
	}
})
