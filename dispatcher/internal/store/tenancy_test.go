package store_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var (
	acmeOfShop   = webhook.Scope{Namespace: "shop", Tenant: "acme"}
	globexOfShop = webhook.Scope{Namespace: "shop", Tenant: "globex"}
	acmeOfBank   = webhook.Scope{Namespace: "bank", Tenant: "acme"}
)

// EraseTenant takes an erasure through its steps, and returns how many events it has removed.
func (r *replica) EraseTenant(ctx context.Context, namespace, tenant string) (int, error) {
	of := webhook.Scope{Namespace: namespace, Tenant: tenant}
	if err := r.Eraser.BeginErasure(ctx, of); err != nil {
		return 0, err
	}
	return r.finishErasure(of).Events, nil
}

func (r *replica) erasure(of webhook.Scope) erasure.Erasure {
	GinkgoHelper()
	e, err := r.Eraser.Erasure(ctx, erasure.Key{Scope: of})
	Expect(err).NotTo(HaveOccurred())
	return e
}

func (r *replica) finishErasure(of webhook.Scope) erasure.Erasure {
	GinkgoHelper()
	e := r.erasure(of)
	Expect(r.Eraser.RunErasure(ctx, &e)).To(Succeed())
	Expect(r.Eraser.FinishErasure(ctx, &e)).To(Succeed())
	return r.erasure(of)
}

func (r *replica) issue(of webhook.Scope, life time.Duration) (webhook.Token, string) {
	GinkgoHelper()
	now := r.clock.Now()
	token := webhook.Token{
		ID: webhook.NewID(webhook.TokenIDPrefix, now), Scope: of, Name: "O'Brien", Scopes: []string{"read", "manage"},
		ReturnURL: "https://shop.example/back", CreatedAt: now, ExpiresAt: now.Add(life),
	}
	text, err := r.Tenancy.CreateToken(ctx, &token)
	Expect(err).NotTo(HaveOccurred())
	return token, text
}

func (r *replica) tokenOf(text string) (webhook.Token, error) {
	return r.Tenancy.TokenByHash(ctx, webhook.Scope{}, webhook.HashToken(text))
}

func (r *replica) payloadsIn(namespace string) (payloads []string) {
	GinkgoHelper()
	page, err := r.History.Events(ctx, history.EventQuery{Scope: webhook.Scope{Namespace: namespace}, Limit: 1000})
	Expect(err).NotTo(HaveOccurred())
	for _, e := range page.Items {
		payloads = append(payloads, string(e.Payload))
	}
	return payloads
}

