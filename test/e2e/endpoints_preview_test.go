package e2e_test

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A preview of an endpoint's settings", Label("endpoints"), onHarness, func() {
	type previewed struct {
		Matches                   bool
		Reason, Body, ContentType string
	}
	preview := func(members string) reply {
		return shop.call("POST", "/previews", `{"field":"order.paid","payload":{"id":7},`+members+`}`)
	}

	It("says why an event would not be sent", func() {
		for members, reason := range map[string]string{
			`"events":["order.*"]`:                        "",
			`"events":["invoice.*"]`:                      "not_subscribed",
			`"events":[]`:                                 "not_subscribed",
			`"events":["x"],"filter":"payload.absent>1"`:  "not_subscribed",
			`"events":["*"],"filter":"payload.id > 1000"`: "filtered",
		} {
			Expect(open[previewed](preview(members), 200).Data).To(And(HaveField("Reason", reason), HaveField("Matches", reason == "")), members)
		}
		Expect(preview(`"events":["x"],"filter":"payload.id >"`)).To(beRefusal(422, "filter: "))

		must(shop.tryKubectl(`{"apiVersion":"entrega.dev/v1","kind":"EventType","metadata":{"name":"order.paid"},"spec":{"internal":true}}`, "create", "-f", "-"))
		Eventually(preview).WithArguments(`"events":["*"],"tenant":"acme"`).Should(HaveField("Body", ContainSubstring(`"reason":"internal"`)))
		Expect(open[previewed](preview(`"events":["*"]`), 200).Data.Matches).To(BeTrue())
	})

	It("shows the body that an endpoint with batches gets", func() {
		const settings = `"batch":{"maxWait":"0s"},"transform":{"preset":"cloudevents"}`
		crm := newReceiver(200)
		shop.add(withURL(crm.URL, settings))
		shop.deliver("order.paid", `{"id":7}`)
		shown, varying := open[previewed](preview(settings), 200).Data, regexp.MustCompile(`"(\w{3}_\w{20,}|20[^"]+Z)"`)
		Expect(varying.ReplaceAllString(shown.Body, "")).To(Equal(varying.ReplaceAllString(crm.last().Body, "")))
		Expect(shown.ContentType).To(Equal(crm.last().Header.Get("Content-Type")))
	})

	It("refuses Slack with batches, as a save and kubectl do", func() {
		const settings = `"batch":{},"transform":{"preset":"slack"}`
		Expect(preview(settings)).To(beRefusal(422, "batch: ", "slack"))
		Expect(shop.call("POST", endpointsPath, withURL(unusedURL, settings))).To(beRefusal(422, "batch: ", "slack"))
		_, err := shop.tryKubectl(`{"apiVersion":"entrega.dev/v1","kind":"WebhookEndpoint","metadata":{"name":"s"},"spec":`+withURL(unusedURL, settings)+`}`, "create", "-f", "-")
		Expect(err).To(MatchError(ContainSubstring("cannot be set together with the preset slack")))
	})
})
