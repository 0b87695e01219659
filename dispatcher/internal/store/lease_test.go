package store_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("A lease", func(empty func() string) {
	var address string
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() {
		address, crm = empty(), newEndpoint("crm")
		r = open(address)
	})

	It("comes with the first delivery, and is released with the next due time", func() {
		id := r.deliver(crm)
		first := r.grant(crm)
		Expect(first.Backlog).To(BeFalse())
		r.answer(crm, id, 500)
		Expect(r.Queue.Release(ctx, first.Lease, crm.EndpointLifecycle, "")).To(Succeed())
		Expect(r.Queue.Due(ctx, start.Add(59*time.Second))).To(BeEmpty())
		Expect(r.Queue.Due(ctx, start.Add(61*time.Second))).To(ConsistOf(crm.EndpointLifecycle))

		stale := r.outcome(crm, id, 2, 200)
		r.deliver(crm)
		Expect(r.grant(crm)).To(And(HaveField("Backlog", true), HaveField("Lease.Token", BeNumerically(">", first.Lease.Token))))
		Expect(r.Queue.Record(ctx, stale)).To(refusal(webhook.Conflict))
	})

	It("passes to the next process after a restart, with what was waiting", func() {
		r.answer(crm, r.deliver(crm), 500)
		r.deliver(crm)
		Expect(r.Queue.Orphans(ctx)).To(BeEmpty())
		Expect(r.close()).To(Succeed())

		next := open(address)
		Expect(next.Queue.Orphans(ctx)).To(ConsistOf(crm.EndpointLifecycle))
		Expect(next.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect(next.grant(crm)).To(And(HaveField("Backlog", true), HaveField("State.FailureCount", 1)))
		Expect(next.Queue.Waiting(ctx, crm.ID, queue.Retries, 0, 10)).To(HaveLen(1))
		Expect(next.Queue.Waiting(ctx, crm.ID, queue.InOrder, 0, 10)).To(HaveExactElements(HaveField("DueAt", Not(BeZero())), HaveField("DueAt", BeZero())))
	})
})

