package scheduler

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func ofTenant(tenant string) func(*webhook.Endpoint) {
	return func(ep *webhook.Endpoint) { ep.Tenant = tenant }
}

func ofSize(size int) func(*webhook.Publication) {
	return func(p *webhook.Publication) { p.Payload = make([]byte, size) }
}

// crowd adds n endpoints, and returns the edit that sends an event to all of them.
func (w *world) crowd(n int, tenant func(i int) string, answer func(context.Context, webhook.Job) int) func(*webhook.Publication) {
	targets := make([]webhook.Target, n)
	for i := range targets {
		w.add(strconv.Itoa(i), answer, ofTenant(tenant(i)))
		targets[i].Endpoint = &w.endpoint(strconv.Itoa(i)).EndpointLifecycle
	}
	return func(p *webhook.Publication) { p.Targets = targets }
}

func (w *world) sentSoFar() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.log)
}

func oneTenant(int) string { return "heavy" }

var _ = Describe("Neighbours", func() {
	var (
		clk *clocktesting.FakeClock
		w   *world
	)
	BeforeEach(func() {
		clk = clocktesting.NewFakeClock(start)
		w = newWorld(filepath.Join(GinkgoT().TempDir(), "entrega.db"), clk)
		w.add("crm", always(200), ofTenant("bystander"))
	})
	bystander := func() []sent { return w.requests("crm") }
	lanes := func(r *replica) int { _, n := r.Load(); return n }
	// idle has the bystander answer once, and then lose its lane.
	idle := func(r *replica) {
		w.publish(r, "crm", 1)
		r.drain()
		Eventually(func() int { clk.Step(linger); return lanes(r) }).Should(BeZero())
	}

	DescribeTableSubtree("with", func(tenant func(int) string) {
		It("more healthy endpoints than slots give a bystander the next free slot", func() {
			r, gate := w.start(64), make(chan int)
			all := w.crowd(300, tenant, func(ctx context.Context, job webhook.Job) int {
				if string(job.Payload) == "0" {
					return 200
				}
				return gated(gate)(ctx, job)
			})
			w.publish(r, "0", 1, all)
			r.drain()
			w.publish(r, "0", 3, all)
			r.settle()
			w.publish(r, "crm", 1)
			gate <- 200
			Eventually(bystander).Should(HaveLen(1))
		})

		It("more hanging endpoints than slots leave room for a bystander that was idle for a minute", func() {
			r := w.start(256)
			idle(r)
			w.publish(r, "0", 2, w.crowd(300, tenant, gated(nil)))
			r.settle()
			w.publish(r, "crm", 20)
			Eventually(bystander).Should(HaveLen(21))
		})

		It("more hanging endpoints than slots leave room for a bystander that is new", func() {
			r := w.start(2048)
			w.publish(r, "0", 1, w.crowd(2100, tenant, gated(nil)))
			r.settle()
			w.publish(r, "crm", 20)
			Eventually(bystander).Should(HaveLen(20))
		})

		It("endpoints that answered and then all hang leave room for a bystander", func() {
			r, hanging := w.start(256), atomic.Bool{}
			all := w.crowd(300, tenant, func(ctx context.Context, job webhook.Job) int {
				if hanging.Load() {
					return gated(nil)(ctx, job)
				}
				return 200
			})
			w.publish(r, "0", 2, all)
			idle(r)
			hanging.Store(true)
			w.publish(r, "0", 2, all)
			r.settle()
			w.publish(r, "crm", 20)
			Eventually(bystander).Should(HaveLen(21))
		})

		It("hanging endpoints that get large events leave memory for a bystander's larger ones", func() {
			r := w.start(2048)
			idle(r)
			w.crowd(100, tenant, gated(nil))
			for i := range 100 {
				w.publish(r, strconv.Itoa(i), 1, ofSize(500_000))
			}
			r.settle()
			w.publish(r, "crm", 3, ofSize(600_000))
			Eventually(bystander).Should(HaveLen(4))
			r.mu.Lock()
			defer r.mu.Unlock()
			Expect(r.memory.used()).To(BeNumerically("<=", memoryLimit))
		})
	}, Entry("one tenant,", oneTenant), Entry("a tenant each,", strconv.Itoa))

	It("pay once for a payload that they share, until the last has sent it", func() {
		r, gate := w.start(2048), make(chan int)
		w.publish(r, "0", 1, w.crowd(100, oneTenant, gated(gate)), ofSize(500_000))
		Expect(r.settle()).To(Equal(100))
		for left := 100; left > 0; left -= 33 {
			Eventually(r.settle).Should(Equal(left))
			r.mu.Lock()
			used := r.memory.used()
			r.mu.Unlock()
			Expect(used).To(Equal(500_000 + left*jobOverhead))
			for range min(left, 33) {
				gate <- 200
			}
		}
	})

	It("that waited for memory all get it in the end", func() {
		r, gate := w.start(2048), make(chan int)
		w.crowd(40, strconv.Itoa, gated(gate))
		for i := range 40 {
			w.publish(r, strconv.Itoa(i), 1, ofSize(1<<20))
		}
		Expect(r.settle()).To(BeNumerically("<", 32))
		for range 40 {
			gate <- 200
		}
		r.drain()
	})

	It("read their backlogs a few at a time", func() {
		w.readable = make(chan struct{})
		r, open := w.start(2048), sync.OnceFunc(func() { close(w.readable) })
		DeferCleanup(open)
		w.publish(r, "0", 60, w.crowd(30, oneTenant, always(200)))
		loading := func() int {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.loading
		}
		Eventually(loading).Should(BeNumerically(">=", maxLoads))
		w.publish(r, "crm", 1)
		Eventually(bystander).Should(HaveLen(1))
		Consistently(loading).Should(Equal(maxLoads))
		open()
		r.drain()
		Expect(w.sentSoFar()).To(Equal(1801))
	})

	It("leave a tenant that is alone nine tenths of the slots", func() {
		r := w.start(128)
		all := w.crowd(200, oneTenant, func(ctx context.Context, job webhook.Job) int {
			if string(job.Payload) == "0" {
				return 200
			}
			return gated(nil)(ctx, job)
		})
		w.publish(r, "0", 1, all)
		r.drain()
		w.publish(r, "0", 1, all)
		Eventually(r.settle).Should(BeNumerically(">=", 115))
	})

	It("are summed up in the log, however many leases they take", func() {
		var mu sync.Mutex
		var lines []string
		w.logger = funcr.New(func(_, line string) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, line)
		}, funcr.Options{})
		r := w.start(2048)
		w.publish(r, "0", 1, w.crowd(200, oneTenant, always(200)))
		r.drain()
		Eventually(func() int { clk.Step(linger); return lanes(r) }).Should(BeZero())
		r.stop()
		var taken, released int
		for _, line := range lines {
			var in, out int
			Expect(fmt.Sscanf(line, `"level"=0 "msg"="Leases changed" "taken"=%d "released"=%d "handedOver"=0 "lost"=0`, &in, &out)).To(Equal(2))
			taken, released = taken+in, released+out
		}
		Expect(taken).To(And(BeNumerically(">=", 200), Equal(released)))
		Expect(len(lines)).To(BeNumerically("<", 20))
	})

	It("do not keep a recovery from all but one of its endpoint's requests", func() {
		r, gate := w.start(2048), make(chan int)
		w.add("erp", gated(gate))
		w.publish(r, "erp", 100, func(p *webhook.Publication) { p.Targets[0].Error = "lost" })
		recovered, err := r.store.Copier.Recover(ctx, queue.Recovery{Endpoint: w.endpoint("erp"), Limit: 999})
		Expect(recovered.Created, err).To(Equal(100))
		gate <- 200
		Eventually(r.settle).Should(Equal(31))
		w.publish(r, "erp", 1)
		Eventually(r.settle).Should(Equal(32))
	})
})
