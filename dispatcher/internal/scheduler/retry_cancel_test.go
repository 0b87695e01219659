package scheduler

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// The clock stands still in these specs, so only a caller can make a retry due.
var _ = backends.Describe("Retrying now and cancelling", func(empty func() string) {
	var w *world
	// caller is another replica than holder where the database allows one.
	var holder, caller *replica
	var status atomic.Int64
	BeforeEach(func() {
		w = newWorld(empty(), clocktesting.NewFakeClock(start))
		holder = w.start(64)
		caller = holder
		if strings.HasPrefix(w.address, "postgres") {
			caller = w.start(64)
		}
		status.Store(500)
	})
	switchable := func(context.Context, webhook.Job) int { return int(status.Load()) }
	// awaitRetries waits until n deliveries have failed their first attempts, and then mends the receiver.
	awaitRetries := func(n int) {
		GinkgoHelper()
		Eventually(func() (retries int, _ error) {
			pending, err := caller.deliveries(webhook.Pending)
			for _, d := range pending {
				retries += d.Last.Number
			}
			return retries, err
		}).Should(Equal(n))
		Eventually(holder.settle).Should(BeZero())
		status.Store(200)
	}

	It("sends one retry, and then all", func() {
		w.add("crm", switchable)
		receipts := w.publish(holder, "crm", 5)
		awaitRetries(5)
		Expect(caller.store.Queue.Rescheduler().Retry(ctx, shop, receipts[3].DeliveryIDs[0])).To(Succeed())
		Eventually(caller.deliveries).WithArguments(webhook.Succeeded).Should(ConsistOf(HaveField("ID", receipts[3].DeliveryIDs[0])))
		Expect(caller.store.Queue.Rescheduler().RetryAll(ctx, w.endpoint("crm"))).To(Equal(4))
		holder.drain()
		Expect(w.requests("crm")).To(HaveLen(10))
	})

	It("finds a holder for an endpoint that has none", func() {
		w.add("crm", switchable)
		w.publish(holder, "crm", 2)
		awaitRetries(2)
		holder.stop()
		next := w.start(64)
		Expect(next.store.Queue.Rescheduler().RetryAll(ctx, w.endpoint("crm"))).To(Equal(2))
		next.drain()
	})

	DescribeTable("moves an ordered endpoint on from its head", func(cancels bool, want []int) {
		w.add("crm", switchable, ordered)
		head := w.publish(holder, "crm", 3)[0].DeliveryIDs[0]
		awaitRetries(1)
		change := caller.store.Queue.Rescheduler().Retry
		if cancels {
			change = caller.store.Queue.Rescheduler().Cancel
		}
		Expect(change(ctx, shop, head)).To(Succeed())
		holder.drain()
		Expect(w.payloads("crm")).To(Equal(want))
	}, Entry("by a retry", false, []int{0, 0, 1, 2}), Entry("by a cancel", true, []int{0, 1, 2}))

	It("does not send what is cancelled in the lane's window, nor retry what is cancelled in flight", func() {
		gate := make(chan int, 3)
		w.add("crm", gated(gate), func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency = 1 })
		receipts := w.publish(holder, "crm", 3)
		Eventually(w.payloads).WithArguments("crm").Should(HaveLen(1))
		for _, receipt := range receipts[:2] {
			Expect(caller.store.Queue.Rescheduler().Cancel(ctx, shop, receipt.DeliveryIDs[0])).To(Succeed())
		}
		gate <- 500
		gate <- 200
		holder.drain()
		Expect(w.payloads("crm")).To(Equal([]int{0, 2}))
		Expect(caller.deliveries(webhook.Failed)).To(And(HaveLen(2), HaveEach(HaveField("Error", webhook.MessageCancelled))))
	})

	It("sends a stored batch for any one member, without those that are cancelled", func() {
		w.add("crm", switchable, batchesOf(4), ordered)
		receipts := w.publish(holder, "crm", 4)
		awaitRetries(4)
		Expect(caller.store.Queue.Rescheduler().Cancel(ctx, shop, receipts[1].DeliveryIDs[0])).To(Succeed())
		Expect(caller.store.Queue.Rescheduler().Retry(ctx, shop, receipts[3].DeliveryIDs[0])).To(Succeed())
		holder.drain()
		requests := w.requests("crm")
		Expect(requests).To(HaveLen(2))
		Expect(members(requests[1].Job)).To(Equal([]int{0, 2, 3}))
	})
})

var _ = backends.Describe("Retrying a slowed endpoint now", func(empty func() string) {
	It("ends the gap, at most once a second, and cannot get it disabled early", func() {
		o := newOutage(empty())
		o.begin(60)
		o.failUpTo(30)
		for failures := 31; failures <= 55; failures++ {
			for range 2 {
				Expect(o.r.store.Queue.Rescheduler().RetryAll(ctx, o.endpoint("crm"))).Error().NotTo(HaveOccurred())
			}
			Eventually(o.r.settle).Should(BeZero())
			Expect(o.sent()).To(HaveLen(failures - 1))
			o.clk.Step(time.Second + time.Millisecond)
			o.awaitFailures(failures)
		}
		Expect(o.state().DisabledAt).To(BeZero())

		o.respond(always(200))
		waiting, err := o.r.deliveries(webhook.Pending)
		Expect(err).NotTo(HaveOccurred())
		Expect(o.r.store.Queue.Rescheduler().Retry(ctx, shop, waiting[0].ID)).To(Succeed())
		o.clk.Step(time.Second + time.Millisecond)
		o.awaitFailures(0)
	})
})