var _ = backends.Describe("Tokens and tenants", func(empty func() string) {
	var (
		address string
		r       *replica
	)
	BeforeEach(func() {
		address = empty()
		r = open(address)
	})
	ofKind := func(kind webhook.Kind) OmegaMatcher { return WithTransform(webhook.KindOf, Equal(kind)) }
	about := func(tenant, payload string) webhook.Publication {
		return webhook.Publication{Field: "e", Tenant: tenant, Payload: []byte(payload)}
	}

	It("finds, lists and revokes a token only within its tenant, and drops it a day after its expiry", func() {
		first, text := r.issue(acmeOfShop, time.Hour)
		second, brief := r.issue(acmeOfShop, time.Minute)
		r.issue(acmeOfBank, time.Hour)
		Expect(r.tokenOf(text)).To(Equal(first))
		Expect(r.Tenancy.Tokens(ctx, acmeOfShop, "", 10)).To(Equal([]webhook.Token{second, first}))
		Expect(r.Tenancy.Tokens(ctx, acmeOfShop, second.ID, 10)).To(Equal([]webhook.Token{first}))
		for _, stranger := range []webhook.Scope{globexOfShop, acmeOfBank} {
			Expect(r.Tenancy.RevokeToken(ctx, stranger, first.ID)).Error().To(ofKind(webhook.NotFound))
		}
		Expect(r.Tenancy.RevokeToken(ctx, acmeOfShop, first.ID)).To(Equal(webhook.HashToken(text)))
		Expect(r.tokenOf(text)).Error().To(ofKind(webhook.NotFound))

		retain := func() { r.retain(start) }
		r.clock.Step(time.Hour)
		retain()
		Expect(r.Tenancy.Tokens(ctx, acmeOfShop, "", 10)).To(BeEmpty())
		Expect(r.tokenOf(brief)).To(Equal(second))
		r.clock.Step(webhook.ExpiredTokenLife)
		retain()
		Expect(r.tokenOf(brief)).Error().To(ofKind(webhook.NotFound))
	})

	It("counts only live tokens against a tenant's limit, and keeps a user's newest console tokens", func() {
		rows := make([]string, tenancy.MaxTokens)
		for i := range rows {
			rows[i] = fmt.Sprintf(`('tok_%d', '%d', 'shop', 'acme', '', 'read', '', 1, %d, 0, '')`, i, i, start.Add(time.Minute).UnixMicro())
		}
		execute(address, `INSERT INTO tokens VALUES `+strings.Join(rows, ","))
		Expect(r.Tenancy.CreateToken(ctx, &webhook.Token{ID: "tok_x", Scope: acmeOfShop})).Error().To(MatchError(ContainSubstring("1000 tokens")))
		r.issue(globexOfShop, time.Hour)
		r.clock.Step(time.Minute)
		r.issue(acmeOfShop, time.Hour)

		_, oldest := r.issue(shop, time.Hour)
		_, next := r.issue(shop, time.Hour)
		for range 49 {
			r.issue(shop, time.Hour)
		}
		Expect(r.tokenOf(oldest)).Error().To(ofKind(webhook.NotFound))
		Expect(r.tokenOf(next)).Error().NotTo(HaveOccurred())
	})

	It("moves a last use back only from a date that a wrong clock gave", func() {
		token, text := r.issue(acmeOfShop, time.Hour)
		for _, at := range []time.Time{start.Add(year), start, start.Add(time.Minute), start.Add(time.Second)} {
			Expect(r.Tenancy.NoteUses(ctx, "shop", []tenancy.Use{{TokenID: token.ID, At: at}, {KeyName: "app", At: at}})).To(Succeed())
		}
		Expect(r.tokenOf(text)).To(HaveField("LastUsedAt", start.Add(time.Minute)))
		Expect(r.Tenancy.KeyUses(ctx, "shop", "", 10)).To(Equal([]tenancy.KeyUse{{Name: "app", LastUsedAt: start.Add(time.Minute)}}))
		Expect(r.Tenancy.KeyUses(ctx, "bank", "", 10)).To(BeEmpty())
	})

	It("reads the suspended tenants again only after a change", func() {
		change := func(c tenancy.TenantChange) {
			Expect(r.Tenancy.ChangeTenant(ctx, acmeOfShop, c)).Error().NotTo(HaveOccurred())
		}
		none, err := r.Tenancy.Suspensions(ctx, nil)
		Expect(none.Tenants, err).To(BeEmpty())
		change(tenancy.TenantChange{Name: new("Acme")})
		Expect(r.Tenancy.Suspensions(ctx, none)).To(BeIdenticalTo(none))
		change(tenancy.TenantChange{Suspended: new(true)})
		one, err := r.Tenancy.Suspensions(ctx, none)
		Expect(one.Tenants, err).To(Equal(map[webhook.Scope]bool{acmeOfShop: true}))
		Expect(r.Tenancy.Tenants(ctx, "shop", "", 10)).To(Equal([]webhook.Tenant{{ID: "acme", Name: "Acme", Suspended: true}}))
		change(tenancy.TenantChange{Suspended: new(false)})
		Expect(r.Tenancy.Suspensions(ctx, one)).To(HaveField("Tenants", BeEmpty()))
	})

	It("lets a successor finish an offboarding, which takes the events about the tenant and no later ones", func() {
		_, text := r.issue(acmeOfShop, time.Hour)
		r.publishMany(600, about("acme", "1"))
		r.publish(about("globex", `"globex"`))
		r.publish(about("", `{"tenant":"acme"}`))
		r.publish(webhook.Publication{Field: webhook.FieldDisabled, Payload: []byte(`{"tenant":"acme","host":"crm"}`)})
		r.publish(webhook.Publication{Field: webhook.FieldDisabled, Payload: []byte(`{"tenant":"globex"}`)})
		Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{about("acme", `"bank"`)})).To(HaveLen(1))
		Expect(r.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 2)).To(HaveField("Revoked", []webhook.TokenHash{webhook.HashToken(text)}))
		r.publish(about("acme", `"later"`))
		Expect(r.close()).To(Succeed())

		r = open(address)
		Expect(r.Tenancy.Tenant(ctx, acmeOfShop)).To(Equal(webhook.Tenant{ID: "acme", Suspended: true, Offboarding: true}))
		Expect(r.Tenancy.ChangeTenant(ctx, acmeOfShop, tenancy.TenantChange{Suspended: new(false)})).Error().To(ofKind(webhook.Conflict))
		unfinished, err := r.Eraser.UnfinishedErasures(ctx)
		Expect(unfinished, err).To(HaveExactElements(HaveField("Actor", "key:app")))
		Expect(r.Eraser.ClaimErasure(ctx, &unfinished[0])).To(BeTrue())
		Expect(r.finishErasure(acmeOfShop).Removed).To(Equal(webhook.Removed{Endpoints: 2, Tokens: 1, Events: 601}))
		Expect(r.payloadsIn("shop")).To(ConsistOf(`"globex"`, `{"tenant":"acme"}`, `{"tenant":"globex"}`, `"later"`))
		Expect(r.payloadsIn("bank")).To(HaveLen(1))
		Expect(r.Eraser.UnfinishedErasures(ctx)).To(BeEmpty())

		By("keeping the counts until a caller has them")
		Expect(r.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 0)).To(HaveField("Repeated", true))
		Expect(r.finishErasure(acmeOfShop).Removed).To(Equal(webhook.Removed{Endpoints: 2, Tokens: 1, Events: 602}))
		Expect(r.Eraser.ForgetErasure(ctx, erasure.Key{Scope: acmeOfShop})).To(Succeed())
		Expect(r.erasure(acmeOfShop)).To(BeZero())
	})

	It("does not finish an erasure that was asked for again while it ran", func() {
		Expect(r.Eraser.BeginErasure(ctx, acmeOfShop)).To(Succeed())
		running := r.erasure(acmeOfShop)
		r.publish(about("acme", "1"))
		Expect(r.Eraser.BeginErasure(ctx, acmeOfShop)).To(Succeed())
		Expect(r.Eraser.RunErasure(ctx, &running)).To(Succeed())
		Expect(r.Eraser.FinishErasure(ctx, &running)).To(Succeed())
		Expect(r.Eraser.UnfinishedErasures(ctx)).To(HaveLen(1))
		Expect(r.finishErasure(acmeOfShop).Events).To(Equal(1))
	})

	It("erases a namespace's tokens and suspensions with its history", func() {
		_, text := r.issue(acmeOfShop, time.Hour)
		_, other := r.issue(acmeOfBank, time.Hour)
		Expect(r.Eraser.BeginOffboarding(ctx, globexOfShop, "key:app", 0)).Error().NotTo(HaveOccurred())
		Expect(r.Eraser.EraseNamespace(ctx, "shop")).To(BeZero())
		Expect(r.tokenOf(text)).Error().To(ofKind(webhook.NotFound))
		Expect(r.tokenOf(other)).Error().NotTo(HaveOccurred())
		Expect(r.Tenancy.Suspensions(ctx, nil)).To(HaveField("Tenants", BeEmpty()))
		Expect(r.Eraser.UnfinishedErasures(ctx)).To(BeEmpty())
	})
})