var _ = Describe("Replicas on PostgreSQL", func() {
	var a, b *replica
	var crm *webhook.Endpoint
	BeforeEach(func() {
		address, replicas := backends.Postgres(), make([]*replica, 3)
		// They migrate the empty database at the same time.
		together(len(replicas), func(i int) { replicas[i] = open(address) })
		a, b, crm = replicas[0], replicas[1], newEndpoint("crm")
	})

	It("hand an idle holder what others publish, in order and with the payloads", func() {
		a.deliver(crm)
		first, second := b.deliver(crm), b.deliver(crm)
		Eventually(a.job).WithArguments(second).Should(HaveField("Payload", BeEquivalentTo(`{}`)))
		Expect(a.Queue.Jobs(ctx, []int64{a.job(first).Position})).To(ConsistOf(a.job(first)))
		Expect(b.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect(b.grant(crm)).To(BeZero())
		Expect(a.grant(crm).Backlog).To(BeFalse())
	})

	It("send the holder to the store for a large payload, and for a copy", func() {
		id := a.deliver(crm)
		large := event("large", crm)
		large.Payload = make([]byte, 1<<20)
		for _, add := range []func(){func() { b.publish(large) }, func() { Expect(b.Copier.Redeliver(ctx, shop, id, crm.EndpointLifecycle)).Error().NotTo(HaveOccurred()) }} {
			a.deliver(crm)
			Expect(a.grant(crm).Backlog).To(BeFalse())
			add()
			Eventually(a.grant).WithArguments(crm).Should(HaveField("Backlog", true))
		}
		Expect(a.Queue.Waiting(ctx, crm.ID, queue.Live, 0, 10)).To(HaveLen(5))
	})

	It("record nothing for a success in flight whose event another has erased", func() {
		receipt := a.publish(event("messages", crm))
		Expect(b.EraseEvent(ctx, "shop", receipt.EventID)).To(Succeed())
		a.answer(crm, receipt.DeliveryIDs[0], 200)
		Expect(a.count("results")).To(BeZero())
	})

	It("wake the holder of an endpoint that another has disabled", func() {
		a.deliver(crm)
		b.disable(crm)
		Expect(a.Queue.Due(ctx, start)).To(HaveLen(1))
		Expect(b.Queue.Due(ctx, start)).To(BeEmpty())
	})

	It("hand a lease over, and refuse the old holder's write", func() {
		stale := a.outcome(crm, a.deliver(crm), 1, 200)
		Expect(a.Queue.Release(ctx, stale.Lease, crm.EndpointLifecycle, b.Queue.Cluster().Session().ID())).To(Succeed())
		Expect(b.Queue.Due(ctx, start)).To(ConsistOf(crm.EndpointLifecycle))
		Expect(a.Queue.Record(ctx, stale)).To(refusal(webhook.Conflict))
	})

	It("take over from a session that has lapsed, which its owner then notices", func() {
		stale := a.outcome(crm, a.deliver(crm), 1, 200)
		Expect(b.db.Write(ctx, func(tx database.Tx) error {
			return tx.Send(ctx, database.Statement{SQL: `UPDATE replicas SET expires_at = now() WHERE id = $1`, Args: database.Row{stale.Lease.Session.ID()}})
		})).To(Succeed())
		Expect(b.Queue.Orphans(ctx)).To(ConsistOf(crm.EndpointLifecycle))
		Expect(b.Queue.Acquire(ctx, crm.EndpointLifecycle)).To(Succeed())
		Expect(b.grant(crm).Backlog).To(BeTrue())
		Expect(a.Queue.Record(ctx, stale)).To(refusal(webhook.Conflict))
		Eventually(stale.Lease.Session.Context().Done()).Should(BeClosed())
		Eventually(func() bool { return a.Queue.Cluster().Session().Alive() }).Should(BeTrue())
	})

	It("share idempotency keys, and show a polling reader every event exactly once", func() {
		var published sync.Map
		var finished atomic.Bool
		go func() {
			defer finished.Store(true)
			together(8, func(i int) {
				for n := range 50 {
					published.Store([]*replica{a, b}[i%2].publish(keyed(fmt.Sprint(i/2, "-", n), `1`, crm)).EventID, true)
				}
			})
		}()
		var seen, more []string
		cursor := ""
		for last := false; !last; seen = append(seen, more...) {
			last = finished.Load()
			more, cursor = a.feed(cursor, 7)
		}
		Expect(seen).To(HaveLen(200))
		for _, id := range seen {
			_, fresh := published.LoadAndDelete(id)
			Expect(fresh).To(BeTrue())
		}
	})

	It("expire 100,000 rows together while events arrive, and keep what is pending", func() {
		gone := newEndpoint("gone")
		a.disable(gone)
		for range 25 {
			a.publishMany(2000, event("old", gone))
			Expect(a.Expander.CatchUp(ctx)).To(Succeed())
		}
		needed := a.deliver(crm)
		a.answer(crm, needed, 200)
		a.clock.Step(time.Hour)
		b.clock.Step(time.Hour)
		pending, err := b.Copier.Redeliver(ctx, shop, needed, crm.EndpointLifecycle)
		Expect(err).NotTo(HaveOccurred())

		var retaining, arrived atomic.Int64
		retaining.Store(2)
		together(4, func(i int) {
			r := []*replica{a, b}[i%2]
			if i < 2 {
				defer retaining.Add(-1)
				r.retain(start.Add(time.Second))
				return
			}
			for ; retaining.Load() > 0; arrived.Add(1) {
				r.deliver(crm)
			}
		})
		Expect(arrived.Load()).To(BeNumerically(">", 50), "publishes go between the batches")
		Expect(a.count("entries WHERE event = 0")).To(BeEquivalentTo(arrived.Load() + 1))
		Expect(a.History.Event(ctx, shop, pending.EventID)).To(HaveField("Field", "messages"))
		Expect(a.delivery(pending.ID).Status).To(Equal(webhook.Pending))
	})
})
