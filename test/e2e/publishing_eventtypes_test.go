package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// eventType applies a type whose spec has more lines of YAML, and waits until every replica has seen it.
func (a *account) eventType(name string, spec ...string) {
	GinkgoHelper()
	mark := fmt.Sprintf("Version %d.", turn.Add(1))
	text := must(yaml.YAMLToJSON([]byte(strings.Join(append(spec, "description: "+mark), "\n"))))
	manifest := fmt.Appendf(nil, `{"apiVersion":"entrega.dev/v1","kind":"EventType","metadata":{"name":%q},"spec":%s}`, name, text)
	obj := &entregav1.EventType{}
	obj.Namespace, obj.Name = a.Namespace, name
	Expect(sys.Client.Patch(ctx, obj, client.RawPatch("application/apply-patch+yaml", manifest), client.FieldOwner("test"))).To(Succeed())
	a.awaitTypes(mark)
}

func (a *account) awaitTypes(words string) {
	GinkgoHelper()
	for _, url := range urls {
		Eventually(request).WithArguments("GET", url+"/event-types", "", "Authorization", "Bearer "+a.Key).Should(HaveField("Body", ContainSubstring(words)))
	}
}

type typedReceipt struct {
	ID                          string
	DeliveryIDs, Tags, Warnings []string
}

func (a *account) postTyped(body string, headers ...string) typedReceipt {
	GinkgoHelper()
	return open[typedReceipt](a.call("POST", "/events", body, headers...), 202).Data
}

func (a *account) typeFields() []string {
	GinkgoHelper()
	return ids(get[[]event](a, "/event-types"), func(t event) string { return t.Field })
}

const orderSchema = "schema: {type: object, required: [id], properties: {id: {type: integer}}}"

