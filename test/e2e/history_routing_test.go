package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Why an event was not sent", Label("history"), onBothDatabases, func() {
	It("follows what REST and Kubernetes have changed since", func() {
		type routing struct{ EndpointID, Reason string }
		const picky = `"filter":"payload.total > 100"`
		unfiltered := shop.add(withURL(unusedURL, picky))
		unsubscribed := shop.add(withURL(unusedURL, picky))
		renamed := shop.add(withURL(unusedURL, picky))
		widened := shop.endpoint("widened", unusedURL, "events: [shipped]")
		Eventually(shop.call).WithArguments("GET", "/audit?endpointId="+widened, "").Should(HaveField("Body", ContainSubstring("endpoint.created")))
		path := "/events/" + shop.post(`{"field":"paid","payload":{"total":5}}`).ID + "/routing"

		Expect(shop.call("PATCH", unfiltered.path(), `{"filter":null}`).Status).To(Equal(200))
		Expect(shop.call("PATCH", unsubscribed.path(), `{"events":["shipped"]}`).Status).To(Equal(200))
		Expect(shop.call("PATCH", renamed.path(), `{"name":"CRM","metadata":{"events":"x"}}`).Status).To(Equal(200))
		shop.patch("widened", `{events: ["*"], filter: payload.total > 100}`)
		Eventually(shop.call).WithArguments("GET", "/audit?endpointId="+widened, "").Should(HaveField("Body", ContainSubstring("endpoint.updated")))
		Expect(get[[]routing](shop, path)).To(ConsistOf([]routing{
			{unfiltered.ID, "settings_changed"}, {unsubscribed.ID, "settings_changed"}, {renamed.ID, "filtered"}, {widened, "settings_changed"},
		}))
	})
})
