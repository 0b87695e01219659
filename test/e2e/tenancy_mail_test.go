package e2e_test

import (
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/mailtest"
)

type contacted struct {
	Contacts []string
	Language *string
}

var _ = Describe("Telling the customer", Label("tenancy"), func() {
	It("keeps a tenant's contacts and language, audits them and erases them", onBothDatabases, func() {
		patch := func(body string) reply { return shop.call("PATCH", "/tenants/acme", body) }
		Expect(get[contacted](shop, "/tenants/acme")).To(Equal(contacted{Contacts: []string{}}))
		set := contacted{[]string{"ana@acme.example"}, new("pt-BR")}
		Expect(open[contacted](patch(`{"contacts":["Ana <ana@ACME.example>"],"language":"pt"}`), 200).Data).To(Equal(set))
		Expect(patch(`{"contacts":["ana@acme.example","bo.acme.example"]}`)).To(beRefusal(422, "contacts[1]", "bo.acme.example"))
		Expect(patch(`{"contacts":"ana@acme.example"}`)).To(beRefusal(422, "contacts", "array"))
		Expect(shop.token("acme", "").bearer().call("PATCH", "/tenants/acme", `{"contacts":[]}`)).To(beRefusal(403))
		Expect(open[contacted](patch(`{"name":"Acme"}`), 200).Data).To(Equal(set))
		Expect(open[contacted](patch(`{"contacts":null,"language":null}`), 200).Data).To(Equal(contacted{Contacts: []string{}}))

		trail := func() string { return shop.call("GET", "/audit?tenant=acme", "").Body }
		Expect(trail()).To(And(ContainSubstring(`"contacts":{"from":null,"to":["ana@acme.example"]}`), ContainSubstring(`"language":{"from":"pt-BR","to":null}`)))
		Eventually(func() int { return shop.call("DELETE", "/tenants/acme", "").Status }).Should(Equal(200))
		Expect(trail()).NotTo(ContainSubstring("ana@"))
	})

	It("raises an event and sends one mail from two replicas, once the mail server takes it", Label("postgres"), func() {
		server := must(mailtest.Start(mailtest.Options{User: "entrega", Password: "hunter2"}))
		DeferCleanup(server.Close)
		var refusals atomic.Int32
		server.Answer(func(mailtest.Command, string) error {
			refusals.Add(1)
			return mailtest.Refusal(451, "4.3.0 try later")
		})
		restartWith([]string{"ENTREGA_SMTP_URL=smtp://entrega:hunter2@" + server.Address}, "--mail-from=Shop <hooks@shop.example>", "--mail-link=https://shop.example/hooks")
		crm, alerts := newReceiver(503), newReceiver(200)
		shop.endpoint("alerts", alerts.URL, "events: [entrega.endpoint.healthy]")
		shop.endpoint("crm", crm.URL+"/private-path", "tenant: acme", "autoDisable: {afterFailures: 3}", "retry: {intervals: []}")
		Expect(shop.call("PATCH", "/tenants/acme", `{"contacts":["ana@acme.example"]}`).Status).To(Equal(200))
		deliver := func() { shop.finished(shop.post(`{"field":"e","tenant":"acme","payload":1}`).DeliveryIDs[0]) }
		deliver()
		deliver()
		Eventually(refusals.Load).ShouldNot(BeZero())
		crm.answer(200)
		deliver()
		Eventually(alerts.bodies).Should(HaveExactElements(And(ContainSubstring(`"type":"entrega.endpoint.healthy"`), ContainSubstring(`"failureCount":0`))))
		Eventually(sys.Logs).Should(ContainSubstring("try later"))
		scrape := func() (both string) {
			for _, d := range sys.Dispatchers {
				both += request("GET", d.MetricsURL, "").Body
			}
			return both
		}
		Eventually(scrape).Should(And(MatchRegexp(`entrega_mails_total{outcome="failed"} [1-9]`), MatchRegexp(`entrega_mail_oldest_seconds [1-9]`)))
		Expect(scrape()).NotTo(MatchRegexp(`entrega_mails_total{outcome="sent"} [1-9]`))

		server.Answer(nil)
		Eventually(server.Messages).ShouldNot(BeEmpty())
		Consistently(server.Messages).Should(HaveExactElements(And(HaveField("To", ConsistOf("ana@acme.example")), HaveField("Body", And(
			ContainSubstring("” is healthy again"), ContainSubstring("HTTP 503"), ContainSubstring("https://shop.example/hooks"), Not(ContainSubstring("private-path")))))))
		Eventually(scrape).Should(And(
			ContainSubstring(`entrega_mails_total{outcome="sent"} 1`), Not(MatchRegexp(`entrega_mail_(oldest_seconds|waiting_tenants) [1-9]`))))
		Expect(sys.Logs()).NotTo(ContainSubstring("hunter2"))
	})
})
