package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const unknownDelivery = "whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q"

var _ = Describe("test", Label("endpoints"), func() {
	It("shows the receiver's answer, even while the endpoint is inactive", func() {
		crm := newEndpoint("crm", disableAfter(1)).answer(http.StatusUnauthorized, hostileBody)
		Expect(admin.fails("test", "crm")).To(say(`✗ crm: HTTP 401 in \S+ boom\\x1b`, "the test failed"))
		Expect(crm.received()[0].Header.Get("X-Joinotify-Event")).To(Equal("entrega.test"))
		Expect(decode[historyv1.EndpointTestStatus](admin.run("test", "crm", "-o", "yaml").stdout).Attempt.ResponseBody).To(Equal(hostileBody))

		deliver("{}")
		crm.awaitDisabled()
		crm.answer(http.StatusOK, "thanks")
		Expect(admin.succeeds("test", "crm")).To(say(`^✓ crm: HTTP 200 in \S+ thanks$`))
	})
})

var _ = Describe("redeliver", Label("history"), func() {
	It("sends each delivery again, and goes on past an unknown one", func() {
		crm := newEndpoint("crm").answer(http.StatusInternalServerError, "")
		first, second := deliver("1"), deliver("2")
		Expect(admin.fails("redeliver", first)).To(say(`✗ \w+ crm: HTTP 500`, "has not succeeded"))

		crm.answer(http.StatusOK, "")
		Expect(admin.succeeds("redeliver", first, "delivery.history.entrega.dev/"+first)).
			To(say(`^Redelivered ` + first + ` as whd_\w+\. ✓ \w+ crm: HTTP 200 in \S+$`))
		Expect(admin.fails("redeliver", unknownDelivery, second)).To(say(unknownDelivery+`" not found`, "✓"))
		Expect(crm.bodies()).To(Equal([]string{"1", "2", "1", "1", "2"}))

		copies := decode[historyv1.DeliveryList](admin.succeeds("redeliver", second, "--wait=false", "-o", "json"))
		Expect(copies.Items).To(ConsistOf(HaveField("Spec.RedeliveryOf", second)))
	})
})

var _ = Describe("reactivate", Label("endpoints"), func() {
	It("turns an endpoint back on every time, and at once", func() {
		crm := newEndpoint("crm", disableAfter(1))
		Expect(admin.succeeds("reactivate", "crm")).To(say("already active"))
		for range 2 {
			crm.answer(http.StatusInternalServerError, "")
			failed := deliver("{}")
			crm.awaitDisabled()
			Expect(admin.fails("redeliver", failed)).To(say("inactive", "kubectl entrega status crm"))
			Expect(admin.fails("recover", "crm", "--since", "1h")).To(say("inactive", "kubectl entrega reactivate crm"))

			crm.answer(http.StatusOK, "")
			Expect(admin.succeeds("reactivate", "crm")).To(say("Reactivated crm", "kubectl entrega recover crm --since 24h"))
			Expect(crm.current().Status).To(And(HaveField("Active", true), HaveField("FailureCount", BeZero())))
			admin.succeeds("redeliver", failed)
		}
	})

	DescribeTable("undoes a disabling by hand", func(patch ...string) {
		crm := newEndpoint("crm")
		Expect(admin.kubectl(append([]string{"patch", "whe", "crm", "--type=merge"}, patch...)...)).To(say("patched"))
		obj := decode[entregav1.WebhookEndpoint](admin.succeeds("reactivate", "crm", "-o", "json"))
		Expect(obj.Kind).To(Equal("WebhookEndpoint"))
		Expect(obj.Status.Active).To(BeTrue())
		Expect(obj.Status.ActivatedAt).NotTo(Equal(crm.endpoint.Status.ActivatedAt))
	},
		Entry("in the spec", "-p", `{"spec":{"active":false}}`),
		Entry("in the status", "--subresource=status", "-p", `{"status":{"active":false}}`),
	)
})

var _ = Describe("recover", Label("history"), func() {
	It("counts, then sends what failed in a period, once", func() {
		admin.succeeds("publish", "order.created", "-d", `"missed"`)
		crm := newEndpoint("crm")
		deliver(`"received"`)
		crm.answer(http.StatusInternalServerError, "")
		deliver("1")
		deliver("2")
		crm.answer(http.StatusOK, "")

		yesterday := time.Now().AddDate(0, 0, -1).Format(time.DateOnly)
		Expect(admin.succeeds("recover", "crm", "--since", yesterday, "--dry-run")).To(say("Would recover 2 events for crm since " + yesterday))
		Expect(admin.succeeds("recover", "crm", "--since", "7d", "--until", time.Now().Add(-time.Hour).Format(time.RFC3339))).
			To(say("Nothing to recover for crm from"))
		Expect(decode[historyv1.EndpointRecoveryStatus](admin.succeeds("recover", "crm", "--since", "1h", "--dry-run", "--include-missed", "-o", "json"))).
			To(And(HaveField("Created", int32(3)), HaveField("HasMore", false)))

		screen, code := admin.inTerminal("recover", "crm", "--since", "1h")
		Expect(code).To(BeZero())
		Expect(screen).To(say("░+ 0% 0 of 2 █+ 100% 2 of 2 Queued 2 events for crm"))
		Expect(admin.succeeds("recover", "crm", "--since", "1h")).To(say("Nothing to recover"))
		piped := admin.run("recover", "crm", "--since", "1h", "--include-missed")
		Expect(piped.stdout).To(say("^Queued 1 event "))
		Expect(piped.stderr).To(BeEmpty())
		Eventually(crm.bodies).Should(ConsistOf(`"received"`, "1", "2", "1", "2", `"missed"`))
	})

	It("goes past the 10,000 of one call", func() {
		key := must(sys.NewKey(ctx, namespace, system.KeyOptions{}))
		batch := fmt.Sprintf(`{"events": [%s]}`, strings.Repeat(`,{"field": "a", "payload": 1}`, 500)[1:])
		for range 21 {
			Expect(rest(key, http.MethodPost, "/events/batch", batch)).To(Equal(http.StatusAccepted))
		}
		newEndpoint("audit", paused)
		Expect(admin.succeeds("recover", "audit", "--since", "1h", "--include-missed")).To(say("Queued 10,500 events"))
		Expect(status("audit")()).To(say("Backlog 10,500 deliveries"))
	})
})
