package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func (r *replica) keepFor(tenant string, period time.Duration) {
	GinkgoHelper()
	Expect(r.Tenancy.ChangeTenant(ctx, webhook.Scope{Namespace: "shop", Tenant: tenant}, tenancy.TenantChange{Retention: &period})).Error().NotTo(HaveOccurred())
}

func (r *replica) retainShorter(periodOf retention.NamespacePeriod) (retention.Retained, error) {
	return r.Retention.RetainShorter(ctx, periodOf, func(age time.Duration) time.Time { return r.clock.Now().Add(-age) }, func(time.Duration) {})
}

var _ = backends.Describe("Periods of their own", func(empty func() string) {
	var r *replica
	BeforeEach(func() { r = open(empty()) })
	publishElsewhere := func() {
		Expect(r.Publisher.Publish(ctx, "other", []webhook.Publication{{Field: "e", Tenant: "acme", Payload: []byte(`"other"`)}})).To(HaveLen(1))
	}

	It("remove just what each tenant's period has passed, as periods change", func() {
		type published struct {
			id, tenant string
			at         time.Time
		}
		random, periods := rand.New(rand.NewPCG(3, 4)), map[string]time.Duration{}
		tenants := []string{"", "acme", "globex", "initech", "zürich"}
		var kept []published
		publishElsewhere()
		for range 25 {
			events := make([]webhook.Publication, 1+random.IntN(120))
			for i := range events {
				events[i] = webhook.Publication{Field: "e", Tenant: tenants[random.IntN(len(tenants))], Payload: []byte(`1`)}
			}
			receipts, err := r.Publisher.Publish(ctx, "shop", events)
			Expect(err).NotTo(HaveOccurred())
			for i, receipt := range receipts {
				kept = append(kept, published{receipt.EventID, events[i].Tenant, receipt.CreatedAt})
			}
			tenant := tenants[1+random.IntN(len(tenants)-1)]
			periods[tenant] = time.Duration(random.IntN(5)) * time.Hour
			r.keepFor(tenant, periods[tenant])
			r.clock.Step(time.Duration(random.IntN(90)) * time.Minute)

			before := len(kept)
			kept = slices.DeleteFunc(kept, func(e published) bool { return periods[e.tenant] > 0 && r.clock.Since(e.at) > periods[e.tenant] })
			Expect(r.retainShorter(nil)).To(Equal(retention.Retained{RemovedEvents: before - len(kept)}))
			var want []string
			for _, e := range kept {
				want = append(want, e.id)
			}
			ids, _ := r.feed("", 1000)
			Expect(ids).To(Equal(want))
		}
		Expect(r.payloadsIn("other")).To(HaveLen(1))
	})

	It("fail a tenant's waiting deliveries, and keep an event for a period after its last delivery", func() {
		ours, theirs := newEndpoint("ours"), newEndpoint("theirs")
		ours.Tenant, theirs.Tenant = "acme", "globex"
		r.keepFor("acme", time.Hour)
		done, copied, waiting, foreign := r.deliver(ours), r.deliver(ours), r.deliver(ours), r.deliver(theirs)
		r.answer(ours, done, 500, 200)
		r.answer(ours, copied, 200)
		r.clock.Step(59 * time.Minute)
		again, err := r.Copier.Redeliver(ctx, shop, copied, ours.EndpointLifecycle)
		Expect(err).NotTo(HaveOccurred())
		Expect(r.retainShorter(nil)).To(BeZero())

		r.clock.Step(2 * time.Minute)
		Expect(r.retainShorter(nil)).To(Equal(retention.Retained{ExpiredDeliveries: 1, RemovedEvents: 1}))
		Expect(r.delivery(waiting).Error).To(Equal(webhook.MessageExpired))
		Expect(r.delivery(again.ID).Status).To(Equal(webhook.Pending))
		r.clock.Step(61 * time.Minute)
		Expect(r.retainShorter(nil)).To(Equal(retention.Retained{ExpiredDeliveries: 1, RemovedEvents: 1}))
		r.clock.Step(61 * time.Minute)
		Expect(r.retainShorter(nil)).To(Equal(retention.Retained{RemovedEvents: 1}))
		Expect(r.list(history.DeliveryQuery{})).To(ConsistOf(And(HaveField("ID", foreign), HaveField("Status", webhook.Pending))))
		Expect(r.count("results") + r.count("failed_attempts")).To(BeZero())
	})

	It("work through a backlog of many tenants, and leave nothing once the namespace's period has passed", func() {
		events := make([]webhook.Publication, 500)
		for i := range events {
			events[i] = webhook.Publication{Field: "e", Tenant: fmt.Sprint("t", i%20), Payload: []byte(`1`), Tags: []string{"a"}}
		}
		for i := range 20 {
			r.keepFor(fmt.Sprint("t", i), time.Hour+time.Duration(i)*time.Second)
		}
		for range 5 {
			Expect(r.Publisher.Publish(ctx, "shop", events)).To(HaveLen(500))
		}
		r.clock.Step(2 * time.Hour)
		Expect(r.retainShorter(nil)).To(HaveField("RemovedEvents", 2500))
		Expect(r.count("entries")).To(BeZero())
		r.retain(start)
		Expect(r.count("early_trims")).NotTo(BeZero())
		r.retain(start.Add(time.Second))
		Expect(r.count("postings") + r.count("early_trims")).To(BeZero())
	})

	It("tell only that tenant's feed that it has missed events, and keep the ledger's entries of the others", func() {
		cursors := map[string]string{}
		poll := func(tenant string) error {
			page, err := r.History.Events(ctx, history.EventQuery{Scope: webhook.Scope{Namespace: "shop", Tenant: tenant}, Ascending: true, Limit: 10, Cursor: cursors[tenant]})
			cursors[tenant] = page.NextCursor
			return err
		}
		r.keepFor("acme", time.Hour)
		Expect(errors.Join(poll(""), poll("acme"), poll("globex"))).To(Succeed())
		Expect(r.EraseEvent(ctx, "shop", r.publishFor("globex", "1"))).To(Succeed())
		r.publishFor("acme", "2")
		r.clock.Step(2 * time.Hour)
		Expect(r.retainShorter(nil)).To(HaveField("RemovedEvents", 1))
		Expect(poll("acme")).To(refusal(webhook.Gone))
		Expect(errors.Join(poll(""), poll("globex"), poll("acme"), poll("acme"))).To(Succeed())
		Expect(r.offer()[0]).To(ConsistOf(HaveField("Kind", webhook.EventErasure)))
	})

	It("shorten one namespace, and none whose period cannot be looked up", func() {
		r.publishFor("acme", "1")
		publishElsewhere()
		r.clock.Step(2 * time.Hour)
		r.publishFor("acme", "2")
		failure := errors.New("not listed")
		done, err := r.retainShorter(func(string) (time.Duration, error) { return time.Second, failure })
		Expect(err).To(MatchError(failure))
		Expect(done).To(BeZero())
		Expect(r.retainShorter(func(name string) (time.Duration, error) {
			return map[string]time.Duration{"shop": time.Hour}[name], nil
		})).To(HaveField("RemovedEvents", 1))
		Expect(r.payloadsIn("shop")).To(ConsistOf("2"))
		Expect(r.payloadsIn("other")).To(HaveLen(1))
	})
})
