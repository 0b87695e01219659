package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/mailtest"
)

func (a *account) applySettings(name, spec string) (string, error) {
	return a.tryKubectl("{apiVersion: entrega.dev/v1, kind: WebhookSettings, metadata: {name: "+name+"}, spec: {"+spec+"}}", "apply", "-f", "-")
}

// settings applies a spec, and waits until it is ready and every replica shows a new portal name that comes with it.
func (a *account) settings(spec string) {
	GinkgoHelper()
	mark := fmt.Sprint("product-", turn.Add(1), ".")
	must(a.applySettings("default", "portal: {name: "+mark+"}, "+spec))
	Eventually(a.settingsStatus).Should(And(haveCondition("Ready", "True", ""), HaveField("Applied", HaveValue(HaveField("Portal.Name", mark)))))
	for _, url := range urls {
		Eventually(request).WithArguments("GET", url+"/me/theme", "", "Authorization", "Bearer "+a.Key).Should(HaveField("Body", ContainSubstring(mark)))
	}
}

func (a *account) settingsStatus() entregav1.WebhookSettingsStatus {
	GinkgoHelper()
	obj := &entregav1.WebhookSettings{}
	Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: "default"}, obj)).To(Succeed())
	return obj.Status
}

// nextRequest publishes an event, and returns what the receiver gets.
func (a *account) nextRequest(r *receiver) arrival {
	GinkgoHelper()
	a.deliver("order.paid", `{"id":7}`)
	return r.last()
}

