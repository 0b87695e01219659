package store_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Sign-ins", func(empty func() string) {
	var r *replica
	ana := &webhook.User{Name: "sso:ana", Groups: []string{"sso:on call", `sso:"é"`}, DisplayName: "Ana O'Brien"}
	BeforeEach(func() { r = open(empty()) })
	issue := func(id string) (string, error) {
		return r.SignIns.IssueTicket(ctx, id, ana, r.clock.Now().Add(webhook.SignInLife))
	}
	beRefused := WithTransform(webhook.KindOf, Equal(webhook.Unauthorized))

	It("have one ticket each, which is spent once", func() {
		ticket, err := issue("first")
		Expect(err).NotTo(HaveOccurred())
		Expect(issue("first")).Error().To(beRefused)
		Expect(r.SignIns.TicketUser(ctx, ticket)).To(Equal(ana))
		Expect(r.SignIns.TicketUser(ctx, "first")).Error().To(beRefused)
		Expect(r.SignIns.SpendTicket(ctx, ticket)).To(Succeed())
		Expect(r.SignIns.SpendTicket(ctx, ticket)).To(beRefused)
		Expect(r.SignIns.TicketUser(ctx, ticket)).Error().To(beRefused)
		Expect(issue("first")).Error().To(beRefused)
	})

	It("expire, and are remembered for as long again", func() {
		prune := func() error {
			return r.Retention.Prune(ctx, func(age time.Duration) time.Time { return r.clock.Now().Add(-age) }, func(time.Duration) {})
		}
		ticket, err := issue("first")
		Expect(err).NotTo(HaveOccurred())
		r.clock.Step(webhook.SignInLife + time.Second)
		Expect(r.SignIns.TicketUser(ctx, ticket)).Error().To(beRefused)
		Expect(r.SignIns.SpendTicket(ctx, ticket)).To(beRefused)
		Expect(prune()).To(Succeed())
		Expect(issue("first")).Error().To(beRefused)
		r.clock.Step(webhook.SignInLife)
		Expect(prune()).To(Succeed())
		Expect(issue("first")).NotTo(BeEmpty())
	})

	It("lead to tokens that keep their user", func() {
		token := webhook.Token{ID: "tok_1", Scope: shop, Name: ana.Name, User: ana, ExpiresAt: r.clock.Now().Add(time.Hour)}
		text, err := r.Tenancy.CreateToken(ctx, &token)
		Expect(err).NotTo(HaveOccurred())
		Expect(r.tokenOf(text)).To(HaveField("User", ana))
		Expect(r.SignIns.KnownNamespaces(ctx)).To(Equal([]string{"shop"}))
	})
})
