package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = Describe("Searching for a text", Label("history"), func() {
	publish := func(args ...string) string {
		return decode[publication](admin.succeeds(append([]string{"publish", "-o", "json"}, args...)...)).ID
	}

	It("finds it as a tag, an event's name, a pattern or part of a payload, newest first and each event once", func() {
		tagged := publish("order.paid", "-d", "1", "--tag", "order:7")
		both := publish("order.shipped", "-d", `"order:7"`, "--tag", "order:7")
		mentioned := publish("invoice.issued", "-d", `"order:7"`)
		found := func(args ...string) (ids []string) {
			page := decode[struct{ Items []struct{ ID string } }](admin.succeeds(append([]string{"search", "-o", "json"}, args...)...))
			for _, e := range page.Items {
				ids = append(ids, e.ID)
			}
			return ids
		}
		Expect(found("order:7")).To(Equal([]string{mentioned, both, tagged}))
		Expect(found("order:7", "--limit", "2")).To(Equal([]string{mentioned, both}))
		Expect(found("order.*")).To(Equal([]string{both, tagged}))
		Expect(found("order.paid")).To(Equal([]string{tagged}))
		Expect(found("order.*", "--field", "invoice.issued")).To(BeEmpty())
		Expect(found("2*3" + strings.Repeat("x", 300))).To(BeEmpty())
	})

	It("says that an endpoint's settings were different then", func() {
		newEndpoint("billing", func(obj *entregav1.WebhookEndpoint) { obj.Spec.Events = []string{"invoice.*"} })
		Eventually(admin.succeeds).WithArguments("audit", "billing").Should(say("endpoint.created"))
		id := publish("order.paid", "-d", "1")
		Expect(admin.kubectl("patch", "whe", "billing", "--type=merge", "-p", `{"spec":{"events":["*"]}}`)).To(say("patched"))
		Eventually(admin.succeeds).WithArguments("search", id).Should(say("not sent to billing: its settings were different then"))
	})
})
