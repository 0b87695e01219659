package scheduler

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// takingUpTo answers 413 to a larger body.
func takingUpTo(bytes int) func(context.Context, webhook.Job) int {
	return func(_ context.Context, job webhook.Job) int {
		return map[bool]int{true: 200, false: 413}[len(job.Payload) <= bytes]
	}
}

func paddedTo(bytes int) func(*webhook.Publication) {
	return func(p *webhook.Publication) {
		p.Payload = append(p.Payload, strings.Repeat(" ", bytes-len(p.Payload))...)
	}
}

var _ = backends.Describe("A batch that gets 413", func(empty func() string) {
	const limit = 100 << 10
	var w *world
	var r *replica
	var clk *clocktesting.FakeClock
	BeforeEach(func() {
		clk = clocktesting.NewFakeClock(start)
		w = newWorld(empty(), clk)
		r = w.start(2048)
	})
	sizes := func() (all []int) {
		for _, s := range w.requests("crm") {
			all = append(all, s.Members)
		}
		return all
	}
	// publish makes a body of 135 kB.
	publish := func() { w.publish(r, "crm", 100, paddedTo(1200)) }

	It("is split in two at once, and the endpoint keeps to that size across a restart, until its settings change", func() {
		w.add("crm", takingUpTo(limit), batchesOf(100))
		publish()
		Eventually(sizes).WithTimeout(20 * time.Second).Should(Equal([]int{100, 50, 50}))
		r.drain()
		Expect(r.deliveries(webhook.Succeeded)).To(And(HaveLen(100), HaveEach(HaveField("Last.Number", 1))))

		for _, restart := range []bool{false, true} {
			if restart {
				r.stop()
				r = w.start(2048)
			}
			publish()
			r.drain()
		}
		Expect(sizes()[3:]).To(Equal([]int{50, 50, 50, 50}))

		w.add("crm", always(200), batchesOf(100))
		w.change("crm", func(ep *webhook.Endpoint) { ep.Policy.Batch.MaxBytes = 2 << 20 })
		publish()
		r.drain()
		Expect(sizes()[7:]).To(Equal([]int{100}))
	})

	It("has the same halves after a stop that cuts them off", func() {
		w.add("crm", func(ctx context.Context, job webhook.Job) int {
			if len(job.Payload) > limit {
				return 413
			}
			return gated(nil)(ctx, job)
		}, batchesOf(100))
		publish()
		Eventually(sizes).WithTimeout(20 * time.Second).Should(HaveLen(3))
		r.stop()
		w.add("crm", takingUpTo(limit), batchesOf(100))
		r = w.start(2048)
		r.drain()
		bodies := map[string]string{}
		for _, s := range w.requests("crm")[1:3] {
			bodies[s.DeliveryID] = string(s.Payload)
		}
		Expect(bodies).To(And(HaveLen(2), Not(HaveKey(w.requests("crm")[0].DeliveryID))))
		Expect(w.requests("crm")[3:]).To(And(HaveLen(2), HaveEach(Satisfy(func(s sent) bool { return bodies[s.DeliveryID] == string(s.Payload) }))))
	})

	It("fails only an event that is too large alone, and counts only that", func() {
		w.add("crm", takingUpTo(limit), batchesOf(8), func(ep *webhook.Endpoint) { ep.Policy.Intervals = nil })
		w.publish(r, "crm", 8, func(p *webhook.Publication) {
			if string(p.Payload) == "5" {
				paddedTo(2 * limit)(p)
			}
		})
		r.drain()
		Expect(r.deliveries(webhook.Succeeded)).To(HaveLen(7))
		Expect(r.deliveries(webhook.Failed)).To(ConsistOf(And(HaveField("Last.Number", 1), HaveField("Last.ResponseStatus", 413))))
	})
})

var _ = backends.Describe("Batches that are too large, under random restarts", func(empty func() string) {
	for seed := range uint64(4) {
		It(fmt.Sprint("put each event in one batch that arrives, with seed ", seed), func() {
			random := rand.New(rand.NewPCG(seed, 13))
			w := newWorld(empty(), clock.RealClock{})
			r, limit := w.start(64), 2000+random.IntN(4000)
			w.add("crm", takingUpTo(limit), func(ep *webhook.Endpoint) {
				ep.Policy.Batch = endpoint.BatchLimits{MaxEvents: 100, MaxBytes: 1 << 20, MaxWait: 5 * time.Millisecond}
				ep.Policy.Intervals, ep.Policy.Ordered = nil, seed%2 == 1
			})
			for range 5 {
				w.publish(r, "crm", 30+random.IntN(100), func(p *webhook.Publication) { paddedTo(4 + random.IntN(500))(p) })
				if random.IntN(2) == 0 {
					r.stop()
					r = w.start(64)
				}
			}
			r.drain()
			arrived := map[string]bool{}
			var seen []int
			for _, s := range w.requests("crm") {
				if len(s.Payload) <= limit && !arrived[s.DeliveryID] {
					arrived[s.DeliveryID], seen = true, append(seen, members(s.Job)...)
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
