package mailer

import (
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

var _ = Describe("A mail's words", func() {
	var r *replica
	BeforeEach(func() {
		r = open(backends.SQLite())
		r.setContacts("acme", ana)
	})

	DescribeTable("are in the tenant's language", func(language webhook.Language, subject, cause string) {
		Expect(r.Tenancy.ChangeTenant(ctx, scope("acme"), tenancy.TenantChange{Language: &language, Name: new("Açme")})).Error().NotTo(HaveOccurred())
		r.answer(addEndpoint("acme", "CRM"), 404, 404, 404)
		Expect(r.next()).To(And(HaveField("Subject", subject), say("“Açme”", cause), Not(say("%!"))))
	},
		Entry(nil, webhook.English, "The webhook endpoint “CRM” was disabled", "does not know the path (HTTP 404)"),
		Entry(nil, webhook.Portuguese, "O endpoint de webhook “CRM” foi desativado", "não conhece o caminho (HTTP 404)"),
		Entry(nil, webhook.Spanish, "El endpoint de webhook “CRM” se ha desactivado", "no conoce la ruta (HTTP 404)"))

	It("hold nothing of the URL's path, the payload, the response or the error", func() {
		e := addEndpoint("acme", "")
		r.answer(e, 500)
		r.attempt(e, "order.paid", webhook.Attempt{Error: `TLS: "` + e.URL + `" at 10.0.0.1`})
		Expect(r.next()).To(And(say("The TLS handshake fails."), Not(say("SECRET")), Not(say("10.0.0.1"))))
	})

	DescribeTable("keep a name as text", func(name, shown string) {
		r.answer(addEndpoint("acme", name), 500, 500)
		sent := r.next()
		Expect(sent).To(And(goTo(ana), HaveField("Subject", "The webhook endpoint “"+shown+"” keeps failing"), say("\n“"+shown+"” keeps failing.\n")))
		Expect(sent.Header).NotTo(HaveKey("Bcc"))
		Expect(sent.Header.Get("Content-Type")).To(HavePrefix("text/plain"))
	},
		Entry("with line breaks", "a\r\nBcc: eve@example.test\r\n.\r\n", "a  Bcc: eve@example.test  .  "),
		Entry("that looks like an encoded word", "=?utf-8?q?a=0Ab?=", "=?utf-8?q?a=0Ab?="),
		Entry("with markup and verbs", "<b>100%s</b> =41", "<b>100%s</b> =41"),
		Entry("that reverses what follows", "a\u202eb\u2028c", "a b c"),
		Entry("that is long", strings.Repeat("ação ", 39)+"x", strings.Repeat("ação ", 39)+"x"))
})

var _ = It("has words for each way in which an attempt fails", func() {
	causes := []string{
		"DNS", "TLS", "slow handler", "connection", "egress guard", "OAuth2", "broker login", "not found", "broker",
		"HTTP 302", "HTTP 400", "HTTP 401", "HTTP 403", "HTTP 404", "HTTP 410", "HTTP 429", "HTTP 500", "",
	}
	var keys []string
	for _, cause := range causes {
		code := string(diagnosis.OfFailure(cause, diagnosis.Tenant).Code)
		keys = append(keys, "cause."+code, "remedy."+code)
	}
	Expect(slices.Collect(maps.Keys(failures))).To(ConsistOf(keys))
	Expect(failures).To(HaveEach(HaveEach(Not(BeEmpty()))))
})
