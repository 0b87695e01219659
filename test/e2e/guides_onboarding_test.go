package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("Onboard your customers", Label("guides"), onSQLitePrograms, func() {
	It("runs as written", func() {
		restartWith(nil, "--allow-for-tenants", "--public-url=https://hooks.example.com")
		g, acme := openGuide("onboarding.md"), newReceiver(200)

		g.run("1. Give your backend a key")
		backend := &account{system.Account{Namespace: shop.Namespace, Key: g.shell(`printf %s "$KEY"`)}}
		g.run("2. Describe your events")
		// A reader is slower than the dispatcher's watches.
		Eventually(backend.call).WithArguments("GET", "/event-types", "").Should(HaveField("Body", ContainSubstring("order.paid")))

		Expect(g.run("3. Add a customer's endpoint", "HOOK="+acme.URL)).To(And(ContainSubstring("Acme, Inc."), ContainSubstring(`"status":"succeeded"`)))
		g.run("4. Publish")
		backend.drain()
		Expect(acme.bodies()).To(Equal([]string{`{"id":1}`, `{"id": 81723}`}))
		Expect(acme.last().verify(g.shell(`printf %s "$SECRET"`))).To(Succeed())

		link := strings.TrimSpace(g.run("5. Let the customer help themselves"))
		Expect(link).To(HavePrefix("https://hooks.example.com/portal/#token="))
		_, token, _ := strings.Cut(link, "=")
		customer := &account{system.Account{Namespace: shop.Namespace, Key: token}}
		Expect(get[[]endpoint](customer, "/webhook-endpoints")).To(ConsistOf(HaveField("URL", acme.URL)))

		Expect(words(g.run("6. Answer their questions"))).To(MatchRegexp(
			`tags order:81723 ✓ .* HTTP 200 .* invoice.sent .* does not subscribe .* endpoint.created .* by key:backend .* State Healthy`))
		Eventually(func() string { return words(g.run("7. Count what they used")) }).Should(MatchRegexp(`acme 2 1 1 0 1 29B .*"tenant":"acme"`))

		Expect(g.run("8. Suspend or offboard")).To(MatchRegexp(`(?s)"suspended":true.*"suspended":false.*"endpoints":1,"tokens":1,"events":2`))
		Eventually(customer.call).WithArguments("GET", "/me", "").Should(beRefusal(401))
	})
})
