package e2e_test

import (
	"encoding/json"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
)

var _ = It("imports a vendor's OpenAPI file whole, and says what is not enforced", Label("eventtypes"), func() {
	file := namedFile("vendor.yaml", "openapi: 3.1.0", "webhooks:",
		"  order_paid: {post: {requestBody: {content: {application/json: {",
		"    example: {type: order.paid, coupon: null, ref: 12345678901234567890123},",
		"    schema: {required: [id, coupon], properties: {",
		`      type: {const: order.paid}, coupon: {default: null}, sku: {pattern: "^(?!x)", maxLength: 3}}}}}}}}`,
		"  broken: {post: {requestBody: {content: {application/json: {schema: {type: int}}}}}}")
	imported := admin.run("event-types", "import", file, "--validation", "Enforce")
	Expect(imported.code).To(BeZero())
	Expect(strings.Join(strings.Fields(imported.stderr), " ")).To(And(
		ContainSubstring("example.id: is required"), ContainSubstring(`"^(?!x)"`), MatchRegexp(`line 7: broken: .*No payload is validated`)))

	kubectl := func(args ...string) string {
		cmd := testenv.KubectlCommand(ctx, admin.kubeconfig, append(args, "-f", "-")...)
		cmd.Stdin = strings.NewReader(imported.stdout)
		return must(testenv.Output(cmd))
	}
	kubectl("apply")
	Expect(strings.Count(kubectl("apply"), "unchanged")).To(Equal(2))
	var stored entregav1.EventType
	Expect(json.Unmarshal([]byte(must(admin.kubectl("get", "eventtype/order.paid", "-o", "json"))), &stored)).To(Succeed())
	Expect(string(must(json.Marshal(stored.Spec)))).To(And(MatchRegexp(`coupon\W+null`), MatchRegexp(`default\W+null`)))

	Eventually(func() string {
		return admin.run("publish", "order.paid", "-d", `{"id": 1, "coupon": 1, "sku": "long"}`).stderr
	}).Should(say("payload.sku"))
	admin.succeeds("publish", "order.paid", "-d", `{"id": 1, "coupon": null, "sku": "x"}`)
	crm := newEndpoint("crm")
	admin.succeeds("test", "crm", "--field", "order.paid")
	Expect(crm.bodies()).To(ConsistOf(`{"coupon":null,"ref":12345678901234567890123,"type":"order.paid"}`))
})

var _ = It("turns an OpenAPI file into EventTypes that the cluster takes, without needing one", Label("eventtypes"), func() {
	offline := user{os.DevNull}
	for _, format := range []string{"yaml", "json"} {
		apply := testenv.KubectlCommand(ctx, admin.kubeconfig, "apply", "-f", "-")
		apply.Stdin = strings.NewReader(offline.succeeds("event-types", "import", "../openapifile/testdata/shop.yaml", "--validation", "enforce", "-o", format))
		Expect(testenv.Output(apply)).To(say("order.paid", "category-changed"))
	}
	Expect(admin.kubectl("wait", "eventtypes", "--all", "--for=condition=Ready")).To(say("order.paid condition met", "category-changed condition met"))
	Expect(admin.fails("publish", "order.paid", "-d", `{"id": 1, "total": {"cents": "x"}}`)).To(say("total.cents|total/cents"))
	Expect(admin.fails("publish", "Category_Changed", "-d", `{"parent": {"parent": 1}}`)).To(say("parent"))

	crm := newEndpoint("crm")
	admin.succeeds("test", "crm", "--field", "order.paid")
	Expect(crm.bodies()).To(ConsistOf(`{"id":9007199254740993,"on":"2026-07-27","total":{"cents":1250}}`))
	Expect(offline.succeeds("event-types", "import", namedFile("api.yaml", "openapi: 3.1.0", "webhooks:", "  a: {post: {x-internal: true}}"))).To(say("internal: true"))
	Expect(offline.fails("event-types", "import", namedFile("api.yaml", "openapi: 3.1.0", "webhooks:", "  a: {}"))).To(say(`api.yaml: line 3: the webhook "a"`))
})
