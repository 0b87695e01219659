package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// unusedURL belongs to endpoints that no event matches, so it is never looked up.
const unusedURL = "https://receiver.invalid/hook"

func (a *account) register(body string) endpoint {
	GinkgoHelper()
	return open[endpoint](a.call("POST", "/webhook-endpoints", body), 201).Data
}

var _ = Describe("Endpoints over REST", Label("endpoints"), onBothDatabases, func() {
	It("creates, changes and deletes an endpoint, each in effect by the reply", func() {
		first, second := newReceiver(200), newReceiver(200)
		publish := func(field string) []string {
			body := fmt.Sprintf(`{"field":%q,"payload":1}`, field)
			return open[event](request("POST", urls[0]+"/events", body, "Authorization", "Bearer "+shop.Key), 202).Data.DeliveryIDs
		}
		created := shop.register(fmt.Sprintf(`{"name":"Loja São João","url":%q,"events":["a"]}`, first.URL))
		Expect(created).To(And(HaveField("Name", "Loja São João"), HaveField("Active", true), HaveField("Secret", HavePrefix("whsec_"))))
		shop.finished(publish("a")[0])
		Expect(first.last().verify(created.Secret)).To(Succeed())
		path := "/webhook-endpoints/" + created.ID
		Expect(shop.call("GET", path, "").Body + shop.call("GET", "/webhook-endpoints", "").Body).NotTo(ContainSubstring("whsec_"))

		changed := open[endpoint](shop.call("PATCH", path, fmt.Sprintf(`{"name":"New","url":%q,"events":["b"]}`, second.URL)), 200).Data
		Expect(changed).To(Equal(endpoint{ID: created.ID, ObjectName: created.ObjectName, Name: "New", URL: second.URL, Events: []string{"b"}, Active: true}))
		Expect(publish("a")).To(BeEmpty())
		Expect(open[endpoint](shop.call("PATCH", path, `{"active":false}`), 200).Data.DisabledAt).NotTo(BeNil())
		Expect(shop.delivery(publish("b")[0]).Error).To(Equal("Endpoint is inactive."))
		Expect(open[endpoint](shop.call("PATCH", path, `{"active":true}`), 200).Data).To(Equal(changed))
		shop.finished(publish("b")[0])
		Expect(second.got()).To(HaveLen(1))

		Expect(shop.call("DELETE", path, "").Status).To(Equal(204))
		Expect(shop.call("GET", path, "")).To(beRefusal(404))
		Expect(publish("b")).To(BeEmpty())
		Expect(shop.deliveries("endpointId=" + created.ID)).To(HaveLen(3))
	})

	It("refuses a bad endpoint by field and cause, without quoting its URL", func() {
		for body, words := range map[string]string{
			`{}`:                                "url: must be an http or https URL",
			`{"url":"receiver.invalid/SECRET"}`: "url: must be an http or https URL",
			`{"url":"https://u:SECRET%@receiver.invalid/"}`: "must be written as %25",
			`{"url":"https://receiver.invalid/SECRET x"}`:   "url: must not contain spaces",
			`{"url":"https://192.168.0.7/SECRET"}`:          "--allow-cidr",

			`{"url":"` + unusedURL + `","events":[]}`:             "events: must name at least one",
			`{"url":"` + unusedURL + `","events":"a"}`:            "events: must be an array",
			`{"url":"` + unusedURL + `","events":["a*"]}`:         "events[0]: must be an exact event name",
			`{"url":"` + unusedURL + `","signingSecretName":"x"}`: "signingSecretName: unknown field",
		} {
			Expect(shop.call("POST", "/webhook-endpoints", body)).To(And(beRefusal(422, words), HaveField("Body", Not(ContainSubstring("SECRET")))))
		}
		Expect(get[[]endpoint](shop, "/webhook-endpoints")).To(BeEmpty())
	})

	It("changes only active on an endpoint that it did not create, and no URL that gets credentials", func() {
		path := "/webhook-endpoints/" + shop.endpoint("crm", unusedURL)
		Expect(shop.call("PATCH", path, `{"name":"x"}`)).To(beRefusal(403, "only active"))
		Expect(shop.call("DELETE", path, "")).To(beRefusal(403, "Kubernetes"))

		own := shop.register(`{"url":"` + unusedURL + `"}`)
		shop.patch(own.ObjectName, "headersSecretName: token")
		Expect(shop.call("PATCH", "/webhook-endpoints/"+own.ID, `{"url":"https://other.invalid"}`)).To(beRefusal(403, "credentials"))
	})

	It("gives a tenant's key its own tenant's endpoints, in pages", func() {
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		shop.register(`{"url":"` + unusedURL + `"}`)
		var made, listed []endpoint
		for range 3 {
			e := acme.register(`{"url":"` + unusedURL + `"}`)
			e.Secret = ""
			made = append(made, e)
		}
		for page := (envelope[[]endpoint]{HasMore: true}); page.HasMore; listed = append(listed, page.Data...) {
			page = open[[]endpoint](acme.call("GET", "/webhook-endpoints?limit=2&cursor="+page.NextCursor, ""), 200)
		}
		Expect(listed).To(And(ConsistOf(made), HaveEach(HaveField("Tenant", "acme"))))
		Expect(get[[]endpoint](shop, "/webhook-endpoints?tenant=acme")).To(Equal(listed))
	})

	It("trims what cannot be seen around a pasted URL, and names it inside one", func() {
		create := func(url string) reply { return shop.call("POST", "/webhook-endpoints", `{"url":"`+url+`"}`) }
		Expect(open[endpoint](create(unusedURL+`/a\u200b\u00a0`), 201).Data.URL).To(Equal(unusedURL + "/a"))
		Expect(open[endpoint](create(`\ufeff\u202a`+unusedURL+`\u202c`), 201).Data.URL).To(Equal(unusedURL))
		Expect(create(unusedURL + `/a\u00adb`)).To(beRefusal(422, "url", "U+00AD"))
	})
})
