package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

var _ = Describe("Records in kubectl", Label("history"), onBothDatabases, func() {
	It("lists deliveries as a table, by selector and in pages, and shows every attempt", func() {
		shop.endpoint("good", newReceiver(200).URL, "events: [a]")
		shop.endpoint("bad", newReceiver(503).URL, "events: [b]", "retry: {intervals: [10ms]}")
		first, failed, last := shop.deliver("a", "1"), shop.deliver("b", "2"), shop.deliver("a", "3")
		Expect(shop.kubectl("get", "deliveries")).To(And(
			MatchRegexp(`^NAME +ENDPOINT +FIELD +PHASE +ATTEMPTS +RESPONSE +AGE\n`), MatchRegexp(failed.ID+` +bad +b +Failed +2 +503 `)))
		for selector, want := range map[string][]string{
			"":                                      {last.ID, failed.ID, first.ID},
			"status.phase=Failed,spec.endpoint=bad": {failed.ID},
			"status.phase!=failed,spec.field=a":     {last.ID, first.ID},
			"spec.eventId=" + first.EventID:         {first.ID},
			"metadata.name=" + last.ID:              {last.ID},
			"spec.tenant=acme":                      {},
		} {
			names := shop.kubectl("get", "deliveries", "--chunk-size=1", "--field-selector="+selector, "-o=jsonpath={.items[*].metadata.name}")
			Expect(strings.Fields(names)).To(Equal(want), selector)
		}
		Expect(shop.kubectl("get", "deliveries", "-A", "--field-selector=spec.eventId="+first.EventID)).To(MatchRegexp(shop.Namespace + " +" + first.ID))
		Expect(shop.kubectl("get", "deliveries", "-l", "app=x")).To(BeEmpty())
		Expect(shop.tryKubectl("", "get", "deliveries", "--field-selector=spec.url=x")).Error().To(MatchError(ContainSubstring("use metadata.name")))
		Expect(shop.tryKubectl("", "get", "deliveries", "--field-selector=status.phase=Bad")).Error().To(MatchError(ContainSubstring("Pending, Succeeded or Failed")))
		Expect(shop.kubectl("get", "delivery", failed.ID, "-o=jsonpath={.status.attempts[*].number}")).To(Equal("1 2"))
	})

	It("explains both groups", func() {
		Eventually(shop.tryKubectl).WithArguments("", "explain", "delivery.status.phase").Should(ContainSubstring("Pending, Succeeded or Failed"))
		Expect(shop.kubectl("explain", "whe.spec.retry.intervals")).To(ContainSubstring("gaps between attempts"))
	})

	It("publishes a WebhookEvent from a manifest, once for its idempotency key", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL)
		const manifest = "apiVersion: history.entrega.dev/v1\nkind: WebhookEvent\nspec: {field: e, idempotencyKey: k, payload: '{\"z\": 1, \"a\": 2}'}"
		must(shop.tryKubectl(manifest, "create", "-f", "-", "--dry-run=server"))
		Expect(get[[]event](shop, "/events")).To(BeEmpty())
		name := must(shop.tryKubectl(manifest, "create", "-f", "-", "-o=jsonpath={.metadata.name}"))
		Expect(shop.tryKubectl(manifest, "create", "-f", "-")).To(ContainSubstring(name))
		shop.drain()
		Expect(crm.bodies()).To(Equal([]string{`{"z": 1, "a": 2}`}))
		Expect(shop.kubectl("get", "webhookevent", name, "-o=jsonpath={.spec.payload}")).To(Equal(`{"z": 1, "a": 2}`))
		Expect(shop.kubectl("get", "webhookevents")).To(MatchRegexp(name + ` +e +<none> +16 `))
		shop.post(`{"field":"a\u202eb","payload":1}`)
		Expect(shop.kubectl("get", "webhookevents,deliveries")).To(And(ContainSubstring(`"a\u202eb"`), Not(ContainSubstring("\u202e"))))
		Expect(shop.tryKubectl(strings.Replace(manifest, "2}'", "'", 1), "create", "-f", "-")).Error().To(MatchError(ContainSubstring("spec.payload: is truncated")))
	})

	It("prints an event with control characters as YAML, and its payload stays the same JSON", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL)
		const payload, spelt = "[\"a\x7f\u009b\u202e\uffffé\"]", `["a\u007f\u009b\u202e\uffffé"]`
		id := shop.post(`{"field":"e","tags":["t\uffff"],"payload":`+payload+`}`, "Idempotency-Key", "k\uffff").ID
		Expect([]string{shop.kubectl("get", "webhookevent", id, "-o", "yaml"), shop.kubectl("get", "webhookevents", "-o", "yaml")}).
			To(HaveEach(ContainSubstring(spelt)))
		Expect(shop.kubectl("get", "webhookevent", id, "-o=jsonpath={.spec.payload}")).To(MatchJSON(payload))

		const manifest = `{"apiVersion":"history.entrega.dev/v1","kind":"WebhookEvent","spec":{"field":"e","payload":"\"\u009b\""}}`
		for _, dryRun := range []string{"server", "none"} {
			Expect(shop.tryKubectl(manifest, "create", "-f", "-", "-o", "yaml", "--dry-run="+dryRun)).To(ContainSubstring(`"\u009b"`))
		}
		shop.drain()
		Expect(crm.bodies()).To(ConsistOf(payload, "\"\u009b\""))
	})

	It("serves Go clients, reports included", func() {
		shop.endpoint("crm", newReceiver(502).URL, noRetries)
		here := metav1.ObjectMeta{Namespace: shop.Namespace}
		tail := &historyv1.AttemptReport{ObjectMeta: here}
		Expect(sys.Client.Create(ctx, tail)).To(Succeed())
		d := shop.deliver("e", "1")

		original, copied := &historyv1.Delivery{}, &historyv1.Delivery{}
		Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: shop.Namespace, Name: d.ID}, original)).To(Succeed())
		Expect(sys.Client.SubResource("redeliver").Create(ctx, original, copied)).To(Succeed())
		Expect(shop.finished(copied.Name).RedeliveryOf).To(Equal(d.ID))

		tail.Spec.Cursor = tail.Status.Cursor
		Expect(sys.Client.Create(ctx, tail)).To(Succeed())
		Expect(tail.Status.Attempts).To(HaveExactElements(HaveField("Delivery", d.ID), HaveField("Delivery", copied.Name)))
		report := &historyv1.EndpointReport{ObjectMeta: here, Spec: historyv1.EndpointReportSpec{Endpoint: "crm"}}
		Expect(sys.Client.Create(ctx, report)).To(Succeed())
		Expect(report.Status.Hours[23].Failed).To(BeEquivalentTo(2))
		Expect(report.Status.Failures).To(HaveExactElements(And(HaveField("Cause", "HTTP 502"), HaveField("LastDelivery", copied.Name))))
	})
})
