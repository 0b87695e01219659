package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func forAcme(field string) string {
	return fmt.Sprintf(`{"field":%q,"payload":"high","tenant":"acme"}`, field)
}

// deleteTypes waits until no replica lists any.
func (a *account) deleteTypes() {
	GinkgoHelper()
	a.kubectl("delete", "eventtypes", "--all")
	a.awaitTypes(`"data":[]`)
}

// expectWithheld publishes an event for the tenant acme to each replica.
func (a *account) expectWithheld(field string) {
	GinkgoHelper()
	for _, url := range urls {
		receipt := open[typedReceipt](request("POST", url+"/events", forAcme(field), "Authorization", "Bearer "+a.Key), 202).Data
		Expect(receipt.DeliveryIDs).To(BeEmpty())
	}
}

// forbidDispatchers takes their rights to a resource from the dispatchers, and returns what gives it back.
func forbidDispatchers(resource string) (allow func()) {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{}
	Expect(sys.Client.Get(ctx, client.ObjectKey{Name: "entrega-dispatcher"}, role)).To(Succeed())
	rules := string(must(json.Marshal(role.Rules)))
	setRules := func(rules string) {
		Expect(sys.Client.Patch(ctx, role, client.RawPatch("application/merge-patch+json", []byte(`{"rules":`+rules+`}`)))).To(Succeed())
	}
	DeferCleanup(setRules, rules)
	setRules(strings.ReplaceAll(rules, resource, "nothing"))
	return func() { setRules(rules) }
}

var _ = Describe("An internal event type", Label("publishing"), onBothDatabases, func() {
	It("keeps a field internal after its type is deleted, until another type says otherwise", func() {
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		path := "/webhook-endpoints/" + shop.endpoint("acme", newReceiver(200).URL, "tenant: acme", "paused: true")
		shop.eventType("risk.scored", "internal: true")
		shop.deleteTypes()

		shop.expectWithheld("risk.scored")
		Expect(shop.postTyped(forAcme("risk.scored")).Warnings).To(ConsistOf(ContainSubstring("internal: false")))
		for _, list := range []string{"/events", "/events?order=asc", "/events?q=high", "/events?field=risk.scored", "/event-types", deliveriesPath} {
			Expect(get[[]event](acme, list)).To(BeEmpty(), list)
		}
		Expect(shop.call("POST", path+"/recover", `{"since":"2020-01-01","includeMissed":true}`).Body).To(ContainSubstring(`"created":0`))

		shop.eventType("risk.scored", "internal: false")
		Expect(shop.post(forAcme("risk.scored")).DeliveryIDs).To(HaveLen(1))
		shop.deleteTypes()
		Eventually(shop.postTyped).WithArguments(forAcme("risk.scored")).Should(HaveField("DeliveryIDs", HaveLen(1)))
	})
})

var _ = Describe("An internal event type in an installation", Label("publishing"), onSQLitePrograms, func() {
	It("keeps a field internal across a restart, after its type is deleted", func() {
		shop.endpoint("acme", newReceiver(200).URL, "tenant: acme", "paused: true")
		shop.eventType("risk.scored", "internal: true")
		shop.deleteTypes()
		restartWith(nil)
		shop.expectWithheld("risk.scored")
	})

	It("reveals nothing without the right to list types, and delivers what it knows to be public", func() {
		scrape := func() string { return request("GET", sys.Dispatchers[0].MetricsURL, "").Body }
		shop.endpoint("acme", newReceiver(200).URL, "tenant: acme", "paused: true")
		shop.eventType("risk.scored", "internal: true")
		shop.eventType("order.paid")
		shop.post(forAcme("untyped"))

		allow := forbidDispatchers("eventtypes")
		restartWith(nil)
		Expect(scrape()).To(ContainSubstring("\nentrega_event_types_forbidden 1\n"))
		shop.expectWithheld("risk.scored")
		Expect(shop.post(forAcme("order.paid")).DeliveryIDs).To(HaveLen(1))
		Expect(shop.post(forAcme("untyped")).DeliveryIDs).To(HaveLen(1))

		By("holding back a field whose type it has never seen")
		_, err := shop.tryKubectl(`{"apiVersion":"entrega.dev/v1","kind":"EventType","metadata":{"name":"risk.new"},"spec":{"internal":true}}`, "create", "-f", "-")
		Expect(err).NotTo(HaveOccurred())
		shop.publish("risk.new", "1")
		Expect(shop.call("POST", "/events", forAcme("risk.new"))).To(beRefusal(503, "may not list EventTypes"))

		allow()
		Eventually(scrape).Should(ContainSubstring("\nentrega_event_types_forbidden 0\n"))
		shop.expectWithheld("risk.new")
	})

	It("gets settings, types, sources and Secrets back from the documented backup", func() {
		g := &guide{dir: GinkgoT().TempDir()}
		g.write(".shell", "")
		block := regexp.MustCompile("(?s)## Restoring from a backup.*?```sh\n(.*?)```").FindSubmatch(must(os.ReadFile("../../docs/webhookendpoint.md")))
		// The namespace stands for the cluster, which other specs share.
		backUp, restore, found := strings.Cut(strings.ReplaceAll(string(block[1]), " -A ", " "), "\nkubectl apply")
		Expect(found).To(BeTrue())

		shop.endpoint("acme", newReceiver(200).URL, "tenant: acme", "paused: true")
		shop.secret("broker", "endpoint", map[string]string{"username": "u", "password": "p"})
		_, err := shop.tryKubectl(`{"apiVersion":"entrega.dev/v1","kind":"EventSource","metadata":{"name":"orders"},
			"spec":{"url":"nats://127.0.0.1:1/orders","credentialsSecretName":"broker","paused":true}}`, "create", "-f", "-")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { shop.kubectl("delete", "eventsources", "--all") })
		_, err = shop.tryKubectl(`{"apiVersion":"entrega.dev/v1","kind":"EventType","metadata":{"name":"risk.scored"},
			"spec":{"internal":true,"example":{"coupon":null}}}`, "apply", "-f", "-")
		Expect(err).NotTo(HaveOccurred())
		shop.settings("headerPrefix: X-Acme")
		g.shell(backUp)

		secret := shop.signingSecret("acme")
		shop.kubectl("delete", "eventsources,whe,whs", "--all")
		shop.kubectl("delete", "secret", "broker")
		shop.deleteTypes()
		g.shell("kubectl apply" + restore)
		Expect(strings.Fields(shop.kubectl("get", "eventtypes,whe,eventsources,secrets", "-o", "name"))).
			To(ContainElements(HaveSuffix("/risk.scored"), HaveSuffix("/acme"), HaveSuffix("/orders"), "secret/broker"))
		Eventually(shop.settingsStatus).Should(HaveField("Applied", HaveValue(HaveField("HeaderPrefix", "X-Acme"))))
		shop.settle("acme")
		Expect(shop.signingSecret("acme")).To(Equal(secret))
		shop.awaitTypes(`"example":{"coupon":null}`)
		shop.expectWithheld("risk.scored")
	})
})
