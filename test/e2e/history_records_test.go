package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("The records of a security review", Label("history"), onBothDatabases, func() {
	It("name who read payloads and who redelivered, also after their token has gone", func() {
		shop.endpoint("crm", newReceiver(200).URL, "tenant: acme")
		published := shop.post(`{"field":"e","payload":1,"tenant":"acme"}`)
		shop.post(`{"field":"e","payload":2,"tenant":"globex"}`)
		original := shop.finished(published.DeliveryIDs[0]).ID
		token := shop.token("acme", `{"name":"Inês"}`)
		ines := token.bearer()
		Expect(ines.call("GET", "/events", "").Status).To(Equal(200))
		Expect(shop.call("GET", "/events?payloads=false", "").Status).To(Equal(200))
		Expect(shop.trail("action=payloads.read")).To(BeEmpty())

		for _, path := range []string{deliveriesPath + "/" + original + "/request", "/events/" + published.ID, "/events?tenant=acme"} {
			Expect(shop.call("GET", path, "").Status).To(Equal(200))
			Expect(shop.trail("action=payloads.read")).To(HaveExactElements(And(HaveField("Actor", HavePrefix("key:")), HaveField("Tenant", "acme"))))
		}
		Expect(shop.call("GET", "/events?order=asc", "").Status).To(Equal(200))
		Expect(shop.call("GET", "/events?q=2&payloads=false", "").Status).To(Equal(200))
		Expect(get[[]auditLine](shop, "/audit?action=payloads.read&order=asc")).To(HaveExactElements(
			HaveField("Tenant", "acme"), HaveField("Tenant", ""), HaveField("Tenant", "globex")))

		var copied string
		for range 2 {
			copied = open[delivery](ines.call("POST", deliveriesPath+"/"+original+"/redeliver", "", "Idempotency-Key", "once"), 201).Data.ID
		}
		Expect(shop.call("DELETE", "/tenants/acme/tokens/"+token.ID, "").Status).To(Equal(204))
		Expect(shop.trail("actor=token:" + token.ID)).To(HaveExactElements(And(HaveField("ActorName", "Inês"), beLine("token:"+token.ID, "delivery.redelivered",
			`{"deliveryId": {"from": null, "to": "`+copied+`"}, "redeliveryOf": {"from": null, "to": "`+original+`"}}`))))
		Expect(shop.withKey(system.KeyOptions{Tenant: "acme"}).trail("actor=provider")).To(HaveEach(HaveField("ActorName", "")))

		for _, query := range []string{"actor=ana", "action=endpoint.update", "order=up"} {
			name, _, _ := strings.Cut(query, "=")
			Expect(shop.call("GET", "/audit?"+query, "")).To(beRefusal(422, name))
		}
		Expect(shop.call("POST", "/audit", `{"action":"secret.exported"}`)).To(beRefusal(403, "only kubectl entrega"))
	})

	It("keep a tenant's retention and metadata within their limits, until it is offboarded", func() {
		type details struct {
			Retention string
			Metadata  map[string]string
		}
		patch := func(body string) details { return open[details](shop.call("PATCH", "/tenants/acme", body), 200).Data }
		gold := details{"168h", map[string]string{"plan": "gold"}}
		Expect(patch(`{"retention":" 168H ","metadata":{"plan":"gold"}}`)).To(Equal(gold))
		for body, cause := range map[string]string{
			`{"retention":"721h"}`: "the namespace's, which is 720h", `{"retention":"6m"}`: "not months", `{"retention":"7d"}`: "168h for seven days",
			`{"retention":"0s"}`: "at least 1s", `{"retention":7}`: "retention", `{"metadata":{"":"a"}}`: "a key must be", `{"metadata":{"a":1}}`: "metadata",
			`{"metadata":{"a":"` + strings.Repeat("x", 501) + `"}}`: "500 characters",
		} {
			Expect(shop.call("PATCH", "/tenants/acme", body)).To(beRefusal(422, cause), body)
		}
		Expect(patch(`{"name":"Acme"}`)).To(Equal(gold))
		Expect(get[[]details](shop, "/tenants")).To(ConsistOf(gold))
		Expect(patch(`{"retention":null,"metadata":{"crm":"7"}}`)).To(Equal(details{Metadata: map[string]string{"crm": "7"}}))
		Expect(shop.trail("action=tenant.updated")).To(HaveExactElements(Not(BeZero()), Not(BeZero()), HaveField("Changes", MatchJSON(
			`{"retention": {"from": "168h", "to": null}, "metadata": {"from": {"plan": "gold"}, "to": {"crm": "7"}}}`))))

		Eventually(shop.call).WithArguments("DELETE", "/tenants/acme", "").Should(HaveField("Status", 200))
		Expect(get[details](shop, "/tenants/acme").Metadata).To(BeEmpty())
		Expect(shop.call("GET", "/audit", "").Body).NotTo(ContainSubstring("gold"))
	})

	It("lose a tag's events on request, and do not keep the tag", func() {
		shop.endpoint("crm", unusedURL, "tenant: acme", "paused: true")
		erased := shop.post(`{"field":"e","payload":1,"tenant":"acme","tags":["ines@example.org"]}`)
		other := shop.post(`{"field":"e","payload":2,"tenant":"globex","tags":["ines@example.org"]}`)
		kept := shop.post(`{"field":"e","payload":3,"tenant":"acme","tags":["ana@example.org"]}`)
		for _, query := range []string{"", "?tag=", "?tag=%20", "?tenant=acme", "?tag=a%00", "?tag=" + strings.Repeat("x", 201)} {
			Expect(shop.call("DELETE", "/events"+query, "")).To(beRefusal(422, "tag"), query)
		}
		status := func(id string) int { return shop.call("GET", "/events/"+id, "").Status }
		Expect(shop.call("DELETE", "/events?tag=ines@example.org&tenant=acme", "").Status).To(Equal(204))
		Expect([]int{status(erased.ID), status(other.ID), status(kept.ID)}).To(Equal([]int{404, 200, 200}))
		Expect(shop.deliveries("")).To(ConsistOf(HaveField("EventID", kept.ID)))
		for range 2 {
			Expect(shop.call("DELETE", "/events?tag=%20ines@example.org", "").Status).To(Equal(204))
		}
		Expect([]int{status(other.ID), status(kept.ID)}).To(Equal([]int{404, 200}))
		Expect(shop.trail("action=event.erased")).To(And(HaveLen(3), HaveEach(HaveField("Changes", MatchJSON(`{"tag": {"from": "[hidden]", "to": null}}`)))))
		Eventually(func() string {
			return shop.kubectl("get", "secrets", "-l", "entrega.dev/use=ledger", "-o", "go-template={{range .items}}{{base64decode .data.entries}}{{end}}")
		}).Should(And(ContainSubstring(`"kind":"tag"`), Not(ContainSubstring("ines"))))
	})
})
