package store_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// recovered makes a recovery that must not fail, and lets the specs answer its copies.
func (r *replica) recovered(recovery queue.Recovery) queue.RecoveryResult {
	GinkgoHelper()
	done, err := r.Copier.Recover(ctx, recovery)
	Expect(err).NotTo(HaveOccurred())
	r.loadJobs(recovery.Endpoint)
	return done
}

// loadJobs reads an endpoint's waiting deliveries as its lane would, and returns their ids, oldest first.
func (r *replica) loadJobs(ep *webhook.Endpoint) (ids []string) {
	GinkgoHelper()
	tickets, err := r.Queue.Waiting(ctx, ep.ID, queue.InOrder, 0, 1000)
	Expect(err).NotTo(HaveOccurred())
	var positions []int64
	for _, ticket := range tickets {
		positions = append(positions, ticket.Position)
	}
	jobs, err := r.Queue.Jobs(ctx, positions)
	Expect(err).NotTo(HaveOccurred())
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range jobs {
		r.jobs[job.DeliveryID], ids = job, append(ids, job.DeliveryID)
	}
	return ids
}

var _ = backends.Describe("What an endpoint has missed", func(empty func() string) {
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() {
		r, crm = open(empty()), newEndpoint("crm")
		crm.Policy.AfterFailures = 0
	})
	outage := func(events int) {
		r.disable(crm)
		r.publishMany(events, event("messages", crm))
		r.reactivate(crm)
	}

	It("stops counting at the limit, still knows the newest, and dismisses them all", func() {
		Expect(r.Copier.Missed(ctx, crm, 10)).To(BeZero())
		outage(1100)
		r.clock.Step(time.Hour)
		outage(1)
		for range 2 {
			Expect(r.Copier.Missed(ctx, crm, 10)).To(Equal(queue.Missed{Count: 10, HasMore: true, Oldest: start, Newest: r.clock.Now()}))
			Expect(r.Copier.Missed(ctx, crm, 1101)).To(And(HaveField("Count", 1101), HaveField("HasMore", false)))
			Expect(r.Expander.CatchUp(ctx)).To(Succeed())
		}
		Expect(r.Copier.Dismiss(ctx, crm)).To(BeTrue())
		Expect(r.Copier.Missed(ctx, crm, 10)).To(BeZero())
		Expect(r.Copier.Dismiss(ctx, crm)).To(BeFalse())
	})

	It("recovers by the end of a delivery, however early it was made, and before the sweep has come", func() {
		r.answer(crm, r.deliver(crm), 500, 500)
		r.answer(crm, r.deliver(crm), 500)
		r.clock.Step(time.Hour)
		outage(1)
		recovery := queue.Recovery{Endpoint: crm, Period: store.Period{Since: r.clock.Now()}, Limit: 10, DryRun: true}
		Expect(r.recovered(recovery).Created).To(Equal(1))
		recovery.ByEnd, recovery.DryRun = true, false
		Expect(r.recovered(recovery).Created).To(Equal(2))
		Expect(r.Copier.Missed(ctx, crm, 10)).To(Equal(queue.Missed{Count: 1, Oldest: start, Newest: start}))
	})

	It("counts a recovery's own deliveries over several transactions, until retention removes them", func() {
		erp := newEndpoint("erp")
		r.deliver(erp)
		outage(300)
		done := r.recovered(queue.Recovery{Endpoint: crm, Limit: 1000})
		copies := r.loadJobs(crm)
		r.answer(crm, r.deliver(crm), 200)
		r.answer(crm, copies[0], 200)
		r.answer(crm, copies[1], 500)
		r.answer(crm, copies[298], 500, 500)
		Expect(r.Queue.Rescheduler().Cancel(ctx, shop, copies[299])).To(Succeed())
		Expect(r.Copier.RecoveryProgress(ctx, crm, done.ID)).To(Equal(queue.RecoveryProgress{Pending: 297, Succeeded: 1, Failed: 2}))
		Expect(r.Copier.RecoveryProgress(ctx, erp, done.ID)).Error().To(refusal(webhook.NotFound))
		for _, id := range []string{"", "whr_1", copies[0], webhook.NewID(webhook.RecoveryPrefix, start)} {
			Expect(r.Copier.RecoveryProgress(ctx, crm, id)).Error().To(refusal(webhook.NotFound))
		}

		r.clock.Step(time.Hour)
		r.retain(r.clock.Now())
		Expect(r.Copier.RecoveryProgress(ctx, crm, done.ID)).To(Equal(queue.RecoveryProgress{Failed: 297}), "those that have just expired stay")
		r.clock.Step(time.Hour)
		r.retain(r.clock.Now())
		Expect(r.count("recoveries")).To(BeZero())
	})

	It("goes on with a replay where it reached its limit, though its copies have succeeded, and can then replay again", func() {
		for range 5 {
			r.answer(crm, r.deliver(crm), 200)
		}
		r.publish(event("never sent"))
		for range 2 {
			var created []int
			events := map[string]bool{}
			for more := true; more && len(created) < 9; {
				done := r.recovered(queue.Recovery{Endpoint: crm, IncludeSucceeded: true, Limit: 2})
				created, more = append(created, done.Created), done.HasMore
				for _, id := range r.loadJobs(crm) {
					events[r.job(id).EventID] = true
					r.answer(crm, id, 200)
				}
			}
			Expect(created).To(Equal([]int{2, 2, 1}))
			Expect(events).To(HaveLen(5))
		}
	})

	It("names the copy that has succeeded at the same endpoint, in lists too", func() {
		erp := newEndpoint("erp")
		originals := r.publish(event("messages", crm, erp)).DeliveryIDs
		r.answer(crm, originals[0], 500, 500)
		r.answer(erp, originals[1], 500, 500)
		resend := func(statuses ...int) string {
			r.recovered(queue.Recovery{Endpoint: crm, Limit: 1})
			id := r.loadJobs(crm)[0]
			Expect(r.delivery(originals[0]).ResolvedBy).To(BeEmpty())
			r.answer(crm, id, statuses...)
			return id
		}
		failed, succeeded := resend(500, 500), resend(200)
		Expect(r.delivery(originals[0]).ResolvedBy).To(Equal(succeeded))
		resolvedBy := map[string]string{}
		for _, d := range r.list(history.DeliveryQuery{}) {
			resolvedBy[d.ID] = d.ResolvedBy
		}
		Expect(resolvedBy).To(Equal(map[string]string{originals[0]: succeeded, originals[1]: "", failed: succeeded, succeeded: ""}))
	})
})
