package payloadschema_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

func TestPayloadSchema(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Payload schemas")
}

func compile(schemaYAML string) (*payloadschema.Schema, error) {
	text, err := yaml.YAMLToJSON([]byte(schemaYAML))
	Expect(err).NotTo(HaveOccurred())
	return payloadschema.Compile(text)
}

func check(schemaYAML, payload string) ([]string, error) {
	GinkgoHelper()
	schema, err := compile(schemaYAML)
	Expect(err).NotTo(HaveOccurred())
	value, err := jsonvalue.Decode([]byte(payload))
	Expect(err).NotTo(HaveOccurred())
	return schema.Check("payload", value, len(payload))
}

const draft7 = `$schema: "http://json-schema.org/draft-07/schema#"`

var _ = DescribeTable("A check names the path, and no value of the payload",
	func(schema, payload string, want ...string) {
		Expect(check(schema, payload)).To(HaveExactElements(want))
	},
	EntryDescription("%[1]s with %.40[2]s"),
	Entry(nil, `{required: [id, "a b"]}`, `{}`, "payload.id: is required", `payload["a b"]: is required`),
	Entry(nil, `{properties: {lines: {items: {properties: {sku: {type: [string, "null"]}}}}}}`, `{"lines":[{"sku":"a"},{"sku":7}]}`,
		"payload.lines[1].sku: must be null or a string, not a number"),
	Entry(nil, `{additionalProperties: false}`, `{"b":1,"a\n":2}`, `payload["a\n"]: is not allowed`, "payload.b: is not allowed"),
	Entry(nil, `{enum: ["B&Q", "<1"]}`, `0`, `payload: must be one of "B&Q", "<1"`),
	Entry(nil, `{enum: [paid, 2]}`, `"SECRET"`, `payload: must be one of "paid", 2`),
	Entry(nil, `{pattern: '^\u00e9$', maxLength: 1}`, `"é"`),
	Entry(nil, `{pattern: '^a$', maxLength: 2}`, `"SECRET"`, "payload: must have 2 or fewer characters", `payload: must match the pattern "^a$"`),
	Entry(nil, `{format: email}`, `"SECRET"`),
	Entry(nil, `{`+draft7+`, format: email}`, `"SECRET"`, "payload: must have the format email"),
	Entry(nil, `{`+draft7+`, format: regex}`, `"(SECRET"`, "payload: must have the format regex"),
	Entry(nil, `{`+draft7+`, $ref: "#/definitions/a", const: 1, propertyNames: false, definitions: {a: {}}}`, `{"b":1}`),
	Entry(nil, `{items: [{type: string}], additionalItems: false}`, `["a",1]`, "payload[1]: is not allowed"),
	Entry(nil, `{anyOf: [{type: "null"}, {$ref: "#/$defs/o"}], $defs: {o: {type: object, required: [id]}}}`, `{}`, "payload.id: is required"),
	Entry(nil, `{oneOf: [{required: [a]}, {required: [b]}]}`, `{}`, "payload: fits none of the alternatives in oneOf"),
	Entry(nil, `{$dynamicAnchor: node, type: array, items: {$dynamicRef: "#node"}}`, `[[],[1]]`, "payload[1][0]: must be an array, not a number"),
	Entry(nil, `{uniqueItems: true}`, `[{"a":1,"b":2},3,{"b":2.0,"a":1}]`, "payload[2]: must not repeat item 0"),
	Entry(nil, `{maximum: 9007199254740992}`, `9007199254740993`, "payload: must be at most 9007199254740992"),
	Entry(nil, `{maximum: 9223372036854775807}`, `9223372036854775808`, "payload: must be at most 9223372036854775807"),
	Entry(nil, `{minimum: -9223372036854775808}`, `-9223372036854775809`, "payload: must be at least -9223372036854775808"),
	Entry(nil, `{const: 9007199254740993}`, `9007199254740992`, "payload: must be 9007199254740993"),
	Entry(nil, `{type: integer, multipleOf: 5, uniqueItems: true}`, `18446744073709551615`),
	Entry(nil, `{multipleOf: 0.01, minimum: 19.99}`, `19.99`),
	Entry(nil, `{multipleOf: 0.01, maximum: 5}`, `1e999`, "payload: must be at most 5", "payload: must be a multiple of 0.01"),
)

var _ = Describe("The cost of a check", func() {
	numbers := "[" + strings.Repeat("1.5,", 20_000) + "1]"

	It("has room for a large payload of the dearest values", func() {
		Expect(check(`{items: {type: number, minimum: 0.01, multipleOf: 0.01}}`, numbers)).To(BeEmpty())
	})

	It("stops at five violations", func() {
		Expect(check(`{items: {type: string}}`, numbers)).To(HaveLen(5))
	})

	It("shortens a long path", func() {
		Expect(check(`{type: array, items: {$ref: "#"}}`, strings.Repeat("[", 500)+"1"+strings.Repeat("]", 500))).
			To(ConsistOf("payload" + strings.Repeat("[0]", 8) + "…" + strings.Repeat("[0]", 8) + ": must be an array, not a number"))
	})

	doubling := "$defs:\n  d60: {}\n"
	for i := range 60 {
		doubling += fmt.Sprintf("  d%d: {allOf: [{$ref: '#/$defs/d%[2]d'}, {$ref: '#/$defs/d%[2]d'}]}\n", i, i+1)
	}
	DescribeTable("is cut off, and never taken for a verdict",
		func(schema, payload string) {
			Expect(check(schema, payload)).Error().To(MatchError(payloadschema.ErrTooCostly))
		},
		Entry("for a schema that doubles 60 times", doubling+"$ref: '#/$defs/d0'", `1`),
		Entry("under not", doubling+"not: {$ref: '#/$defs/d0'}", `1`),
		Entry("for deep nesting", `{items: {$ref: "#"}}`, strings.Repeat("[", 9000)+strings.Repeat("]", 9000)),
		Entry("for a large pattern on a long text", `{pattern: "(a|b){1000}c"}`, `"`+strings.Repeat("a", 100_000)+`"`),
	)
})