var _ = It("copies tokens, suspensions and unfinished erasures to PostgreSQL", func() {
	from := open(backends.SQLite())
	token, text := from.issue(acmeOfShop, time.Hour)
	Expect(from.Eraser.BeginOffboarding(ctx, globexOfShop, "key:app", 1)).Error().NotTo(HaveOccurred())
	target := storetest.Open(backends.Postgres())
	Expect(store.Copy(ctx, from.db, target, func(string, int64, int64) {})).To(Succeed())
	to := over(target)
	expiry, issued := to.Tenancy.TokenExpiry(text)
	Expect(issued).To(BeTrue())
	Expect(expiry).To(Equal(token.ExpiresAt))
	Expect(to.tokenOf(text)).To(Equal(token))
	Expect(to.Tenancy.Suspensions(ctx, nil)).To(HaveField("Tenants", HaveKey(globexOfShop)))
	Expect(to.erasure(globexOfShop)).To(Equal(from.erasure(globexOfShop)))
})

var _ = It("leaves an erasure to the live replica that holds it", func() {
	address := backends.Postgres()
	holder, peer := open(address), open(address)
	Expect(holder.Eraser.BeginErasure(ctx, acmeOfShop)).To(Succeed())
	e := peer.erasure(acmeOfShop)
	Expect(peer.Eraser.ClaimErasure(ctx, &e)).To(BeFalse())
	Expect(holder.close()).To(Succeed())
	Expect(peer.Eraser.ClaimErasure(ctx, &e)).To(BeTrue())
})
