package scheduler

import (
	"context"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func quickRetries(ep *webhook.Endpoint) {
	ep.Policy.Intervals, ep.Policy.AfterFailures = []time.Duration{time.Millisecond, 5 * time.Millisecond}, 0
}

// flaky fails a number of times that the payload fixes.
func flaky(_ context.Context, job webhook.Job) int {
	if job.Attempt <= failuresOf(job.Payload) {
		return 500
	}
	return 200
}

func failuresOf(payload []byte) int { return max(int(crc32.ChecksumIEEE(payload)%8)-5, 0) }

var _ = backends.Describe("Sharing requests and memory", func(empty func() string) {
	var w *world
	BeforeEach(func() { w = newWorld(empty(), clock.RealClock{}) })

	It("reaches maxConcurrency and stays there", func() {
		r := w.start(2048)
		w.add("crm", gated(nil))
		w.publish(r, "crm", 500)
		Expect(r.settle()).To(Equal(32))
		w.add("erp", always(200))
		w.publish(r, "erp", 100)
		Eventually(r.deliveries).WithArguments(webhook.Succeeded).Should(HaveLen(100))
		Expect(w.requests("crm")).To(HaveLen(32))
	})

	It("serves an endpoint that answers beside more hanging ones than it has slots", func() {
		r := w.start(32)
		w.add("crm", always(200))
		w.publish(r, "crm", 1)
		r.drain()
		for i := range 40 {
			w.add(strconv.Itoa(i), gated(nil))
			w.publish(r, strconv.Itoa(i), 5)
		}
		Expect(r.settle()).To(BeNumerically("<", 32))
		w.publish(r, "crm", 50)
		Eventually(r.deliveries).WithArguments(webhook.Succeeded).Should(HaveLen(51))
	})

	It("gives the endpoints that time out half of the slots, in turn", func() {
		r, gate := w.start(16), make(chan int)
		for i := range 12 {
			w.add(strconv.Itoa(i), func(ctx context.Context, job webhook.Job) int {
				if job.Attempt == 1 {
					return 0
				}
				return gated(gate)(ctx, job)
			}, quickRetries)
			w.publish(r, strconv.Itoa(i), 1)
		}
		Eventually(r.deliveries).WithArguments(webhook.Pending).Should(HaveEach(HaveField("Last.Number", 1)))
		Eventually(r.settle).Should(Equal(8))
		for range 12 {
			gate <- 200
		}
		r.drain()
	})

	It("keeps large payloads within its memory, and still sends them all", func() {
		r, peak := w.start(2048), atomic.Int64{}
		big := func(p *webhook.Publication) { p.Payload = make([]byte, 1<<20) }
		w.add("crm", func(context.Context, webhook.Job) int {
			r.mu.Lock()
			defer r.mu.Unlock()
			peak.Store(max(peak.Load(), int64(r.memory.used())))
			return 200
		}, func(ep *webhook.Endpoint) { ep.Blocked = "paused" })
		for range 20 {
			w.publish(r, "crm", 1, big)
		}
		w.change("crm", func(ep *webhook.Endpoint) { ep.Blocked = "" })
		r.drain()
		Expect(w.requests("crm")).To(HaveLen(20))
		Expect(peak.Load()).To(BeNumerically("<=", memoryLimit*9/16))
	})

	It("makes each attempt exactly once through bursts, retries, pauses and changes of order", func() {
		r, random := w.start(64), rand.New(rand.NewPCG(1, 2))
		w.add("crm", flaky, quickRetries)
		for range 120 {
			w.publish(r, "crm", 1+random.IntN(20))
			if random.IntN(5) == 0 {
				w.change("crm", func(ep *webhook.Endpoint) {
					ep.Blocked, ep.Policy.Ordered = []string{"", "", "paused"}[random.IntN(3)], random.IntN(3) == 0
					ep.Policy.MaxConcurrency = 1 + random.IntN(32)
				})
			}
		}
		w.change("crm", func(ep *webhook.Endpoint) { ep.Blocked, ep.Policy.Ordered, ep.Policy.MaxConcurrency = "", false, 32 })
		r.drain()
		Expect(slices.Sorted(slices.Values(w.payloads("crm")))).To(Equal(flakyRequests(w.published)))
	})
})

// flakyRequests lists the payloads that flaky sees if each of n events is tried until it succeeds.
func flakyRequests(n int) (want []int) {
	for _, i := range upTo(n) {
		want = append(want, slices.Repeat([]int{i}, 1+failuresOf([]byte(strconv.Itoa(i))))...)
	}
	return want
}

var _ = Describe("Two replicas", func() {
	var w *world
	var a, b *replica
	BeforeEach(func() {
		w = newWorld(backends.Postgres(), clock.RealClock{})
		a, b = w.start(2048), w.start(2048)
	})

	It("keep the order of events that both commit", func() {
		w.add("crm", flaky, quickRetries, func(ep *webhook.Endpoint) { ep.Policy.Ordered = true })
		for i := range 100 {
			w.publish([]*replica{a, b, b}[i%3], "crm", 1+i%2)
		}
		a.drain()
		Expect(w.payloads("crm")).To(Equal(flakyRequests(w.published)))
	})

	It("share the endpoints that one of them has leased, repeating nothing", func() {
		for i := range 4 {
			w.add(strconv.Itoa(i), always(200))
		}
		Eventually(func() (moved int) {
			for i := range 4 {
				w.publish(a, strconv.Itoa(i), 1)
				if slices.ContainsFunc(w.requests(strconv.Itoa(i)), func(s sent) bool { return s.by == b }) {
					moved++
				}
			}
			return moved
		}).WithPolling(50 * time.Millisecond).Should(BeNumerically(">=", 2))
		a.drain()
		Expect(w.log).To(HaveLen(w.published))
	})
})
