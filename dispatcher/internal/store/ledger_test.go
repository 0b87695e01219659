package store_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// offer returns the shop's ledger as Kubernetes would have it.
func (r *replica) offer() map[int64][]webhook.LedgerEntry {
	GinkgoHelper()
	numbers, err := r.Ledgers.Pages(ctx, "shop", false)
	Expect(err).NotTo(HaveOccurred())
	pages := map[int64][]webhook.LedgerEntry{}
	for _, number := range numbers {
		pages[number], err = r.Ledgers.Offer(ctx, "shop", number)
		Expect(err).NotTo(HaveOccurred())
	}
	return pages
}

func (r *replica) repeat(pages map[int64][]webhook.LedgerEntry) (total int) {
	GinkgoHelper()
	for number, entries := range pages {
		count, err := r.Ledgers.Repeat(ctx, "shop", number, entries)
		Expect(err).NotTo(HaveOccurred())
		total += count
	}
	return total
}

func (r *replica) suspend(tenant string, suspended bool) {
	GinkgoHelper()
	Expect(r.Tenancy.ChangeTenant(ctx, webhook.Scope{Namespace: "shop", Tenant: tenant}, tenancy.TenantChange{Suspended: &suspended})).Error().NotTo(HaveOccurred())
}

func (r *replica) publishFor(tenant, payload string) string {
	GinkgoHelper()
	return r.publish(webhook.Publication{Field: "e", Tenant: tenant, Payload: []byte(payload)}).EventID
}

var _ = backends.Describe("The ledger", func(empty func() string) {
	var live *replica
	BeforeEach(func() { live = open(backends.SQLite()) })
	backup := func() *replica {
		target := storetest.Open(empty())
		Expect(store.Copy(ctx, live.db, target, func(string, int64, int64) {})).To(Succeed())
		return over(target)
	}

	It("makes a restored store repeat what was done since, and only that", func() {
		token, text := live.issue(acmeOfShop, time.Hour)
		erased := live.publishFor("initech", `"one event"`)
		for _, tenant := range []string{"acme", "globex", "initech"} {
			live.publishFor(tenant, `"`+tenant+`"`)
		}
		live.suspend("resumed", true)
		before := live.offer()
		restored := backup()
		Expect(restored.repeat(before)).To(BeZero())
		Expect(restored.tokenOf(text)).Error().NotTo(HaveOccurred())

		Expect(live.Tenancy.RevokeToken(ctx, acmeOfShop, token.ID)).Error().NotTo(HaveOccurred())
		Expect(live.EraseEvent(ctx, "shop", erased)).To(Succeed())
		Expect(live.EraseTenant(ctx, "shop", "acme")).To(Equal(1))
		Expect(live.Eraser.BeginOffboarding(ctx, webhook.Scope{Namespace: "shop", Tenant: "globex"}, "key:k", 0)).Error().NotTo(HaveOccurred())
		live.suspend("resumed", false)
		pages := live.offer()
		Expect(live.repeat(pages) + live.repeat(before)).To(BeZero())

		restored.clock.Step(time.Second)
		restored.publishFor("acme", `"since"`)
		Expect(restored.repeat(pages)).To(Equal(6))
		Expect(restored.tokenOf(text)).Error().To(refusal(webhook.NotFound))
		Expect(restored.payloadsIn("shop")).To(ConsistOf(`"initech"`, `"since"`))
		Expect(restored.Tenancy.Suspensions(ctx, nil)).To(HaveField("Tenants", Equal(map[webhook.Scope]bool{{Namespace: "shop", Tenant: "globex"}: true})))

		_, text = restored.issue(acmeOfShop, time.Hour)
		Expect(restored.repeat(pages) + restored.repeat(before)).To(BeZero())
		Expect(restored.tokenOf(text)).Error().NotTo(HaveOccurred())
		Expect(restored.offer()).To(Equal(pages))
	})

	It("is not misled by what a restored store has done before it saw the ledger", func() {
		revoked, text := live.issue(acmeOfShop, time.Hour)
		other, _ := live.issue(acmeOfShop, time.Hour)
		restored := backup()
		Expect(live.Tenancy.RevokeToken(ctx, acmeOfShop, revoked.ID)).Error().NotTo(HaveOccurred())
		live.suspend("acme", true)
		live.suspend("acme", false)

		restored.clock.Step(time.Minute)
		Expect(restored.Tenancy.RevokeToken(ctx, acmeOfShop, other.ID)).Error().NotTo(HaveOccurred())
		restored.suspend("acme", true)
		Expect(restored.repeat(live.offer())).To(Equal(2))
		Expect(restored.tokenOf(text)).Error().To(refusal(webhook.NotFound))
		Expect(restored.Tenancy.Tenant(ctx, acmeOfShop)).To(HaveField("Suspended", true))
	})

	It("keeps its pages small, and drops an erased event once retention has passed it", func() {
		r := open(empty())
		Expect(r.EraseEvent(ctx, "shop", r.publishFor("acme", "1"))).To(Succeed())
		r.publishFor("acme", "2")
		together(205, func(i int) { r.suspend(fmt.Sprint("tenant-", i), true) })
		Expect(r.offer()).To(And(HaveLen(2), HaveKeyWithValue(int64(0), HaveLen(200)), HaveKeyWithValue(int64(1), HaveLen(6))))
		r.suspend("tenant-0", false)
		Expect(r.Ledgers.Pages(ctx, "shop", true)).To(HaveLen(1))

		r.clock.Step(time.Hour)
		r.retain(r.clock.Now())
		Expect(r.offer()[0]).To(And(HaveLen(199), HaveEach(HaveField("Kind", webhook.Suspension))))
		Expect(r.Ledgers.Prune(ctx, "shop", 0)).To(Succeed())
		Expect(r.count("ledger")).To(Equal(205))
	})
})
