package store_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("A tenant's room in the audit trail", func(empty func() string) {
	It("is not taken until next year by lines that a wrong clock has dated then", func() {
		r := open(empty())
		r.clock.Step(year)
		changes := webhook.Changes{}.With("name", nil, strings.Repeat("a", 1<<20))
		Expect(r.Trail.Audit(ctx, "shop", webhook.AuditLine{Action: webhook.EndpointUpdated, Tenant: "acme", ByTenant: true, Changes: changes})).To(Succeed())
		Expect(r.Trail.CheckAuditRoom(ctx, acmeOfShop)).To(refusal(webhook.RateLimited))
		r.clock.Step(-year)
		Expect(r.Trail.CheckAuditRoom(ctx, acmeOfShop)).To(Succeed())
	})
})
