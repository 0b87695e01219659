package store_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = backends.Describe("Recording outcomes", func(empty func() string) {
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() { r, crm = open(empty()), newEndpoint("crm") })
	inactive := And(HaveField("Status", webhook.Failed), HaveField("Error", webhook.MessageInactive), HaveField("NextRetryAt", BeZero()))
	failUntilDisabled := func() {
		for range crm.Policy.AfterFailures {
			r.answer(crm, r.deliver(crm), 500)
		}
	}

	It("keeps every attempt, with the counter and the next due time", func() {
		id := r.deliver(crm)
		first := r.outcome(crm, id, 1, 0)
		first.Attempt.Error, first.Attempt.ResponseBody = "DNS: no such host", ""
		Expect(r.Queue.Record(ctx, first)).To(Succeed())
		Expect(r.delivery(id)).To(And(
			HaveField("Status", webhook.Pending), HaveField("Error", "DNS: no such host"),
			HaveField("NextRetryAt", start.Add(time.Minute+12*time.Millisecond))))
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 1), HaveField("LastFailure.Error", "DNS: no such host")))

		second := r.outcome(crm, id, 2, 204)
		Expect(r.Queue.Record(ctx, second)).To(Succeed())
		d, attempts, err := r.History.Delivery(ctx, shop, id)
		Expect(err).NotTo(HaveOccurred())
		Expect(d).To(And(HaveField("Status", webhook.Succeeded), HaveField("Error", ""), HaveField("NextRetryAt", BeZero())))
		Expect(attempts).To(Equal([]webhook.Attempt{first.Attempt, second.Attempt}))
		Expect(r.state(crm).FailureCount).To(BeZero())
	})

	It("fails a delivery for good after its last attempt, and counts a repeated outcome once", func() {
		id := r.deliver(crm)
		r.answer(crm, id, 500, 500)
		r.answer(crm, id, 500, 500)
		Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Failed), HaveField("Error", ""), HaveField("NextRetryAt", BeZero())))
		Expect(r.state(crm).FailureCount).To(Equal(2))
		Expect(r.count("failed_attempts")).To(Equal(2))
		Expect(r.notices).To(ConsistOf(webhook.FieldExhausted))
	})

	It("stops counting exactly at the threshold, and still records attempts in flight", func() {
		receipts := r.publishMany(40, event("messages", crm))
		together(len(receipts), func(i int) { r.answer(crm, receipts[i].DeliveryIDs[0], 500) })
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 5), HaveField("DisabledReason", webhook.TooManyFailures)))
		Expect(r.notices).To(Equal([]string{webhook.FieldDegraded, webhook.FieldDisabled}))
		Expect(r.Queue.Cutoffs()).To(Receive())
		Expect(r.Queue.Sweep(ctx)).Error().NotTo(HaveOccurred())
		Expect(r.list(history.DeliveryQuery{})).To(And(HaveLen(40), HaveEach(And(inactive, HaveField("Last.Number", 1)))))
	})

	It("lets an attempt in flight succeed after its delivery was swept", func() {
		id := r.deliver(crm)
		failUntilDisabled()
		Expect(r.Queue.Sweep(ctx)).Error().NotTo(HaveOccurred())
		r.answer(crm, id, 200)
		Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Succeeded), HaveField("Error", "")))
		Expect(r.state(crm).FailureCount).To(Equal(5))
	})

	It("fails new deliveries while disabled, though the cache has not heard", func() {
		failUntilDisabled()
		Expect(r.delivery(r.deliver(crm))).To(And(inactive, HaveField("Last.Number", 0)))
	})

	It("never sends a backlog that was cut off, even if a reactivation outruns the sweep", func() {
		r.publishMany(600, event("messages", crm))
		old := r.grant(crm).Jobs[599].Position
		r.disable(crm)
		r.reactivate(crm)
		fresh := r.deliver(crm)
		Expect(r.Queue.Jobs(ctx, []int64{old})).To(BeEmpty())
		Expect(r.Queue.Sweep(ctx)).Error().NotTo(HaveOccurred())
		Expect(ids(r.list(history.DeliveryQuery{Status: webhook.Pending}))).To(ConsistOf(fresh))
		Expect(r.list(history.DeliveryQuery{Status: webhook.Failed})).To(And(HaveLen(600), HaveEach(inactive)))
	})

	It("does not count an attempt begun under an earlier activation", func() {
		late := r.outcome(crm, r.deliver(crm), 1, 500)
		failUntilDisabled()
		r.reactivate(crm)
		Expect(r.Queue.Record(ctx, late)).To(Succeed())
		r.answer(crm, r.deliver(crm), 500)
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 1), HaveField("DisabledAt", BeZero())))
	})

	It("fails the waiting deliveries of a deleted endpoint, and keeps its history", func() {
		done, waiting := r.deliver(crm), r.deliver(crm)
		r.answer(crm, done, 200)
		Expect(r.Endpoints.Overrule(ctx, r.state(crm), webhook.EndpointLifecycle{ID: crm.ID, Namespace: "shop", Deleted: true})).To(HaveField("Deleted", true))
		Expect(r.Queue.Sweep(ctx)).Error().NotTo(HaveOccurred())
		Expect(r.delivery(waiting).Error).To(Equal(webhook.MessageDeleted))
		Expect(r.delivery(done).Status).To(Equal(webhook.Succeeded))
		Expect(r.changedSince(&queue.EndpointMark{})).To(BeEmpty())
	})

	It("reads every endpoint once, and then only those that have changed", func() {
		quiet, elsewhere := newEndpoint("quiet"), newEndpoint("elsewhere")
		elsewhere.Namespace = "bank"
		r.deliver(quiet)
		waiting := r.deliver(crm)
		var mark queue.EndpointMark
		Expect(r.changedSince(&mark)).To(ConsistOf("crm", "quiet"))
		Expect(r.changedSince(&mark)).To(BeEmpty())
		r.answer(crm, waiting, 500)
		Expect(r.Endpoints.Observe(ctx, elsewhere.EndpointLifecycle)).Error().NotTo(HaveOccurred())
		Expect(r.changedSince(&mark)).To(ConsistOf("crm", "elsewhere"))
		Expect(r.changedSince(&mark)).To(BeEmpty())
	})

	It("goes back to an earlier activation only on a live read that nothing has overtaken", func() {
		restored := crm.EndpointLifecycle
		r.reactivate(crm)
		found := r.state(crm)
		Expect(r.Endpoints.Observe(ctx, restored)).To(HaveField("Activation", crm.Activation))
		r.reactivate(crm)
		Expect(r.Endpoints.Overrule(ctx, found, restored)).To(HaveField("Activation", crm.Activation))
		Expect(r.Endpoints.Overrule(ctx, r.state(crm), restored)).To(HaveField("Activation", start))
	})

	It("commits operational events with their cause, and raises none for their own failures", func() {
		ops := newEndpoint("ops")
		ops.Policy = endpoint.Policy{AfterFailures: 1, WarnAfter: 1}
		r.subscriber = ops
		r.answer(crm, r.deliver(crm), 500, 500)
		told := r.list(history.DeliveryQuery{EndpointID: ops.ID})
		Expect(told).To(ConsistOf(HaveField("Field", webhook.FieldExhausted)))
		r.answer(ops, told[0].ID, 500)
		Expect(r.state(ops).DisabledAt).NotTo(BeZero())
		Expect(r.notices).To(HaveLen(1))
	})

	It("removes or fails a delivery that a postponed filter rejects", func() {
		receipts := r.publishMany(2, event("messages", crm))
		g := r.grant(crm)
		Expect(r.Queue.Reject(ctx, g.Lease, crm, g.Jobs[0].Position, "")).To(Succeed())
		Expect(r.Queue.Reject(ctx, g.Lease, crm, g.Jobs[1].Position, "no such key")).To(Succeed())
		Expect(r.list(history.DeliveryQuery{})).To(ConsistOf(
			And(HaveField("ID", receipts[1].DeliveryIDs[0]), HaveField("Status", webhook.Failed), HaveField("Error", "no such key"))))
	})
})
