package store_test

import (
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// allBut is a filter that passes every field but one.
type allBut string

func (f allBut) Match(field, _ string, _ []byte) (bool, error) { return field != string(f), nil }

var _ = backends.Describe("Sending again", func(empty func() string) {
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() { r, crm = open(empty()), newEndpoint("crm") })
	outage := func(events int) []webhook.Receipt {
		r.disable(crm)
		defer r.reactivate(crm)
		return r.publishMany(events, event("messages", crm))
	}
	recoverAll := func(rec queue.Recovery) (int, bool) {
		GinkgoHelper()
		rec.Endpoint = crm
		recovered, err := r.Copier.Recover(ctx, rec)
		Expect(err).NotTo(HaveOccurred())
		return recovered.Created, recovered.HasMore
	}
	pendingEvents := func() (events []string) {
		for _, d := range slices.Backward(r.list(history.DeliveryQuery{Status: webhook.Pending})) {
			events = append(events, d.EventID)
		}
		return events
	}

	It("redelivers as a new delivery and leaves the original", func() {
		id := r.deliver(crm)
		r.answer(crm, id, 500, 500)
		original := r.delivery(id)
		copied, err := r.Copier.Redeliver(ctx, shop, id, crm.EndpointLifecycle)
		Expect(err).NotTo(HaveOccurred())
		Expect(copied).To(And(Equal(r.delivery(copied.ID)), HaveField("RedeliveryOf", id), HaveField("EventID", original.EventID)))
		Expect(r.delivery(id)).To(Equal(original))
		Expect(r.grant(crm).Backlog).To(BeTrue())
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Live, 0, 10)).To(HaveLen(1))
	})

	It("refuses both while the store has the endpoint disabled", func() {
		id, stale := r.deliver(crm), *crm
		r.disable(crm)
		Expect(r.Copier.Redeliver(ctx, shop, id, stale.EndpointLifecycle)).Error().To(refusal(webhook.Conflict))
		Expect(r.Copier.Recover(ctx, queue.Recovery{Endpoint: &stale, Limit: 1})).Error().To(refusal(webhook.Conflict))
		_, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: &stale, Limit: 1, DryRun: true})
		Expect(err).NotTo(HaveOccurred(), "a dry run only counts")
	})

	It("leaves to the filter the copies of deliveries that it has never judged", func() {
		r.disable(crm)
		postponed := event("postponed", crm)
		postponed.Targets[0].FilterPending = true
		r.publish(postponed)
		r.publish(event("passed", crm))
		r.reactivate(crm)
		recoverAll(queue.Recovery{Limit: 10})
		tickets, err := r.Queue.Waiting(ctx, crm.ID, queue.Recovered, 0, 10)
		Expect(tickets, err).To(HaveLen(2))
		Expect(r.Queue.Jobs(ctx, []int64{tickets[0].Position, tickets[1].Position})).To(ConsistOf(
			And(HaveField("Field", "postponed"), HaveField("FilterPending", true)), And(HaveField("Field", "passed"), HaveField("FilterPending", false))))
	})

	It("recovers oldest first, up to the limit, after a preview that makes nothing", func() {
		var want []string
		for _, receipt := range outage(600) {
			want = append(want, receipt.EventID)
		}
		created, hasMore := recoverAll(queue.Recovery{Limit: 1000, DryRun: true})
		Expect(created).To(Equal(600))
		Expect(hasMore).To(BeFalse())
		Expect(pendingEvents()).To(BeEmpty())
		for _, more := range []bool{true, false} {
			created, hasMore = recoverAll(queue.Recovery{Limit: 300})
			Expect(created).To(Equal(300))
			Expect(hasMore).To(Equal(more))
		}
		Expect(pendingEvents()).To(Equal(want))
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Live, 0, 10)).To(BeEmpty())
		Expect(r.Queue.Waiting(ctx, crm.ID, queue.Recovered, 0, 10)).To(HaveLen(10))
	})

	It("doubles nothing when calls race", func() {
		outage(600)
		var total atomic.Int64
		together(4, func(int) {
			created, _ := recoverAll(queue.Recovery{Limit: 1000})
			total.Add(int64(created))
		})
		Expect(total.Load()).To(BeEquivalentTo(600))
		Expect(pendingEvents()).To(HaveLen(600))
	})

	It("keeps to the period, and adds missed events only if asked and if they match", func() {
		outage(1)
		r.clock.Step(time.Hour)
		crm.Events, crm.Filter = []string{"messages", "unwanted"}, allBut("unwanted")
		failed := outage(1)[0]
		r.answer(crm, r.deliver(crm), 200)
		missed := r.publish(event("messages"))
		foreign := event("messages")
		foreign.Tenant = "acme"
		for _, p := range []webhook.Publication{event("other"), event("unwanted"), foreign} {
			r.publish(p)
		}
		rec := queue.Recovery{Period: store.Period{Since: r.clock.Now()}, Limit: 10, DryRun: true}
		created, _ := recoverAll(rec)
		Expect(created).To(Equal(1))
		rec.IncludeMissed, rec.DryRun = true, false
		recoverAll(rec)
		Expect(pendingEvents()).To(Equal([]string{failed.EventID, missed.EventID}))
		Expect(r.list(history.DeliveryQuery{Status: webhook.Pending})[1].RedeliveryOf).To(Equal(failed.DeliveryIDs[0]))
	})
})
