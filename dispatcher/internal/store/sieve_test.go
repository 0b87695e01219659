package store_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Searching payloads", func(empty func() string) {
	var address string
	var r *replica
	var acme *webhook.Endpoint
	tenant := webhook.Scope{Namespace: "shop", Tenant: "acme"}
	BeforeEach(func() {
		address = empty()
		r, acme = open(address), newEndpoint("acme")
		acme.Tenant = "acme"
	})

	It("finds small and large events once each, with any filter, on both sides of the indexed mark", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		var all, ofTenant, ofField []string
		for part := range 2 {
			events, holds := make([]webhook.Publication, 80), make([]bool, 80)
			for i := range events {
				events[i] = event([]string{"a", "b"}[random.IntN(2)], []*webhook.Endpoint{acme}[:random.IntN(2)]...)
				holds[i], events[i].Internal = random.IntN(5) == 0, random.IntN(4) == 0
				name := map[bool]string{true: `Jo\u00e3o`, false: "Ana"}[holds[i]]
				events[i].Payload = fmt.Appendf(nil, `["%s", "%s"]`, strings.Repeat("x", []int{0, 4000, 5000}[random.IntN(3)]), name)
			}
			receipts, err := r.Publisher.Publish(ctx, "shop", events)
			Expect(err).NotTo(HaveOccurred())
			for i, receipt := range receipts {
				if !holds[i] {
					continue
				}
				all = append(all, receipt.EventID)
				if events[i].Tenant == "acme" && !events[i].Internal {
					ofTenant = append(ofTenant, receipt.EventID)
				}
				if events[i].Field == "a" {
					ofField = append(ofField, receipt.EventID)
				}
			}
			if part == 0 {
				Expect(r.IndexAll(ctx, "shop")).To(Succeed())
			}
		}
		for _, q := range []history.EventQuery{{Text: "joão"}, {Text: "joão", Limit: 2}, {Text: "joão", Limit: 3, Deadline: time.Unix(1, 0)}} {
			r.finds(q, all...)
			byField, byPattern, byTenant := q, q, q
			byField.Field, byPattern.FieldPattern, byTenant.Scope = "a", "*", tenant
			r.finds(byField, ofField...)
			r.finds(byPattern, all...)
			r.finds(byTenant, ofTenant...)
		}
	})

	It("finds a rare text in a long history", func() {
		var want []string
		for _, between := range []int{0, 1300, 2700, 1} {
			if between > 0 {
				r.publishMany(between, event("a"))
			}
			rare := event("a")
			rare.Payload = []byte(`["rare"]`)
			want = append(want, r.publish(rare).EventID)
			if between == 1300 {
				Expect(r.IndexAll(ctx, "shop")).To(Succeed())
			}
		}
		r.finds(history.EventQuery{Text: "rare"}, want...)
		r.finds(history.EventQuery{Text: "rare", Field: "a", Limit: 1}, want...)
	})

	It("fails at a damaged payload, but does not open an internal one for a tenant", func() {
		p := event("a", acme)
		p.Internal = true
		r.publish(p)
		execute(address, `UPDATE entries SET payload = details`)
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Text: "x", Limit: 1})).Error().To(refusal(webhook.Unavailable))
		r.finds(history.EventQuery{Scope: tenant, Text: "x"})
	})
})
