package openapifile

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestOpenAPIFile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "OpenAPI files")
}

// described has a webhook's schema on line 3, and the components' schemas on line 4.
func described(version, schema, components string) string {
	return fmt.Sprintf("openapi: %s\nx-webhooks:\n  e: {post: {requestBody: {content: {application/vnd.shop+json: {schema: %s}}}}}\ncomponents: {schemas: {%s}}",
		version, schema, components)
}

func ref(name string) string { return `{$ref: "#/components/schemas/` + name + `"}` }

var _ = It("reads each webhook with its references resolved", func() {
	text, err := os.ReadFile("testdata/shop.yaml")
	Expect(err).NotTo(HaveOccurred())
	webhooks, errs := Read(string(text))
	Expect(errs).To(BeEmpty())
	category := `"type": "object", "examples": [{}], "properties": {"parent": {"$ref": "#/$defs/Category"}}`
	Expect(webhooks).To(HaveExactElements(
		And(HaveField("Name", "order.paid"), HaveField("Description", "An order was paid in full."), HaveField("Deprecated", false), HaveField("Line", 4),
			HaveField("Example", BeEquivalentTo(`{"id":9007199254740993,"on":"2026-07-27","total":{"cents":1250}}`)),
			HaveField("Schema", MatchJSON(`{"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "on": {"type": "string"},
				"total": {"description": "With tax.", "type": "object", "properties": {"cents": {"type": "integer"}}}}}`))),
		And(HaveField("Name", "Category_Changed"), HaveField("Deprecated", true), HaveField("Example", MatchJSON(`{}`)),
			HaveField("Schema", MatchJSON(`{`+category+`, "$defs": {"Category": {`+category+`}}}`))),
	))
})

var _ = It("reads JSON with tabs, and escapes that YAML lacks", func() {
	webhooks, errs := Read("{\n\t\"openapi\": \"3.1.0\",\n\t\"webhooks\": {\"a\\/b\": {\"post\": {\"summary\": \"\\ud83d\\ude00\", \"deprecated\": true,\n" +
		`"requestBody": {"content": {"application/json": {"example": [1.50, "1", null, false, 123456789012345678901]}}}}}}}`)
	Expect(errs).To(BeEmpty())
	Expect(webhooks).To(Equal([]Webhook{{Name: "a/b", Description: "😀", Deprecated: true, Line: 3, Example: []byte(`[1.50,"1",null,false,123456789012345678901]`)}}))
})

var _ = DescribeTable("A schema", func(version, schema, components, want string) {
	webhooks, errs := Read(described(version, schema, components))
	Expect(errs).To(BeEmpty())
	Expect(webhooks[0].Schema).To(MatchJSON(want))
},
	Entry("of 3.0 becomes JSON Schema", "3.0.3", `{type: number, nullable: true, minimum: 0, exclusiveMinimum: true, exclusiveMaximum: false}`, "",
		`{"type": ["number", "null"], "exclusiveMinimum": 0}`),
	Entry("keeps what stands beside a reference", "3.1.0", `{$ref: "#/components/schemas/A", required: [a]}`, `A: {required: [b]}`,
		`{"required": ["a"], "allOf": [{"required": ["b"]}]}`),
	Entry("keeps a $ref that is data", "3.1.0", `{properties: {$ref: {type: string}, $id: true}, const: {$ref: x}}`, "",
		`{"properties": {"$ref": {"type": "string"}, "$id": true}, "const": {"$ref": "x"}}`),
	Entry("follows escapes and indexes", "3.1.0", ref("a~1b%20c/oneOf/1"), `a/b c: {oneOf: [{}, {type: string}]}`, `{"type": "string"}`),
	Entry("follows references within an $id", "3.1.0", ref("A"), `A: {$id: "urn:a", items: {$ref: "#/$defs/b"}, $defs: {b: {type: string}}}`,
		`{"items": {"type": "string"}}`),
	Entry("takes anchors and merges", "3.1.0", `{items: &a {type: string, title: a}, not: {<<: *a, title: b}}`, "",
		`{"items": {"type": "string", "title": "a"}, "not": {"type": "string", "title": "b"}}`),
)

var _ = It("shares a schema that would multiply", func() {
	var components []string
	for i := range 40 {
		next := ref(fmt.Sprint("S", i+1))
		components = append(components, fmt.Sprintf("S%d: {properties: {a: %s, b: %s}}", i, next, next))
	}
	webhooks, errs := Read(described("3.1.0", ref("S0"), strings.Join(components, ", ")+", S40: {type: string}"))
	Expect(errs).To(BeEmpty())
	var schema struct {
		Defs map[string]json.RawMessage `json:"$defs"`
	}
	Expect(json.Unmarshal(webhooks[0].Schema, &schema)).To(Succeed())
	Expect(schema.Defs).To(And(HaveLen(40), HaveKeyWithValue("S40", MatchJSON(`{"type": "string"}`))))
})

var _ = DescribeTable("Read refuses", func(text, cause string) {
	_, errs := Read(text)
	Expect(errs).To(ConsistOf(MatchError(ContainSubstring(cause))))
},
	Entry("another file", described("3.1.0", `{$ref: "order.yaml#/Order"}`, ""), `line 3: $ref "order.yaml#/Order" does not begin with #/`),
	Entry("a missing target", described("3.1.0", ref("A"), "A: {items: "+ref("B")+"}"), `line 4: $ref "#/components/schemas/B" points to nothing`),
	Entry("a circle of references", described("3.1.0", ref("A"), "A: "+ref("B")+", B: "+ref("A")), "line 4: $ref leads back to itself"),
	Entry("an alias inside its anchor", described("3.1.0", "&a {not: *a}", ""), "line 3: the alias *a"),
	Entry("a repeated key", described("3.1.0", "{type: a, type: b}", ""), `line 3: the key "type" is there twice`),
	Entry("infinity", described("3.1.0", "{maximum: .inf}", ""), "line 3: .inf is not a number"),
	Entry("broken YAML", "openapi: 3.1.0\nwebhooks:\n\ta: b", "line 3:"),
	Entry("broken JSON", "{\n\"openapi\": 3.1.0}", "line 2: not valid JSON"),
	Entry("no operation", "openapi: 3.1.0\nwebhooks:\n  a: {}", `line 3: the webhook "a" has no post operation`),
	Entry("no webhooks", "openapi: 3.1.0", `nothing under "webhooks"`),
	Entry("something else", "kind: Pod", "not an OpenAPI description"),
)

func FuzzRead(f *testing.F) {
	sample, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	f.Add(described("3.0.0", `{items: {$ref: "#"}}`, "A: &a [1]"))
	f.Add(`{"openapi": "3.1.0", "webhooks": {"a": {"post": {}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		webhooks, errs := Read(text)
		g.Expect(len(webhooks) + len(errs)).NotTo(BeZero())
		for _, w := range webhooks {
			for _, value := range []json.RawMessage{w.Schema, w.Example} {
				g.Expect(value == nil || json.Valid(value)).To(BeTrue(), string(value))
			}
		}
	})
}
