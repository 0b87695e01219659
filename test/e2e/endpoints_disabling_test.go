package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv"
)

var _ = Describe("Disabling and reactivating", Label("endpoints"), onBothDatabases, func() {
	It("goes through failure, disable, reactivation and redelivery twice by each way of reactivating", func() {
		crm := newReceiver(200)
		manifest := fmt.Sprintf("apiVersion: entrega.dev/v1\nkind: WebhookEndpoint\nmetadata: {name: crm}\nspec:\n  url: %s\n  %s\n", crm.URL, noRetries)
		must(shop.tryKubectl(manifest, "apply", "-f", "-"))
		shop.kubectl("wait", "whe/crm", "--for=condition=Ready")
		id := shop.settle("crm").Status.ID

		bySpec := func() { shop.kubectl("patch", "whe", "crm", "--type=merge", "-p", `{"spec":{"active":true}}`) }
		byStatus := func() {
			shop.kubectl("patch", "whe", "crm", "--subresource=status", "--type=merge", "-p", `{"status":{"active":true}}`)
		}
		byREST := func() {
			Expect(open[endpoint](shop.call("PATCH", "/webhook-endpoints/"+id, `{"active":true}`), 200).Data).To(And(
				HaveField("Active", true), HaveField("FailureCount", 0), HaveField("DisabledAt", BeNil())))
		}
		for cycle, reactivate := range []func(){bySpec, bySpec, byStatus, byStatus, byREST, byREST} {
			crm.answer(500)
			shop.publishMany("e", 50)
			shop.kubectl("wait", "whe/crm", "--for=jsonpath={.spec.active}=false", "--timeout=60s")
			Eventually(shop.status).WithArguments("crm").Should(And(HaveField("Active", false), HaveField("DisabledAt", Not(BeNil())),
				HaveField("FailureCount", BeEquivalentTo(50)), HaveField("DisabledReason", BeEquivalentTo("TooManyFailures")), haveCondition("Ready", "False", "")))

			sent := len(crm.got())
			missed := shop.deliver("e", `"missed"`)
			Expect(missed).To(And(HaveField("Status", "failed"), HaveField("Attempt", 0), HaveField("Error", "Endpoint is inactive.")))
			Expect(shop.call("POST", deliveriesPath+"/"+missed.ID+"/redeliver", "")).To(beRefusal(409, "inactive"))
			if cycle == 0 {
				Expect(shop.kubectl("get", "delivery", missed.ID, "-o=yaml")).To(ContainSubstring("error: Endpoint is inactive."))
				Expect(shop.kubectl("get", "whe")).To(MatchRegexp(`HOST +ACTIVE +FAILURES +READY +AGE +TENANT +DISPLAY-NAME\ncrm +127\S+ +false +50 +False`))
				must(shop.tryKubectl(manifest, "apply", "-f", "-"))
				must(shop.tryKubectl(manifest, "apply", "--server-side", "-f", "-"))
				Consistently(shop.status).WithArguments("crm").Should(HaveField("Active", false))
			}

			// The redelivery comes straight after the patch, as it does from a script.
			reactivate()
			Expect(shop.finished(shop.redeliver(missed.ID).ID)).To(And(HaveField("Status", "failed"), HaveField("ResponseStatus", 500)))
			Eventually(shop.status).WithArguments("crm").Should(And(
				HaveField("Active", true), HaveField("FailureCount", BeEquivalentTo(1)), HaveField("DisabledAt", BeNil())))
			crm.answer(200)
			created := must(shop.tryKubectl("{}", "create", "-f", "-", "--raw",
				"/apis/history.entrega.dev/v1/namespaces/"+shop.Namespace+"/deliveries/"+missed.ID+"/redeliver"))
			Expect(created).To(ContainSubstring(`"redeliveryOf":"` + missed.ID))
			shop.drain()
			Expect(crm.bodies()[sent:]).To(Equal([]string{`"missed"`, `"missed"`}), "nothing old is resent by itself")
			Expect(get[endpoint](shop, "/webhook-endpoints/"+id).FailureCount).To(BeZero())
		}
		reasons := shop.kubectl("get", "events", "-o=jsonpath={.items[*].reason}")
		Expect(strings.Count(reasons, "Disabled")).To(Equal(6), reasons)
		Expect(strings.Count(reasons, "Reactivated")).To(Equal(6), reasons)
	})

	It("is degraded at 30 failures, and still active after 49, a success and 49 more", func() {
		crm := newReceiver(500)
		id := shop.endpoint("crm", crm.URL, noRetries)
		fail := func(n, total int, degraded string) {
			GinkgoHelper()
			crm.answer(500)
			shop.publishMany("e", n)
			shop.drain()
			Expect(get[endpoint](shop, "/webhook-endpoints/"+id)).To(And(HaveField("Active", true), HaveField("FailureCount", total)))
			Eventually(shop.status).WithArguments("crm").Should(And(HaveField("FailureCount", BeEquivalentTo(total)), haveCondition("Degraded", degraded, "")))
		}
		fail(29, 29, "False")
		fail(1, 30, "True")
		shop.publishMany("e", 19)
		shop.drain()
		crm.answer(200)
		shop.deliver("e", "1")
		fail(49, 49, "True")
	})

	It("records attempts in flight at the disable without counting them, and fails what waits", func() {
		crm := newReceiver(200)
		id := shop.endpoint("crm", crm.URL, "maxConcurrency: 1")
		shop.deliver("e", "0")
		release := crm.hold(500)
		events := shop.publishMany("e", 2)
		Eventually(crm.got).Should(HaveLen(2))
		Expect(open[endpoint](shop.call("PATCH", "/webhook-endpoints/"+id, `{"active":false}`), 200).Data.Active).To(BeFalse())
		release()
		Eventually(shop.delivery).WithArguments(events[0].DeliveryIDs[0]).Should(And(HaveField("Status", "failed"), HaveField("ResponseStatus", 500)))
		Expect(shop.finished(events[1].DeliveryIDs[0])).To(And(HaveField("Attempt", 0), HaveField("Error", "Endpoint is inactive.")))
		Expect(get[endpoint](shop, "/webhook-endpoints/"+id).FailureCount).To(BeZero())
		Expect(shop.status("crm").DisabledReason).To(BeEquivalentTo("Manual"))
	})

	It("reactivates over REST before the status shows the disable", func() {
		id := shop.endpoint("crm", newReceiver(500).URL, noRetries, "autoDisable: {afterFailures: 2}")
		shop.deliver("e", "1")
		Eventually(shop.status).WithArguments("crm").Should(HaveField("FailureCount", BeEquivalentTo(1)))
		shop.deliver("e", "2")
		Expect(open[endpoint](shop.call("PATCH", "/webhook-endpoints/"+id, `{"active":true}`), 200).Data.Active).To(BeTrue())
		Expect(shop.deliver("e", "3").Attempt).To(Equal(1))
	})

	It("redelivers every failure from a shell loop with curl and jq", func() {
		crm := newReceiver(500)
		shop.endpoint("crm", crm.URL, noRetries)
		shop.publishMany("e", 7)
		shop.drain()
		crm.answer(200)
		loop := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", `
			curl -fsS -H "Authorization: Bearer $KEY" "$URL/webhook-endpoints/deliveries?status=failed&limit=200" | jq -r '.data[].id' |
			while read -r id; do curl -fsS -X POST -H "Authorization: Bearer $KEY" "$URL/webhook-endpoints/deliveries/$id/redeliver"; done`)
		loop.Env = append(os.Environ(), "KEY="+shop.Key, "URL="+urls[0], "no_proxy=*")
		must(testenv.Output(loop))
		shop.drain()
		Expect(crm.bodies()[7:]).To(ConsistOf(numbers(7)))
		Expect(shop.deliveries("unresolved=true")).To(BeEmpty())
	})

	It("shows since when an endpoint has failed, and keeps that while it is disabled", func() {
		crm, ops := newReceiver(500), newReceiver(200)
		shop.endpoint("ops", ops.URL, "events: [entrega.endpoint.disabled]")
		id := shop.endpoint("crm", crm.URL, noRetries, "events: [e]", "autoDisable: {afterFailures: 2}")
		type failing struct{ FailingSince time.Time }
		Expect(shop.call("GET", "/webhook-endpoints/"+id, "").Body).To(ContainSubstring(`"failingSince":null`))
		shop.deliver("e", "1")
		since := get[failing](shop, "/webhook-endpoints/"+id).FailingSince
		Expect(since).NotTo(BeZero())
		shop.deliver("e", "2")
		Expect(get[[]failing](shop, "/webhook-endpoints")).To(ConsistOf(failing{since}, failing{}))
		Eventually(ops.got).Should(HaveLen(1))
		var notice failing
		Expect(json.Unmarshal([]byte(ops.last().Body), &notice)).To(Succeed())
		Expect(notice.FailingSince).To(Equal(since.Truncate(time.Second)))
	})
})
