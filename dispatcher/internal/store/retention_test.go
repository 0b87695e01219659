package store_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Removing history", func(empty func() string) {
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() { r, crm = open(empty()), newEndpoint("crm") })
	// rows counts events, deliveries and attempts.
	rows := func() []int {
		Expect(r.Expander.CatchUp(ctx)).To(Succeed())
		return []int{r.count("entries WHERE event = 0"), r.count("results") + r.count("pending"), r.count("failed_attempts") + r.count("results WHERE status = 1")}
	}

	It("removes old events with their deliveries, attempts and keys, and no younger one", func() {
		r.answer(crm, r.publish(keyed("k", `1`, crm)).DeliveryIDs[0], 500, 200)
		r.publishMany(600, event("unmatched"))
		r.clock.Step(time.Hour)
		r.answer(crm, r.deliver(crm), 200)
		r.retain(start)
		Expect(rows()).To(Equal([]int{602, 2, 3}))
		r.retain(r.clock.Now())
		Expect(rows()).To(Equal([]int{1, 1, 1}))
		Expect(r.publish(keyed("k", `2`)).Repeated).To(BeFalse())
	})

	It("removes postings together with their entries, not at the end of a long pass", func() {
		r.publishMany(10, event("old"))
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		Expect(r.count("postings")).To(Equal(1))
		Expect(r.Retention.Retain(ctx, start.Add(time.Second), func(time.Duration) {
			Expect(r.count("postings") == 0).To(Equal(r.count("entries") == 0))
		})).To(HaveField("RemovedEvents", 10))
	})

	It("forgets a deleted endpoint once retention has passed its deletion", func() {
		for _, name := range []string{"early", "late"} {
			gone := newEndpoint(name)
			gone.Deleted = true
			Expect(r.Endpoints.Observe(ctx, gone.EndpointLifecycle)).Error().NotTo(HaveOccurred())
			r.publish(event("after " + name))
			r.clock.Step(time.Hour)
		}
		r.retain(start.Add(time.Second))
		Expect(r.count("endpoints")).To(Equal(1))
		Expect(r.state(newEndpoint("late")).Deleted).To(BeTrue())
		Expect(r.delivery(r.deliver(newEndpoint("early"))).EndpointName).To(Equal("early"))
	})

	It("expires a delivery that has waited the whole period, and shows that for another", func() {
		id := r.deliver(crm)
		epoch := r.grant(crm).Epoch
		r.clock.Step(time.Hour)
		r.retain(start.Add(time.Second))
		Expect(r.delivery(id)).To(And(HaveField("Status", webhook.Failed), HaveField("Error", webhook.MessageExpired)))
		Expect(r.grant(crm).Epoch).NotTo(Equal(epoch))
		r.retain(r.clock.Now().Add(time.Second))
		Expect(rows()).To(Equal([]int{0, 0, 0}))
	})

	It("keeps the event that a pending redelivery needs, and lets a new reader page past the gap", func() {
		old := r.publishMany(2, event("messages", crm))
		r.publish(event("goes"))
		r.clock.Step(time.Hour)
		for _, receipt := range old {
			r.answer(crm, receipt.DeliveryIDs[0], 200)
			Expect(r.Copier.Redeliver(ctx, shop, receipt.DeliveryIDs[0], crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
		}
		young := r.publish(event("young"))
		behind, err := r.History.Events(ctx, history.EventQuery{Scope: shop, Ascending: true, Limit: 1})
		Expect(err).NotTo(HaveOccurred())
		_, caughtUp := r.feed("", 10)

		r.retain(start.Add(time.Second))
		seen, _ := r.feed("", 1)
		Expect(seen).To(Equal([]string{old[0].EventID, old[1].EventID, young.EventID}))
		seen, _ = r.feed(caughtUp, 1)
		Expect(seen).To(BeEmpty())
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Ascending: true, Limit: 1, Cursor: behind.NextCursor})).Error().To(refusal(webhook.Gone))
	})

	It("erases an event of any size, and makes the holder forget it", func() {
		endpoints := []*webhook.Endpoint{crm}
		for i := range 1100 {
			endpoints = append(endpoints, newEndpoint(fmt.Sprint(i)))
		}
		receipt := r.publish(keyed("k", `1`, endpoints...))
		inFlight := r.outcome(crm, receipt.DeliveryIDs[0], 1, 500)
		r.answer(endpoints[1], receipt.DeliveryIDs[1], 500, 500)
		epoch := r.grant(crm).Epoch
		Expect(r.EraseEvent(ctx, "bank", receipt.EventID)).To(refusal(webhook.NotFound))
		Expect(r.EraseEvent(ctx, "shop", receipt.EventID)).To(Succeed())
		Expect(r.grant(crm).Epoch).NotTo(Equal(epoch))
		Expect(r.Queue.Record(ctx, inFlight)).To(Succeed())
		Expect(rows()).To(Equal([]int{0, 0, 0}))
	})

	It("removes events with more copies than one transaction takes, by retention or by erasure", func() {
		var receipts []webhook.Receipt
		for range 2 {
			r.disable(crm)
			receipts = append(receipts, r.publishMany(400, event("messages", crm))...)
			r.reactivate(crm)
			for range 3 {
				recovered, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, Limit: 1000})
				Expect(recovered.Created, err).To(Equal(400))
				r.disable(crm)
				Expect(r.Queue.Sweep(ctx)).To(Equal(400))
				r.reactivate(crm)
			}
			Expect(rows()).To(Equal([]int{400, 1600, 0}))
			if len(receipts) == 400 {
				r.retain(start.Add(time.Second))
			} else {
				Expect(r.Eraser.EraseNamespace(ctx, "shop")).To(Equal(400))
			}
			Expect(r.count("entries") + r.count("results")).To(BeZero())
		}
	})

	It("records nothing for a success in flight whose event has been erased", func() {
		receipt := r.publish(event("messages", crm))
		Expect(r.EraseEvent(ctx, "shop", receipt.EventID)).To(Succeed())
		r.answer(crm, receipt.DeliveryIDs[0], 200)
		Expect(rows()).To(Equal([]int{0, 0, 0}))
	})

	It("erases a tenant, then a namespace, and nothing beside them", func() {
		acme := newEndpoint("acme")
		acme.Tenant = "acme"
		r.publishMany(300, event("messages", acme))
		r.answer(crm, r.deliver(crm), 500)
		elsewhere := event("messages")
		elsewhere.Tenant = "acme"
		Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{elsewhere})).To(HaveLen(1))

		Expect(r.EraseTenant(ctx, "shop", "")).Error().To(MatchError(ContainSubstring("must not be empty")))
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(300))
		Expect(rows()).To(Equal([]int{2, 1, 1}))
		Expect(r.Eraser.EraseNamespace(ctx, "shpo")).Error().To(refusal(webhook.NotFound))
		Expect(r.Eraser.EraseNamespace(ctx, "shop")).To(Equal(1))
		Expect(rows()).To(Equal([]int{1, 0, 0}))
		Expect(r.changedSince(&queue.EndpointMark{})).To(BeEmpty())
		Expect(r.delivery(r.deliver(crm)).Status).To(Equal(webhook.Pending))
	})
})
