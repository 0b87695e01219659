package openapifile

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

var _ = DescribeTable("An imported schema, in OpenAPI 3.0 and 3.1,", func(schema, accepted, refused string) {
	for _, version := range []string{"3.0.3", "3.1.0"} {
		webhooks, errs := Read(described(version, "{properties: {v: "+schema+"}}", `A: {type: object, required: [id], properties: {next: `+ref("A")+`}}`))
		Expect(errs).To(BeEmpty())
		compiled, err := payloadschema.Compile(webhooks[0].Schema)
		Expect(err).NotTo(HaveOccurred())
		Expect(compiled.Warnings).To(BeEmpty())
		violations := func(text string) ([]string, error) {
			value, err := jsonvalue.Decode([]byte(`{"v":` + text + `}`))
			Expect(err).NotTo(HaveOccurred())
			return compiled.Check("payload", value, len(text))
		}
		Expect(violations(accepted)).To(BeEmpty(), version)
		Expect(violations(refused)).To(ConsistOf(HavePrefix("payload.v")), version)
	}
},
	EntryDescription("%[1]s accepts %[2]s and refuses %[3]s"),
	Entry(nil, `{nullable: true, allOf: [`+ref("A")+`]}`, `null`, `{}`),
	Entry(nil, `{nullable: true, type: object, allOf: [`+ref("A")+`]}`, `null`, `{}`),
	Entry(nil, `{nullable: true, $ref: "#/components/schemas/A"}`, `null`, `{}`),
	Entry(nil, `{nullable: true, oneOf: [{type: string}, {type: number}]}`, `null`, `true`),
	Entry(nil, `{nullable: true, type: string}`, `null`, `1`),
	Entry(nil, `{nullable: true, type: [string, "null"]}`, `null`, `1`),
	Entry(nil, `{nullable: true, type: string, enum: [paid]}`, `null`, `"open"`),
	Entry(nil, `{x-nullable: true, type: string}`, `null`, `1`),
	Entry(nil, `{nullable: false, type: string}`, `"a"`, `null`),
	Entry(nil, `{minimum: 0, exclusiveMinimum: true}`, `1`, `0`),
	Entry(nil, `{type: string, description: null, examples: {first: {value: a}}, required: true}`, `"a"`, `1`),
)

var _ = DescribeTable("The events' names", func(webhooks map[string]string, want ...string) {
	var text strings.Builder
	text.WriteString("openapi: 3.1.0\nwebhooks:\n")
	for key, schema := range webhooks {
		fmt.Fprintf(&text, "  %s: {post: {requestBody: {content: {application/json: {schema: %s}}}}}\n", key, schema)
	}
	read, errs := Read(text.String())
	Expect(errs).To(BeEmpty())
	var names []string
	for _, w := range read {
		names = append(names, w.Name)
	}
	Expect(names).To(ConsistOf(want))
},
	Entry("are what the schemas fix", map[string]string{
		"order_paid":   `{properties: {type: {const: order.paid}, object: {const: event}}}`,
		"OrderSent":    `{allOf: [{required: [id]}, {properties: {event_type: {type: string, enum: [order.sent]}}}]}`,
		"newCustomer":  `{properties: {type: {allOf: [{const: customer.created}]}}}`,
		"order_closed": `{oneOf: [{properties: {type: {const: order.closed}}}, {properties: {type: {const: order.closed}}}]}`,
	}, "order.paid", "order.sent", "customer.created", "order.closed"),
	Entry("stay where the type is no event's name", map[string]string{
		"order.paid": `{properties: {type: {const: event}}}`,
		"order_sent": `{properties: {type: {enum: [order.sent, order.resent]}}}`,
		"order_lost": `{oneOf: [{properties: {type: {const: order.lost}}}, {properties: {type: {const: order.stolen}}}]}`,
	}, "order.paid", "order_sent", "order_lost"),
	Entry("stay where two would be the same", map[string]string{
		"paid_v1": `{properties: {type: {const: order.paid}}}`,
		"paid_v2": `{properties: {type: {const: order.paid}}}`,
	}, "paid_v1", "paid_v2"),
)

var _ = It("takes x-internal as YAML 1.1 spells it", func() {
	webhooks, errs := Read("openapi: 3.1.0\nwebhooks: {a: {post: {x-internal: yes}}, b: {post: {x-internal: no}}}")
	Expect(errs).To(BeEmpty())
	Expect(webhooks).To(HaveExactElements(HaveField("Internal", true), HaveField("Internal", false)))
})
