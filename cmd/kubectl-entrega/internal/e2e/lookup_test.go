package e2e_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

func known(tenant, externalID, displayName string) option {
	return func(obj *entregav1.WebhookEndpoint) {
		obj.Spec.Tenant, obj.Spec.ExternalID, obj.Spec.DisplayName = tenant, externalID, displayName
	}
}

var _ = Describe("Looking things up", Label("history"), func() {
	It("finds an endpoint by name, id, externalId or display name", func() {
		crm := newEndpoint("crm", known("", "Cus_1,a=b", "The CRM"))
		newEndpoint("acme", known("acme", "main", "Acme's hook"))
		newEndpoint("globex", known("globex", "main", ""))
		for _, text := range []string{strings.ToLower(crm.endpoint.Status.ID), "Cus_1,a=b", "The CRM"} {
			Expect(admin.succeeds("status", text)).To(say("Endpoint " + namespace + "/crm Name The CRM ID " + crm.endpoint.Status.ID + " External Cus_1"))
		}
		for command, want := range map[string]string{
			"test": "crm: HTTP 200", "reactivate": "crm is already active", "rotate-secret": "secret of crm", "recover --since 1h": "for crm",
		} {
			Expect(admin.succeeds(append(strings.Fields(command), "Cus_1,a=b")...)).To(say(want))
		}
		interrupt(admin.tail("Cus_1,a=b"))

		Expect(admin.fails("status", "main")).To(say(`"main" fits 2 endpoints`, `--tenant`, `acme \(tenant acme\), globex \(tenant globex\)`))
		Expect(admin.succeeds("status", "main", "--tenant", "globex")).To(say(namespace + "/globex"))
		Expect(admin.fails("test", "crm", "--tenant", "globex")).To(say(`"crm" of the tenant "globex" not found`))
		Expect(admin.fails("audit", "No such")).To(say(`"No such" not found in the namespace`))
		Expect(admin.succeeds("status", "--tenant", "acme")).To(say(`^NAME .* TENANT DISPLAY NAME acme Healthy 0 - \S+ acme Acme's hook$`))
		Expect(admin.kubectl("get", "whe", "--field-selector", "spec.tenant=acme", "-o", "name")).To(Equal("webhookendpoint.entrega.dev/acme\n"))
	})

	It("says where an order went and why not, and counts it", func() {
		crm := newEndpoint("crm", known("", "", "The CRM"))
		newEndpoint("billing", func(obj *entregav1.WebhookEndpoint) { obj.Spec.Events = []string{"invoice.*"} })
		const payload = `{"order":81723,"big":9007199254740993}`
		sent := decode[publication](admin.succeeds("publish", "order.paid", "-d", payload, "--tag", "order:81723", "--wait", "-o", "json"))
		crm.answer(http.StatusBadGateway, "")
		failed := deliver(`{"order":5}`)
		admin.succeeds("publish", "order.paid", "-d", "1", "--tenant", "acme"+"\u202e", "--idempotency-key", "k")

		for _, args := range [][]string{{"--tag", "order:81723"}, {"81723"}, {sent.ID}, {"--field", "order.paid", "--endpoint", "The CRM"}} {
			Expect(admin.succeeds(append([]string{"search"}, args...)...)).To(And(Not(say(failed)),
				say("^"+sent.ID+` \S+ \S+ order.paid tags order:81723 ✓ `+sent.DeliveryIDs[0]+" The CRM: HTTP 200")))
		}
		Expect(admin.succeeds("search", "--since", "1h")).To(say("✗ "+failed+" The CRM: HTTP 502", "not sent to billing: it does not subscribe"))
		Expect(admin.succeeds("search", "--idempotency-key", "k")).To(say(`tenant acme\\u202e - not sent: no endpoint`))
		Expect(admin.succeeds("search", "81723", "-o", "json")).To(say(`"big": 9007199254740993`, `"reason": "not_subscribed"`, `"hasMore": false`))
		Expect(admin.run("search", "--limit", "1").stderr).To(say("Raise --limit"))
		Expect(admin.run("search", "absent").stderr).To(say("^No events found"))

		Expect(decode[historyv1.WebhookEvent](must(admin.kubectl("get", "webhookevent", sent.ID, "-o", "json"))).Spec.Tags).To(ConsistOf("order:81723"))
		Expect(decode[historyv1.Delivery](must(admin.kubectl("get", "delivery", failed, "-o", "json"))).Status.Attempts).
			To(ConsistOf(HaveField("URL", crm.endpoint.Spec.URL)))

		Eventually(admin.succeeds).WithArguments("usage", "--since", "2h").Should(say(
			`^TENANT EVENTS DELIVERIES SUCCEEDED FAILED ATTEMPTS BYTES - 2 2 1 1 2 49B acme\\u202e 1 0 0 0 0 1B \(total\) 3 2 1 1 2 50B$`))
		Expect(admin.succeeds("usage", "crm", "--since", "2h", "--interval", "hour")).To(say(`^HOUR TENANT .* \d+-\d+-\d+ \d+:00 - `))
		Expect(admin.run("usage", "--month", "2020-02").stderr).To(say("No usage .* from 2020-02-01 00:00 to 2020-03-01 00:00 UTC"))
		Expect(admin.succeeds("usage", "--since", "2h", "--interval", "month", "--time-zone", "Asia/Tokyo")).To(say(`^MONTH TENANT .* \d{4}-\d\d - `))
	})

	It("shows who imported an endpoint and who changed its URL", func() {
		newEndpoint("crm")
		editor := userWith("edit")
		editor.succeeds("import", namedFile("in.csv", "tenant,externalId,name,url", "acme,cus_1,Acme,https://acme.example/old"))
		Expect(admin.kubectl("patch", "whe", endpointAt("https://acme.example/old").Name, "--type=merge", "-p", `{"spec":{"url":"https://acme.example/new"}}`)).
			To(say("patched"))
		Eventually(admin.succeeds).WithArguments("audit", "cus_1").Should(And(Not(say("crm")), say(
			`Acme \(tenant acme\) by kubernetes:kubectl-patch url: https://acme.example/old → https://acme.example/new .* by user:ana-`+namespace)))
		Expect(admin.run("audit", "--tenant", "globex").stderr).To(say("No audit entries"))
		Expect(admin.succeeds("audit", "--limit", "1", "-o", "json")).To(say(`"from": "https://acme.example/old"`, `"hasMore": true`))
	})
})
