package store_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/ledger"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func (r *replica) bind(uid string, identities ...string) ledger.Binding {
	GinkgoHelper()
	binding, err := r.Namespaces.Bind(ctx, "shop", ledger.Evidence{UID: uid, Identities: identities})
	Expect(err).NotTo(HaveOccurred())
	return binding
}

// records is what a store shows, without the positions and states that depend on how its log came about.
func (r *replica) records() contents {
	GinkgoHelper()
	c := r.contents()
	return contents{Events: c.Events, Deliveries: c.Deliveries, Attempts: c.Attempts}
}

var _ = backends.Describe("The histories of one name", func(empty func() string) {
	var (
		address string
		r       *replica
		first   ledger.Binding
		token   string
	)
	BeforeEach(func() {
		address = empty()
		r = open(address)
		r.populate()
		Expect(r.Eraser.EraseNamespace(ctx, "bank")).To(Equal(1))
		_, token = r.issue(acmeOfShop, time.Hour)
		Expect(r.Tenancy.ChangeTenant(ctx, acmeOfShop, tenancy.TenantChange{Suspended: new(true)})).Error().NotTo(HaveOccurred())
		r.sees(observation("old", 1, "kubectl"))
		first = r.bind("uid-1")
	})

	It("stay with a namespace that keeps its UID or its identity", func() {
		before := r.contents()
		Expect(first).To(Equal(ledger.Binding{Exists: true, Identity: first.Identity}))
		Expect(r.bind("uid-1")).To(Equal(first))
		Expect(r.bind("uid-2", first.Identity)).To(Equal(first))
		Expect(r.bind("uid-2")).To(Equal(first))
		Expect(r.contents()).To(Equal(before))
	})

	It("show a namespace that was made again nothing, on any replica, and expire as usual", func() {
		old := r.contents()
		peer := r.peerOn(storetest.Open(address))
		Expect(peer.Publisher.Publish(ctx, "shop", []webhook.Publication{event("seen", newEndpoint("crm"))})).To(HaveLen(1))
		second := r.bind("uid-2", "uid-1")
		Expect(second.SetAside).To(Equal("shop.1"))
		Expect(r.Namespaces.Check(ctx, "shop", ledger.Evidence{Identities: []string{first.Identity}})).To(HaveField("Identity", ""))

		Expect(r.contents()).To(And(HaveField("Events", BeEmpty()), HaveField("Deliveries", BeEmpty())))
		Expect(r.History.Event(ctx, shop, old.Events[0].ID)).Error().To(refusal(webhook.NotFound))
		Expect(r.Queue.Waiting(ctx, "whe_crm", queue.InOrder, 0, 10)).To(BeEmpty())
		Expect(r.Queue.Due(ctx, start.Add(time.Hour))).To(BeEmpty())
		Expect(r.rolledUp("shop")).To(BeEmpty())
		Expect(r.Tenancy.Tenants(ctx, "shop", "", 10)).To(BeEmpty())
		Expect(r.tokenOf(token)).To(HaveField("Scope.Namespace", "shop.1"))
		late := observation("old", 1, "kubectl")
		late.Deleted = true
		r.sees(late)
		Expect(r.trail(audit.Query{})).To(BeEmpty())

		Expect(peer.Publisher.Publish(ctx, "shop", []webhook.Publication{keyed("first", `"new"`, newEndpoint("crm"))})).To(ConsistOf(HaveField("Repeated", false)))
		Expect(r.payloadsIn("shop")).To(ConsistOf(`"new"`))
		for range 2 {
			r.clock.Step(time.Hour)
			r.retain(r.clock.Now())
		}
		Expect(r.count("entries")).To(BeZero())
	})

	It("keep from a later namespace a history whose namespace was gone at the upgrade", func() {
		Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{event("e")})).To(HaveLen(1))
		Expect(r.Namespaces.NoteAbsent(ctx, "bank")).To(Succeed())
		Expect(r.Namespaces.Bind(ctx, "bank", ledger.Evidence{UID: "uid-9"})).To(HaveField("SetAside", "bank.2"))
		Expect(r.payloadsIn("bank")).To(BeEmpty())
	})

	DescribeTable("are joined with nothing lost", func(join func()) {
		old, oldUsage, oldTrail := r.records(), r.rolledUp("shop"), r.trail(audit.Query{})
		r.clock.Step(time.Minute)
		r.bind("uid-2")
		crm, fresh := newEndpoint("crm"), newEndpoint("fresh")
		crm.UID, crm.URL, fresh.URL = "another", "https://crm.example.com/newer", "https://fresh.example.com"
		receipt := r.publish(tagged(keyed("second", `{"n":2}`, crm, fresh), "order:2"))
		r.answer(crm, receipt.DeliveryIDs[0], 500, 503)
		r.answer(fresh, receipt.DeliveryIDs[1], 500, 200)
		Expect(r.Copier.Redeliver(ctx, shop, receipt.DeliveryIDs[0], crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		newUsage := r.rolledUp("shop")
		r.answer(crm, r.deliver(crm), 500)
		r.publishMany(70, event("filler"))
		r.issue(acmeOfShop, time.Hour)
		later := r.records()

		join()

		for id, attempts := range old.Attempts {
			later.Attempts[id] = attempts
		}
		later.Events, later.Deliveries = append(later.Events, old.Events...), append(later.Deliveries, old.Deliveries...)
		for range 2 {
			Expect(r.records()).To(BeComparableTo(later))
			Expect(r.list(history.DeliveryQuery{EndpointID: crm.ID})).To(HaveLen(7))
			Expect(r.list(history.DeliveryQuery{EndpointID: crm.ID, Status: webhook.Failed})).To(HaveLen(2))
			Expect(r.Queue.Waiting(ctx, crm.ID, queue.InOrder, 0, 10)).To(HaveLen(4))
			Expect(r.History.Event(ctx, shop, receipt.EventID)).To(HaveField("Tags", ConsistOf("order:2")))
			Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		}
		Expect(r.rolledUp("shop")).To(ConsistOf(HaveField("Events", oldUsage[0].Events+newUsage[0].Events+71), oldUsage[1]))
		Expect(r.trail(audit.Query{})).To(Equal(oldTrail))
		Expect(r.tokenOf(token)).To(HaveField("Scope", acmeOfShop))
		Expect(r.Tenancy.Tenant(ctx, acmeOfShop)).To(HaveField("Suspended", true))
		Expect(r.Queue.Due(ctx, r.clock.Now())).To(ContainElement(HaveField("ID", crm.ID)))
		Expect(r.publish(keyed("first", firstPayload)).Repeated).To(BeTrue())
		Expect(r.publish(tagged(keyed("second", `{"n":2}`, crm, fresh), "order:2"))).To(HaveField("DeliveryIDs", receipt.DeliveryIDs))
		Expect(r.bind("uid-2")).To(Equal(first))
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(refusal(webhook.NotFound))
	},
		Entry("when the old identity is restored late", func() { Expect(r.bind("uid-2", first.Identity).Joined).To(ConsistOf("shop.1")) }),
		Entry("by hand, from another process", func() { Expect(r.peerOn(storetest.Open(address)).Namespaces.Adopt(ctx, "shop")).To(Succeed()) }))

	It("keep the contacts that were set last when they are joined", func() {
		change := func(of webhook.Scope, c tenancy.TenantChange) {
			Expect(r.Tenancy.ChangeTenant(ctx, of, c)).Error().NotTo(HaveOccurred())
		}
		change(acmeOfShop, tenancy.TenantChange{Contacts: &[]string{"left@acme.example"}, Language: new(webhook.Spanish)})
		change(globexOfShop, tenancy.TenantChange{Contacts: &[]string{"ops@globex.example"}})
		r.bind("uid-2")
		change(acmeOfShop, tenancy.TenantChange{Contacts: &[]string{"ops@acme.example"}})
		change(globexOfShop, tenancy.TenantChange{Language: new(webhook.Portuguese)})
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		Expect(r.Tenancy.Tenants(ctx, "shop", "", 10)).To(Equal([]webhook.Tenant{
			{ID: "acme", Suspended: true, Contacts: []string{"ops@acme.example"}, Language: webhook.Spanish},
			{ID: "globex", Contacts: []string{"ops@globex.example"}, Language: webhook.Portuguese},
		}))
	})

	It("give each namespace only its own, however they follow each other", func() {
		identities := map[int]string{1: first.Identity}
		for life := 2; life <= 3; life++ {
			identities[life] = r.bind(fmt.Sprint("uid-", life)).Identity
			r.publish(keyed("k", fmt.Sprint(life)))
		}
		for i, life := range []int{2, 3, 2} {
			r.bind(fmt.Sprint("restored-", i), identities[life])
			Expect(r.payloadsIn("shop")).To(ConsistOf(fmt.Sprint(life)))
		}
		Expect(r.Namespaces.SetAside(ctx, "shop")).To(HaveLen(2))
	})
})