var _ = Describe("A namespace's settings", Label("installation"), func() {
	const acme = `headerPrefix: X-Acme, endpointDefaults: {signatures: [{preset: stripe, header: Acme-Signature}], autoDisable: {afterFailures: 10},
  headers: {X-Product: acme, X-Region: eu, X-Api-Key: k-123456789}, transform: {body: '{"data": payload}'}}`

	It("shape its requests and no other's, and a past request stays as it was sent", onBothDatabases, func() {
		crm, other, othersCRM := newReceiver(200), newAccount(), newReceiver(200)
		path := endpointsPath + "/" + shop.endpoint("crm", crm.URL, "headers: {X-Region: us}")
		other.endpoint("crm", othersCRM.URL)
		shop.settings(acme)
		Eventually(shop.nextRequest).WithArguments(crm).Should(HaveField("Body", `{"data":{"id":7}}`))
		d, got := shop.deliver("order.paid", `{"id":7}`), crm.last()
		Expect(got.Header).To(And(HaveKey("X-Acme-Signature-256"), Not(HaveKey("X-Joinotify-Delivery")),
			HaveKeyWithValue("X-Product", []string{"acme"}), HaveKeyWithValue("X-Region", []string{"us"})))
		Expect(signedWithTime(got.Header.Get("Acme-Signature"), ".", got.Body, shop.signingSecret("crm"))).To(BeTrue())
		Expect(other.nextRequest(othersCRM)).To(And(HaveField("Body", `{"id":7}`),
			HaveField("Header", And(HaveKey("X-Joinotify-Delivery"), Not(HaveKey("Acme-Signature")), Not(HaveKey("X-Product"))))))

		By("showing the same through kubectl and REST")
		Eventually(shop.status).WithArguments("crm").Should(haveCondition("Degraded", "False", "Fewer than 6 attempts"))
		Expect(shop.kubectl("get", "whs")).To(MatchRegexp(`default +X-Acme +True +Ready`))
		Expect(shop.call("GET", path+"/signatures", "").Body).To(And(ContainSubstring(`"headerPrefix":"X-Acme"`), ContainSubstring("Acme-Signature")))
		Expect(shop.call("POST", "/previews", `{"payload":1}`).Body).To(ContainSubstring(`{\"data\":1}`))
		Expect(other.call("GET", "/me/theme", "").Body).To(ContainSubstring(`"own":false`))

		By("letting an endpoint do without the default transform")
		shop.patch("crm", "transform: {}")
		Expect(shop.nextRequest(crm).Body).To(Equal(`{"id":7}`))

		By("sending only Standard Webhooks' headers with the prefix none")
		shop.settings("headerPrefix: none")
		Eventually(shop.nextRequest).WithArguments(crm).Should(HaveField("Header", And(HaveLen(8), HaveKey("Webhook-Id"), HaveKey("X-Region"))))
		Expect(crm.last().verify(shop.signingSecret("crm"))).To(Succeed())
		Expect(shop.sent(d.ID, "")).To(Equal(got.shownWithout("X-Region", "X-Api-Key")))

		shop.kubectl("delete", "webhooksettings", "default")
		Eventually(shop.nextRequest).WithArguments(crm).Should(HaveField("Header", HaveKey("X-Joinotify-Delivery")))
	})

	It("hold back an endpoint whose batches the default transform does not fit", onHarness, func() {
		shop.endpoint("crm", unusedURL, "batch: {}")
		shop.settings("endpointDefaults: {transform: {headers: {X-Field: field}}}")
		Eventually(shop.status).WithArguments("crm").Should(haveCondition("Ready", "False", "The namespace's default transform.headers"))
		Eventually(shop.call).WithArguments("GET", endpointsPath, "").Should(HaveField("Body", ContainSubstring(`"health":"not_ready"`)))
		Expect(shop.call("POST", endpointsPath, `{"url":"`+unusedURL+`","batch":{}}`)).To(beRefusal(422, "transform.headers"))
	})

	It("are refused by the API server where it can tell", onHarness, func() {
		Expect(shop.applySettings("acme", "")).Error().To(MatchError(ContainSubstring("must be default")))
		for spec, words := range map[string]string{
			"retention: 7d": "168h", "retention: 6m": "not months", "portal: {color: teal}": "#0f766e",
			"portal: {logo: 'https://acme.example/a.png'}": "data:image/", "endpointDefaults: {timeout: 1h}": "10ms to 5m",
		} {
			Expect(shop.applySettings("default", spec)).Error().To(MatchError(ContainSubstring(words)))
		}
	})

	It("keep the last good ones through a fault and a restart, and nothing is sent before they are listed", onSQLitePrograms, func() {
		restartWith(nil, "--retention=200h")
		crm := newReceiver(200)
		shop.settings("retention: 168h, " + acme)
		shop.endpoint("crm", crm.URL, "paused: true")
		must(shop.applySettings("default", "headerPrefix: X-Later, retention: 201h"))
		Eventually(shop.settingsStatus).Should(haveCondition("Ready", "False", "--retention of 200h"))
		id := shop.publish("order.paid", "1").DeliveryIDs[0]

		allow, dispatcher := forbidDispatchers("webhooksettings"), sys.Dispatchers[0]
		Expect(dispatcher.Stop()).To(Succeed())
		shop.kubectl("patch", "whe", "crm", "--type=merge", "-p", `{"spec":{"paused":false}}`)
		Expect(dispatcher.Launch()).To(Succeed())
		Eventually(dispatcher.LatestLogs).Should(ContainSubstring("Listing WebhookSettings resources is forbidden"))
		Consistently(crm.got).Should(BeEmpty())
		allow()
		Eventually(crm.got).Should(HaveExactElements(HaveField("Header", And(HaveKey("X-Acme-Delivery"), HaveKey("Acme-Signature")))))
		Expect(shop.finished(id).Status).To(Equal("succeeded"))
	})

	It("are not needed by a dispatcher that has neither their CRD nor the right to list them", onSQLitePrograms, func() {
		const crd = "../../config/crd/bases/entrega.dev_webhooksettings.yaml"
		DeferCleanup(func() {
			shop.kubectl("apply", "-f", crd)
			shop.kubectl("wait", "--for=condition=Established", "-f", crd)
		})
		shop.kubectl("delete", "-f", crd)
		forbidDispatchers("webhooksettings")
		restartWith(nil)
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL)
		Expect(shop.nextRequest(crm).Header).To(HaveKey("X-Joinotify-Delivery"))
	})

	It("give its mail a sender and a link", onSQLitePrograms, func() {
		server := must(mailtest.Start(mailtest.Options{}))
		DeferCleanup(server.Close)
		restartWith([]string{"ENTREGA_SMTP_URL=smtp://" + server.Address}, "--allow-for-tenants", "--mail-from=hooks@first.example", "--mail-link=https://first.example")
		shop.settings("mail: {from: hooks@acme.example, link: 'https://acme.example/hooks'}")
		shop.endpoint("crm", newReceiver(503).URL, "tenant: acme", "autoDisable: {afterFailures: 1}", noRetries)
		Expect(shop.call("PATCH", "/tenants/acme", `{"contacts":["ana@customer.example"]}`).Status).To(Equal(200))
		shop.post(forAcme("order.paid"))
		Eventually(server.Messages).Should(ContainElement(And(HaveField("From", "hooks@acme.example"), HaveField("Body", ContainSubstring("https://acme.example/hooks")))))
	})
})