var _ = Describe("Event types", Label("publishing"), onBothDatabases, func() {
	const unfitOrder = `{"field":"order.paid","payload":{"id":"SECRET"}}`

	It("lists, enforces, tags and tests with the sample", func() {
		shop.kubectl("apply", "-f", "../../config/samples/event-type.yaml")
		shop.kubectl("wait", "--for=condition=Ready", "eventtypes", "--all")
		shop.awaitTypes("order.completed")
		first := shop.call("GET", "/event-types?limit=2", "")
		Expect(open[[]json.RawMessage](first, 200).Data).To(HaveExactElements(ContainSubstring(`"deprecated":true`), MatchJSON(`{
			"field": "order.paid", "description": "An order was paid in full.", "validation": "Enforce", "validated": true, "problem": null,
			"deprecated": false, "internal": false,
			"schema": {"type": "object", "required": ["id", "total"], "properties": {"id": {"type": "integer"}, "total": {"type": "number", "minimum": 0}}},
			"example": {"id": 81723, "total": 149.9}, "tags": ["\"order:\" + string(payload.id)"]}`)))
		Expect(open[[]event](shop.call("GET", "/event-types?cursor="+open[[]event](first, 200).NextCursor, ""), 200)).
			To(And(HaveField("Data", ConsistOf(HaveField("Field", "order.risk_scored"))), HaveField("HasMore", false)))
		Expect(shop.call("GET", "/event-types?cursor=order.paid", "")).To(beRefusal(400, "cursor"))
		Expect(newAccount().typeFields()).To(BeEmpty())

		Expect(shop.call("POST", "/events", `{"field":"order.paid","payload":{"id":1}}`)).To(beRefusal(422, "payload.total: is required"))
		paid := shop.postTyped(`{"field":"order.paid","payload":{"id":9007199254740993,"total":1},"tags":["web"]}`)
		Expect(paid.Tags).To(ConsistOf("web", "order:9007199254740993"))
		Expect(get[[]event](shop, "/events?tag=order:9007199254740993")).To(ConsistOf(HaveField("ID", paid.ID)))

		crm := newReceiver(200)
		test := "/webhook-endpoints/" + shop.endpoint("crm", crm.URL, "events: [order.payed]") + "/test"
		Eventually(shop.status).WithArguments("crm").Should(HaveField("Warnings", ContainElement(ContainSubstring(`The nearest is "order.paid"`))))
		Expect(shop.call("POST", test, `{"field":"order.paid"}`).Body).To(ContainSubstring(`"succeeded"`))
		Expect(crm.last().Body).To(MatchJSON(`{"id":81723,"total":149.9}`))
		Expect(crm.last().Header).To(ContainElement(ConsistOf("order.paid")))
		Expect(crm.last().verify(shop.signingSecret("crm"))).To(Succeed())
		Expect(shop.call("POST", test, `{"field":"order.payd"}`)).To(beRefusal(422, "field", `nearest is "order.paid"`))
		Expect(shop.call("POST", test, `{"field":"order.completed"}`)).To(beRefusal(422, "no example"))
		Expect(shop.call("POST", test, "").Status).To(Equal(200))
		Expect(crm.bodies()).To(HaveExactElements(ContainSubstring("81723"), ContainSubstring("entrega.test")))
	})

	It("ignores, warns of and then refuses a payload that does not fit, without quoting it", func() {
		shop.eventType("order.paid", orderSchema)
		accepted := shop.postTyped(unfitOrder, "Idempotency-Key", "before")
		Expect(accepted.Warnings).To(BeEmpty())

		const violation = "payload.id: must be an integer, not a string"
		batch := `{"events":[{"field":"order.paid","payload":{"id":1}},` + unfitOrder + `]}`
		shop.eventType("order.paid", orderSchema, "validation: Warn")
		Expect(open[[]typedReceipt](shop.call("POST", "/events/batch", batch), 202).Data).
			To(HaveExactElements(HaveField("Warnings", BeEmpty()), HaveField("Warnings", ConsistOf(violation))))

		shop.eventType("order.paid", orderSchema, "validation: Enforce")
		Expect(shop.call("POST", "/events/batch", batch)).To(And(beRefusal(422, "events[1]."+violation), HaveField("Body", Not(ContainSubstring("SECRET")))))
		Expect(shop.call("POST", "/events", unfitOrder, "Idempotency-Key", "after")).To(beRefusal(422, violation))
		Expect(shop.call("POST", "/events", `{"id":"x"}`, "Ce-Specversion", "1.0", "Ce-Type", "order.paid", "Ce-Source", "/shop", "Ce-Id", "1")).
			To(beRefusal(422, violation))
		By("answering a retry of an accepted event as before")
		Expect(shop.postTyped(unfitOrder, "Idempotency-Key", "before").ID).To(Equal(accepted.ID))
		Expect(shop.call("POST", "/events", `{"field":"order.paid","payload":{}}`, "Idempotency-Key", "before")).To(beRefusal(409))
		Expect(shop.call("POST", "/events", `{"field":"order.paid","payload":{},"tenant":"acme"}`, "Idempotency-Key", "before")).To(beRefusal(422))
		Expect(get[[]event](shop, "/events")).To(HaveLen(3))
	})

	It("adds up to eight tags to the publisher's eight, and blocks no event for one that fails", func() {
		shop.eventType("order.paid", `tags: [payload.missing, payload.long, payload.skus]`)
		skus, own := must(json.Marshal(numbers(12))), `["0","a","b","c","d","e","f","g"]`
		body := fmt.Sprintf(`{"field":"order.paid","payload":{"long":%q,"skus":%s},"tags":%s}`, strings.Repeat("x", 201), skus, own)
		Expect(shop.postTyped(body).Tags).To(ConsistOf(append(numbers(9), "a", "b", "c", "d", "e", "f", "g")))
	})

	It("keeps an internal type's events from a tenant, even while it is broken and after it has gone", func() {
		acme, team := shop.withKey(system.KeyOptions{Tenant: "acme"}), newReceiver(200)
		path := "/webhook-endpoints/" + shop.endpoint("acme", team.URL, "tenant: acme", "paused: true")
		shop.endpoint("team", team.URL)
		shop.eventType("order.paid")
		shop.eventType("risk.scored", "internal: true", "validation: Enforce", "schema: {type: int}", "example: 1")
		shop.kubectl("wait", "--for=condition=Ready=false", "eventtype/risk.scored")

		scored := shop.postTyped(`{"field":"risk.scored","payload":"high","tenant":"acme"}`)
		Expect(scored.DeliveryIDs).To(BeEmpty())
		Expect(shop.deliver("risk.scored", "1").Status).To(Equal("succeeded"), "the namespace's own endpoints get it")
		Expect(shop.typeFields()).To(ConsistOf("order.paid", "risk.scored"))
		Expect(acme.typeFields()).To(ConsistOf("order.paid"))
		Expect(acme.call("GET", "/event-types/openapi.json", "").Body).To(And(ContainSubstring("order.paid"), Not(ContainSubstring("risk"))))
		Expect(shop.call("POST", path+"/test", `{"field":"risk.scored"}`)).To(beRefusal(422, "internal"))
		for _, route := range []string{path + "/test", "/previews"} {
			Expect(acme.call("POST", route, `{"field":"risk.scored"}`)).To(beRefusal(422, "there is no event type"))
			Expect(acme.call("POST", route, `{"field":"risk.score"}`)).To(beRefusal(422, `nearest is "order.paid"`))
		}

		shop.eventType("risk.scored")
		public := shop.postTyped(`{"field":"risk.scored","payload":"high","tenant":"acme"}`)
		Expect(public.DeliveryIDs).To(HaveLen(1))
		Expect(acme.call("GET", "/events/"+scored.ID, "")).To(beRefusal(404))
		Expect(get[[]event](acme, "/events?q=high")).To(ConsistOf(HaveField("ID", public.ID)))
		Expect(get[[]event](shop, "/events?q=high")).To(HaveLen(2))
		Expect(shop.call("POST", path+"/recover", `{"since":"2020-01-01","includeMissed":true}`).Body).To(ContainSubstring(`"created":0`))
	})

	It("enforces a type whose nulls kubectl apply drops, and keeps them", func() {
		const manifest = `{apiVersion: entrega.dev/v1, kind: EventType, metadata: {name: order.paid}, spec: {
			validation: Enforce, description: Version %d., example: {id: 7, coupon: null, lines: [{note: null}]},
			schema: {title: null, required: [id, coupon], properties: {
				coupon: {default: null, oneOf: [{const: null}, {type: string}]}, state: {enum: [null, {by: null}]}}}}}`
		for version := range 2 {
			text := must(yaml.YAMLToJSON(fmt.Appendf(nil, strings.ReplaceAll(manifest, "\t", " "), version)))
			Expect(shop.tryKubectl(string(text), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
			shop.awaitTypes(fmt.Sprintf("Version %d.", version))
			Expect(shop.call("POST", "/events", `{"field":"order.paid","payload":{"id":1}}`)).To(beRefusal(422, "payload.coupon: is required"))
			Expect(shop.call("POST", "/events", `{"field":"order.paid","payload":{"id":1,"coupon":2}}`)).To(beRefusal(422, "payload.coupon"))
			shop.publish("order.paid", `{"id":1,"coupon":"A","state":{"by":null}}`)
			shop.publish("order.paid", `{"id":1,"coupon":null,"state":null}`)
			Expect(shop.call("GET", "/event-types", "").Body).To(And(
				ContainSubstring(`"example":{"coupon":null,"id":7,"lines":[{"note":null}]}`), ContainSubstring(`"default":null`)))
			shop.kubectl("wait", "--for=condition=Ready", "eventtype/order.paid")
			Expect(shop.kubectl("get", "eventtype/order.paid", "-o", "jsonpath={.status.warnings}")).To(BeEmpty())
		}
	})

	It("gives OpenAPI webhooks whose schemas judge as the types do", func() {
		shop.eventType("tree", `field: "Tree/Grown"`, `schema: {type: array, items: {$ref: "#"}}`, "example: [[]]", "deprecated: true")
		shop.eventType("pair", `schema: {items: [{$ref: "#/definitions/n"}], definitions: {"n": {type: integer}}}`)
		shop.eventType("broken", `schema: {type: int}`)
		text := shop.call("GET", "/event-types/openapi.json", "").Body
		Expect(text).To(And(HavePrefix(`{"openapi":"3.1.`), ContainSubstring(`"deprecated":true`), ContainSubstring(`"example":[[]]`)))
		compiler := jsonschema.NewCompiler()
		Expect(compiler.AddResource("urn:document", must(jsonschema.UnmarshalJSON(strings.NewReader(text))))).To(Succeed())
		judge := func(field, payload string) error {
			schema := must(compiler.Compile("urn:document#/webhooks/" + field + "/post/requestBody/content/application~1json/schema"))
			return schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(payload))))
		}
		Expect(judge("Tree~1Grown", `[[[]]]`)).To(Succeed())
		Expect(judge("Tree~1Grown", `[[1]]`)).NotTo(Succeed())
		Expect(judge("pair", `[1,"a"]`)).To(Succeed())
		Expect(judge("pair", `["a"]`)).NotTo(Succeed())
		Expect(judge("broken", `"anything"`)).To(Succeed())
	})

	It("previews a filter, and gives the position of a mistake", func() {
		shop.eventType("order.paid", "example: {total: 150}")
		reader := shop.withKey(system.KeyOptions{Tenant: "acme", Scopes: []string{"read"}})
		preview := func(body string) reply { return reader.call("POST", "/previews", body) }
		Expect(preview(`{"field":"e","payload":{"total":99},"filter":"payload.total > 100"}`).Body).To(MatchJSON(
			`{"data":{"matches":false,"reason":"filtered","body":null,"contentType":null,"headers":{}}}`))
		Expect(preview(`{"field":"order.paid","filter":"payload.total > 100 && tenant == 'acme'"}`).Body).To(ContainSubstring(`"matches":true`))
		Expect(preview(`{"field":"e","payload":null}`).Body).To(ContainSubstring(`"matches":true`))
		Expect(preview(`{"field":"e","payload":1,"filter":"true &&\n paylod"}`)).To(beRefusal(422, "filter: line 2, column 2"))
		Expect(preview(`{"field":"e","payload":{},"filter":"payload.total > 1"}`)).To(beRefusal(422, "line 1, column 8", "no such key: total"))
		Expect(preview(`{"filter":"true"}`)).To(beRefusal(422, "payload: is required"))
		Expect(preview(`{"payload":1,"tenant":"globex"}`)).To(beRefusal(403, "tenant"))
		Expect(shop.withKey(system.KeyOptions{Scopes: []string{"publish"}}).call("POST", "/previews", `{"payload":1}`)).To(beRefusal(403, "read"))
		Expect(get[[]event](shop, "/events")).To(BeEmpty())
	})
})

