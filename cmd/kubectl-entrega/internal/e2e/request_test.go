package e2e_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = Describe("request", Label("history"), func() {
	It("shows what was sent and what came back, as harmless text", func() {
		crm := newEndpoint("crm", func(obj *entregav1.WebhookEndpoint) {
			obj.Spec.Transform = &entregav1.Transform{Body: `{"order": payload.id}`}
			obj.Spec.Headers = map[string]entregav1.HeaderValue{"X-Shop": "shop-key"}
		}).answer(http.StatusBadGateway, hostileBody)
		id := deliver(`{"id": 7}`)
		Expect(admin.succeeds("request", "delivery.history.entrega.dev/"+id)).To(say(
			`^Attempt 1 of 1 to crm`, `> http://\S+/secret-path`, `> X-Shop: \[hidden\]`, `> Webhook-Signature: v1,`, `> \{"order":7\}`,
			`< HTTP 502 in`, `< content-length: \d+`, `< boom\\x1b\[2J`, `< second line`))
		Expect(admin.succeeds("request", id, "--attempt", "1", "--body")).To(Equal(crm.bodies()[0]))
		Expect(admin.succeeds("request", id, "-o", "json")).To(say(`"Webhook-Id": "evt_`, `"responseHeaders": \{ "content-length"`))
		Expect(admin.kubectl("get", "delivery", id, "-o", "yaml")).To(say("responseHeaders: content-length"))
		expectHarmless(must(admin.kubectl("get", "delivery", id, "-o", "json")))

		Expect(admin.fails("request", id, "--attempt", "2")).To(say("--attempt must be from 1 to 1"))
		Expect(userWith("view").fails("request", id)).To(And(say("< HTTP 502", "permission denied", `the role "edit"`), Not(say("order"))))
	})
})
