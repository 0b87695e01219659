package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// These specs rely on the guard's refusing loopback to tenants, as the shipped arguments have it.
var _ = Describe("A tenant over REST", Label("tenancy"), onSQLitePrograms, func() {
	var acme *account
	BeforeEach(func() { acme = shop.withKey(system.KeyOptions{Tenant: "acme"}) })
	beInternal := Or(ContainSubstring("--allow"), ContainSubstring("127.0.0.1 is"), ContainSubstring("Secret"), ContainSubstring("vault-token"))

	It("cannot set the provider's keys, or a rate above the installation's", func() {
		defaults := filepath.Join(GinkgoT().TempDir(), "defaults.yaml")
		Expect(os.WriteFile(defaults, []byte("rateLimit: {perSecond: 10}\n"), 0o600)).To(Succeed())
		restartWith(nil, "--endpoint-defaults="+defaults)
		e := acme.add(withURL(unusedURL, `"rateLimit":{"perSecond":10}`, `"paused":true`))
		for key, value := range map[string]string{
			"timeout": `"1m"`, "retry": `{"intervals":[]}`, "autoDisable": `{"afterFailures":0}`, "maxConcurrency": "1", "rateLimit": `{"perSecond":11}`,
		} {
			member := `"` + key + `":` + value
			Expect(acme.call("POST", endpointsPath, withURL(unusedURL, member))).To(beRefusal(403, key+": only the provider"))
			Expect(acme.call("PATCH", e.path(), "{"+member+"}")).To(beRefusal(403, key+": only the provider"))
			shop.amend(e, "{"+member+"}")
		}
		Expect(acme.call("PATCH", e.path(), `{"timeout":null}`)).To(beRefusal(403, "timeout"))
		Expect(acme.amend(e, `{"paused":null}`).Paused).To(BeFalse())
	})

	It("reads of no flag, Secret or private address, while the provider does", func() {
		url := newReceiver(200).URL
		refused := described{ID: shop.endpoint("refused", url, "tenant: acme", "events: [a]", noRetries)}
		broken := described{ID: shop.endpoint("broken", unusedURL, "tenant: acme", "events: [b]", "headersSecretName: vault-token")}
		failed := shop.finished(shop.post(`{"field":"a","tenant":"acme","payload":1}`).DeliveryIDs[0]).ID
		waiting := shop.post(`{"field":"b","tenant":"acme","payload":1}`).DeliveryIDs[0]
		for _, r := range [][3]string{
			{"GET", refused.path()}, {"GET", broken.path()}, {"GET", endpointsPath}, {"GET", deliveriesPath}, {"GET", "/overview"},
			{"GET", deliveriesPath + "/" + failed}, {"GET", deliveriesPath + "/" + waiting}, {"POST", deliveriesPath + "/" + waiting + "/redeliver"},
			{"POST", refused.path() + "/test"}, {"POST", broken.path() + "/test"}, {"POST", endpointsPath, withURL("https://127.0.0.1/", `"tenant":"acme"`)},
		} {
			whole, redacted := shop.call(r[0], r[1], r[2]), acme.call(r[0], r[1], r[2])
			Expect(whole.Body).To(beInternal, r[1])
			Expect(redacted).To(And(HaveField("Status", whole.Status), HaveField("Body", Not(beInternal))), r[1])
		}
		Expect(get[described](acme, refused.path()).Diagnosis).To(And(HaveField("Code", "egress_refused"), HaveField("NextStep", HavePrefix("Use a public https URL. "))))
	})

	It("gets a copy of an operational event about itself, if it names that exactly", func() {
		const disabled = "entrega.endpoint.disabled"
		pager := newReceiver(200)
		shop.endpoint("pager", pager.URL, "events: ["+disabled+"]")
		listener := func(tenant, pattern string) string {
			return shop.add(withURL(unusedURL, `"tenant":"`+tenant+`"`, `"events":["`+pattern+`"]`, `"paused":true`)).ID
		}
		exact, wildcard, neighbour := listener("acme", disabled), listener("acme", "entrega.*"), listener("globex", disabled)
		id := shop.endpoint("crm", newReceiver(200).URL+"/hidden-path", "tenant: acme", "events: [e]", noRetries,
			"autoDisable: {afterFailures: 1}", "externalId: crm-7", "metadata: {plan: gold}")
		shop.post(`{"field":"e","tenant":"acme","payload":1}`)
		Eventually(pager.got).Should(HaveLen(1))

		copies := get[[]event](acme, "/events?field="+disabled)
		Expect(copies).To(HaveLen(1))
		var whole, copied map[string]json.RawMessage
		Expect(json.Unmarshal([]byte(pager.last().Body), &whole)).To(Succeed())
		Expect(json.Unmarshal(copies[0].Payload, &copied)).To(Succeed())
		Expect([]map[string]json.RawMessage{whole, copied}).To(HaveEach(And(
			HaveKeyWithValue("endpointId", MatchJSON(`"`+id+`"`)), HaveKeyWithValue("externalId", MatchJSON(`"crm-7"`)),
			HaveKeyWithValue("metadata", MatchJSON(`{"plan":"gold"}`)), HaveKeyWithValue("host", MatchRegexp(`^"127.0.0.1:\d+"$`)),
			HaveKeyWithValue("name", HavePrefix(`"crm-`)), HaveKeyWithValue("lastFailure", ContainSubstring("egress refused")))))
		Expect(whole).To(And(HaveKey("namespace"), HaveKey("endpoint"), HaveKeyWithValue("lastFailure", beInternal)))
		Expect(copied).NotTo(Or(HaveKey("namespace"), HaveKey("endpoint"), HaveKeyWithValue("lastFailure", beInternal)))
		Expect(get[[]event](shop, "/events?field="+disabled)).To(ConsistOf(HaveField("Tenant", ""), HaveField("Tenant", "acme")))

		Expect(shop.deliveries("eventId=" + copies[0].ID)).To(ConsistOf(HaveField("EndpointID", exact)))
		for _, other := range []string{wildcard, neighbour} {
			Expect(shop.recover(other, `"since":"2020-01-01","includeMissed":true`).Created).To(BeZero())
		}
	})
})