var _ = Describe("Event types in an installation", Label("publishing"), onSQLitePrograms, func() {
	scrape := func() string { return request("GET", sys.Dispatchers[0].MetricsURL, "").Body }

	It("delivers without the CRD, and takes it up without a restart", func() {
		const crd = "../../config/crd/bases/entrega.dev_eventtypes.yaml"
		install := func() {
			shop.kubectl("apply", "-f", crd)
			shop.kubectl("wait", "--for=condition=Established", "-f", crd)
		}
		DeferCleanup(install)
		shop.endpoint("acme", newReceiver(200).URL, "tenant: acme", "paused: true")
		shop.eventType("risk.scored", "internal: true")
		shop.kubectl("delete", "-f", crd)
		restartWith(nil)
		shop.expectWithheld("risk.scored")
		Expect(sys.Operator.Stop()).To(Succeed())
		Expect(sys.Operator.Start(ctx)).To(Succeed())
		shop.endpoint("crm", newReceiver(200).URL)
		Expect(shop.deliver("order.paid", "1").Status).To(Equal("succeeded"))
		Expect(shop.typeFields()).To(BeEmpty())

		install()
		shop.eventType("order.paid", orderSchema, "validation: Enforce", "tags: [payload.id, payload.missing]")
		shop.kubectl("wait", "--for=condition=Ready", "eventtype/order.paid")
		Expect(shop.call("POST", "/events", `{"field":"order.paid","payload":1}`)).To(beRefusal(422))
		shop.publish("order.paid", `{"id":1}`)
		for _, series := range []string{
			`entrega_event_types 1`, `entrega_event_types_forbidden 0`,
			`entrega_payload_validations_total{outcome="refused"} 1`, `entrega_payload_validations_total{outcome="valid"} 1`,
			`entrega_event_type_tags_total{outcome="added"} 1`, `entrega_event_type_tags_total{outcome="failed"} 1`,
		} {
			Expect(scrape()).To(ContainSubstring("\n" + series + "\n"))
		}
	})

	It("shows kubectl the warnings, and a dry run the refusal", func() {
		const manifest = `{"apiVersion":"history.entrega.dev/v1","kind":"WebhookEvent","metadata":{"generateName":"e-"},"spec":{"field":"order.paid","payload":"{}"}}`
		shop.eventType("order.paid", orderSchema, "validation: Warn")
		_, err := shop.tryKubectl(manifest, "create", "-f", "-", "--warnings-as-errors")
		Expect(err).To(MatchError(ContainSubstring("Warning: payload.id: is required")))
		shop.eventType("order.paid", orderSchema, "validation: Enforce")
		Expect(shop.tryKubectl(manifest, "create", "-f", "-", "--dry-run=server")).Error().To(MatchError(ContainSubstring("payload.id: is required")))
	})
})