var _ = Describe("Compiling", func() {
	DescribeTable("refuses a schema in one line",
		func(schema, words string) {
			Expect(compile(schema)).Error().To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("\n")), Not(ContainSubstring("entrega:")))))
		},
		EntryDescription("%.60[1]s"),
		Entry(nil, `{properties: {id: {type: int}}}`, "/properties/id/type"),
		Entry(nil, `{required: id}`, "/required"),
		Entry(nil, `{$ref: "#/$defs/gone"}`, "#/$defs/gone"),
		Entry(nil, `{$schema: "https://schemas.invalid/mine"}`, "$schema must be"),
		Entry(nil, `{properties: {a: {anyOf: [{$ref: "#/properties/a"}]}}}`, "leads back to itself"),
		Entry(nil, `{items: [{}], dependentRequired: {a: [b]}}`, "/items"),
		Entry(nil, `{$dynamicAnchor: a, items: {$id: x, $dynamicAnchor: a}}`, "declared twice"),
		Entry(nil, `{description: `+strings.Repeat("a", 256<<10)+`}`, "256 KiB"),
		Entry(nil, `{allOf: [`+strings.Repeat("{},", 10_000)+`{}]}`, "10000 objects"),
		Entry(nil, strings.Repeat("{not: ", 102)+"{}"+strings.Repeat("}", 102), "100 deep"),
	)

	It("follows no reference out of the schema, and does not repeat its path", func() {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			fmt.Fprint(w, "{}")
		}))
		defer server.Close()
		file := filepath.Join(GinkgoT().TempDir(), "SECRET.json")
		Expect(os.WriteFile(file, []byte("{}"), 0o600)).To(Succeed())
		for _, ref := range []string{server.URL + "/SECRET", "file://" + file, "order.json", "https://json-schema.org/draft/2020-12/schema"} {
			for _, form := range []string{`{$ref: %q}`, `{$id: "https://schemas.invalid/a", items: {$ref: %q}}`, `{$defs: {unused: {$ref: %q}}}`} {
				Expect(compile(fmt.Sprintf(form, ref))).Error().
					To(And(MatchError(payloadschema.ErrRemoteRef), Not(MatchError(ContainSubstring("SECRET")))), "%s in %s", ref, form)
			}
		}
		Expect(requests.Load()).To(BeZero())
	})

	It("takes $ref for data where it is data, and warns of nullable", func() {
		Expect(compile(`{properties: {$ref: {const: {$ref: elsewhere}}, nullable: true}}`)).To(HaveField("Warnings", BeEmpty()))
		Expect(compile(`{items: {type: string, nullable: true}}`)).To(HaveField("Warnings", ConsistOf(ContainSubstring("nullable"))))
	})
})

var _ = DescribeTable("An embedded schema",
	func(schema, want string) {
		doc, err := payloadschema.Embed([]byte(schema), "#/at", "urn:a", false)
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Marshal(doc)).To(MatchJSON(want))
	},
	Entry("has its pointers moved, but not its data", `{"$id":"https://a.invalid","items":{"$ref":"#/$defs/a"},"$defs":{"a":{"$ref":"#"}},"const":{"$ref":"#"}}`,
		`{"items":{"$ref":"#/at/$defs/a"},"$defs":{"a":{"$ref":"#/at"}},"const":{"$ref":"#"}}`),
	Entry("gets an id if it uses anchors", `{"$anchor":"a","items":{"$ref":"#a"}}`, `{"$id":"urn:a","$anchor":"a","items":{"$ref":"#a"}}`),
)

func FuzzCompile(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#"}},"unevaluatedProperties":false}`, `{"a":{"b":1}}`)
	f.Add(`{"items":[{"multipleOf":1e-300}],"dependencies":{"a":["b"],"b":{"$ref":"#/items/0"}}}`, `[1e300]`)
	f.Add(`{"$ref":"","enum":[[],{}],"patternProperties":{"\\\\u0041":true}}`, `{"\\u0041":null}`)
	f.Fuzz(func(t *testing.T, schema, payload string) {
		compiled, err := payloadschema.Compile([]byte(schema))
		value, decodeErr := jsonvalue.Decode([]byte(payload))
		if err != nil || decodeErr != nil {
			return
		}
		g := NewWithT(t)
		violations, _ := compiled.Check("payload", value, len(payload))
		g.Expect(len(violations)).To(BeNumerically("<=", 5))
		g.Expect(payloadschema.Embed([]byte(schema), "#/at", "urn:a", false)).NotTo(BeNil())
	})
}
