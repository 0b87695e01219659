package store_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Retrying now and cancelling", func(empty func() string) {
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() {
		r, crm = open(empty()), newEndpoint("crm")
		crm.Policy.AfterFailures, crm.Policy.WarnAfter = 0, 0
	})
	cancelled := And(HaveField("Status", webhook.Failed), HaveField("Error", "Delivery was cancelled."), HaveField("NextRetryAt", BeZero()))
	expectCounts := func(waiting, succeeded, failed int64) {
		GinkgoHelper()
		Expect(r.Expander.CatchUp(ctx)).To(Succeed())
		Expect(r.Endpoints.EndpointBacklog(ctx, crm.ID)).To(HaveField("Count", waiting))
		Expect(r.rolledUp("shop")).To(ConsistOf(And(HaveField("Counts.Succeeded", succeeded), HaveField("Counts.Failed", failed))))
	}

	It("makes more retries due than one transaction holds, and no other endpoint's", func() {
		erp := newEndpoint("erp")
		other := r.deliver(erp)
		r.answer(erp, other, 500)
		receipts := r.publishMany(620, event("messages", crm))
		together(610, func(i int) { r.answer(crm, receipts[i].DeliveryIDs[0], 500) })
		epoch := r.grant(crm).Epoch

		Expect(r.Queue.Rescheduler().RetryAll(ctx, crm)).To(Equal(610))
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Retries, 0, 1000)).To(And(HaveLen(610), HaveEach(HaveField("DueAt", start))))
		Expect(r.grant(crm).Epoch).To(BeNumerically(">", epoch))
		Expect(r.delivery(other).NextRetryAt).To(BeTemporally(">", start))
		Expect(r.Endpoints.EndpointBacklog(ctx, crm.ID)).To(HaveField("Count", int64(620)))
		Expect(r.Queue.Rescheduler().RetryAll(ctx, crm)).To(BeZero())
	})

	It("retries one, which keeps its attempts, and leaves a first attempt in its place", func() {
		first, second, untried := r.deliver(crm), r.deliver(crm), r.deliver(crm)
		r.answer(crm, first, 500)
		r.answer(crm, second, 500)
		Expect(r.Queue.Rescheduler().Retry(ctx, shop, first)).To(Succeed())
		Expect(r.Queue.Rescheduler().Retry(ctx, shop, untried)).To(Succeed())
		Expect(r.delivery(first)).To(And(HaveField("NextRetryAt", start), HaveField("Last.Number", 1)))
		Expect(r.delivery(second).NextRetryAt).To(BeTemporally(">", start))
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Live, 0, 10)).To(HaveLen(1))
	})

	It("refuses what has ended, what a disable has cut off, and what is another tenant's", func() {
		succeeded, failed, cutOff := r.deliver(crm), r.deliver(crm), r.deliver(crm)
		r.answer(crm, succeeded, 200)
		r.answer(crm, failed, 500, 500)
		Expect(r.Queue.Rescheduler().Cancel(ctx, webhook.Scope{Namespace: "shop", Tenant: "globex"}, cutOff)).To(refusal(webhook.NotFound))
		stale := *crm
		r.disable(crm)
		for _, id := range []string{succeeded, failed, cutOff, r.deliver(crm)} {
			Expect(r.Queue.Rescheduler().Retry(ctx, shop, id)).To(refusal(webhook.Conflict))
			Expect(r.Queue.Rescheduler().Cancel(ctx, shop, id)).To(refusal(webhook.Conflict))
		}
		Expect(r.Queue.Rescheduler().RetryAll(ctx, &stale)).Error().To(refusal(webhook.Conflict))
	})

	It("cancels once, above the expansion mark or below it, and recovery leaves it alone", func() {
		retrying := r.deliver(crm)
		r.answer(crm, retrying, 500)
		Expect(r.Expander.CatchUp(ctx)).To(Succeed())
		unexpanded := r.deliver(crm)
		r.deliver(crm)
		for _, id := range []string{retrying, unexpanded} {
			errs := make([]error, 2)
			together(2, func(i int) { errs[i] = r.Queue.Rescheduler().Cancel(ctx, shop, id) })
			Expect(errs).To(ConsistOf(BeNil(), refusal(webhook.Conflict)))
			Expect(r.Queue.Jobs(ctx, []int64{r.job(id).Position})).To(BeEmpty())
		}
		expectCounts(1, 0, 2)
		Expect(r.list(history.DeliveryQuery{Status: webhook.Failed, EndpointID: crm.ID})).To(And(HaveLen(2), HaveEach(cancelled)))
		Expect(r.delivery(retrying).Last.ResponseStatus).To(Equal(500))
		Expect(r.Copier.Missed(ctx, crm, 10)).To(BeZero())
		Expect(r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, IncludeMissed: true, IncludeSucceeded: true, Limit: 10})).To(Equal(queue.RecoveryResult{Waiting: 1}))
	})

	DescribeTable("leaves an event alone only if the last of its deliveries to end was cancelled", func(cancelsOriginal, cancelsLast bool) {
		fails := r.deliver(crm)
		copied, err := r.Copier.Redeliver(ctx, shop, fails, crm.EndpointLifecycle)
		Expect(err).NotTo(HaveOccurred())
		r.loadJobs(crm)
		unwanted := copied.ID
		if cancelsOriginal {
			fails, unwanted = unwanted, fails
		}
		ends := []func(){
			func() { Expect(r.Queue.Rescheduler().Cancel(ctx, shop, unwanted)).To(Succeed()) },
			func() { r.answer(crm, fails, 500, 500) },
		}
		missed := 1
		if cancelsLast {
			slices.Reverse(ends)
			missed = 0
		}
		for _, end := range ends {
			r.clock.Step(time.Minute)
			end()
		}
		Expect(r.Copier.Missed(ctx, crm, 10)).To(HaveField("Count", missed))
		Expect(r.list(history.DeliveryQuery{Unresolved: true})).To(HaveLen(2 * missed))
		Expect(r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, Limit: 10})).To(HaveField("Created", missed))
	},
		Entry("a spare copy is cancelled, and the original fails", false, false),
		Entry("the original is cancelled, and its copy fails", true, false),
		Entry("a copy fails, and the original is cancelled", true, true),
		Entry("the original fails, and its copy is cancelled", false, true))

	DescribeTable("keeps a delivery cancelled when its attempt in flight fails", func(intervals []time.Duration) {
		crm.Policy.Intervals = intervals
		id := r.deliver(crm)
		Expect(r.Queue.Rescheduler().Cancel(ctx, shop, id)).To(Succeed())
		r.answer(crm, id, 500)
		Expect(r.delivery(id)).To(And(cancelled, HaveField("Last.ResponseStatus", 500)))
		Expect(r.notices).To(BeEmpty())
		Expect(r.Copier.Missed(ctx, crm, 10)).To(BeZero())
		expectCounts(0, 0, 1)
	}, Entry("with retries left", []time.Duration{time.Minute}), Entry("as the last one", nil))

	It("says that a cancelled delivery has succeeded if its attempt in flight does", func() {
		id := r.deliver(crm)
		Expect(r.Queue.Rescheduler().Cancel(ctx, shop, id)).To(Succeed())
		r.answer(crm, id, 200)
		Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Succeeded), HaveField("Error", "")))
		expectCounts(0, 1, 0)
	})
})
