package store_test

import (
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("A failure in an endpoint's filter or transform", func(address func() string) {
	var (
		r   *replica
		crm *webhook.Endpoint

		inFilter    = webhook.FilterFailure(errors.New("no such key: total"))
		inTransform = webhook.TransformFailure(errors.New("no such key: id"))
	)
	BeforeEach(func() {
		r, crm = open(address()), newEndpoint("crm")
		crm.Digests = webhook.ExpressionDigests{Filter: webhook.DigestOf("payload.total > 1"), Transform: webhook.DigestOf("payload.id")}
	})
	failAtPublish := func() {
		p := event("messages", crm)
		p.Targets[0].Error, p.Targets[0].Digests = inFilter, &crm.Digests
		r.publish(p)
	}
	failInLane := func(reason string) {
		job := r.job(r.deliver(crm))
		Expect(r.Queue.Reject(ctx, r.grant(crm).Lease, crm, job.Position, reason)).To(Succeed())
	}
	failure := func() webhook.ExpressionFailure { return r.state(crm).ExpressionFailure.Under(crm.Digests) }
	failing := func() (ids []string) {
		Expect(r.Endpoints.EachFailingEndpoint(ctx, shop, func(e *webhook.EndpointState) {
			ids = append(ids, e.ID)
		})).To(Succeed())
		return ids
	}

	DescribeTable("is kept from the first until a delivery succeeds, and never counts", func(fail func(), message string) {
		for range 2 * crm.Policy.AfterFailures {
			fail()
			r.clock.Step(time.Second)
		}
		Expect(failure()).To(And(HaveField("Since", BeTemporally("==", start)), HaveField("Error", message)))
		Expect(r.state(crm)).To(And(HaveField("FailureCount", 0), HaveField("DisabledAt", BeZero())))
		Expect(failing()).To(ConsistOf(crm.ID))

		id := r.deliver(crm)
		r.answer(crm, id, 503)
		Expect(failure().Error).To(Equal(message))
		Expect(failing()).To(ConsistOf(crm.ID))
		Expect(r.Queue.Record(ctx, r.outcome(crm, id, 2, 200))).To(Succeed())
		Expect(failure()).To(BeZero())
		Expect(failing()).To(BeEmpty())
	},
		Entry("in the filter, at the publish", failAtPublish, inFilter),
		Entry("in the filter, in the lane", func() { failInLane(inFilter) }, inFilter),
		Entry("in the transform", func() { failInLane(inTransform) }, inTransform),
		Entry("in a batch", func() {
			rejected := []queue.Rejection{{Position: r.job(r.deliver(crm)).Position, Reason: inTransform}}
			Expect(r.Queue.Regroup(ctx, r.grant(crm).Lease, crm, queue.Regrouping{Rejected: rejected})).To(Succeed())
		}, inTransform),
	)

	It("ends with a change of the expression that failed, but not of the other, and begins again if the new one fails", func() {
		failAtPublish()
		crm.Digests.Transform = 0
		Expect(failure().Error).To(Equal(inFilter))
		crm.Digests.Filter = webhook.DigestOf("payload.sum > 1")
		Expect(failure()).To(BeZero())
		r.clock.Step(time.Minute)
		failAtPublish()
		Expect(failure().Since).To(BeTemporally("==", start.Add(time.Minute)))
	})

	It("is not made by an event that the filter leaves out", func() {
		failInLane("")
		Expect(failure()).To(BeZero())
	})

	It("does not pass to another object of the same name", func() {
		failAtPublish()
		crm.UID, crm.Activation = "another", start.Add(time.Hour)
		Expect(r.Endpoints.Observe(ctx, crm.EndpointLifecycle)).To(HaveField("ExpressionFailure", BeZero()))
	})
})
