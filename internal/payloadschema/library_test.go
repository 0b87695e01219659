package payloadschema_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

// generator draws from few names and numbers, so that schemas and payloads often meet.
type generator struct {
	*rand.Rand

	draft7 bool
}

func pick[T any](g generator, items ...T) T { return items[g.IntN(len(items))] }

func (g generator) key() string { return pick(g, "a", "b", "ab") }

func (g generator) number() json.Number {
	return pick[json.Number](g, "0", "1", "1.0", "2", "-1", "0.1", "0.3", "2.5", "9007199254740992", "9007199254740993", "18446744073709551615")
}

func (g generator) value(depth int) any {
	switch kind := g.IntN(8); {
	case kind < 3 && depth > 0:
		object := map[string]any{}
		for range g.IntN(4) {
			object[g.key()] = g.value(depth - 1)
		}
		return object
	case kind < 6 && depth > 0:
		array := []any{}
		for range g.IntN(4) {
			array = append(array, g.value(depth-1))
		}
		return array
	}
	return pick[any](g, nil, true, false, "", "é", "2026-07-27", g.key(), g.number(), g.number(), g.number())
}

// schema may refer to the definition d only if refs is set, so that no reference leads back to itself.
func (g generator) schema(depth int, refs bool) any {
	if depth == 0 || g.IntN(10) == 0 {
		return pick[any](g, true, true, false, map[string]any{"type": "number"}, map[string]any{"type": "string"})
	}
	sub := func() any { return g.schema(depth-1, refs) }
	subs := func() any { return []any{sub(), sub(), sub()}[:1+g.IntN(3)] }
	named := func() any { return map[string]any{g.key(): sub(), g.key(): sub()} }
	count := func() any { return g.IntN(3) }
	number := func() any { return g.number() }
	keywords := []struct {
		name  string
		value func() any
	}{
		{"type", func() any {
			return pick[any](g, "object", "array", "integer", []string{"null", "boolean", "number", "string"})
		}},
		{"const", func() any { return g.value(1) }}, {"enum", func() any { return []any{g.value(1), "other"} }},
		{"minimum", number}, {"maximum", number}, {"exclusiveMinimum", number}, {"exclusiveMaximum", number},
		{"multipleOf", func() any { return pick(g, 0.1, 2, 3) }},
		{"minLength", count}, {"maxLength", count}, {"pattern", func() any { return g.key() }}, {"format", func() any { return "date" }},
		{"minItems", count}, {"maxItems", count}, {"uniqueItems", func() any { return true }},
		{"items", func() any { return pick(g, sub, map[bool]func() any{true: subs, false: sub}[g.draft7])() }},
		{"prefixItems", subs}, {"additionalItems", sub}, {"contains", sub}, {"minContains", count}, {"maxContains", count},
		{"minProperties", count}, {"maxProperties", count}, {"required", func() any { return []string{g.key()} }},
		{"properties", named}, {"properties", named}, {"patternProperties", named}, {"additionalProperties", sub}, {"propertyNames", sub},
		{"dependentSchemas", named}, {"dependentRequired", func() any { return map[string]any{g.key(): []string{g.key()}} }},
		{"dependencies", func() any { return map[string]any{g.key(): sub(), g.key(): []string{g.key()}} }},
		{"allOf", subs}, {"anyOf", subs}, {"oneOf", subs}, {"not", sub}, {"if", sub}, {"if", sub}, {"then", sub}, {"else", sub},
		{"unevaluatedItems", sub}, {"unevaluatedItems", sub}, {"unevaluatedProperties", sub}, {"unevaluatedProperties", sub},
	}
	schema := map[string]any{}
	for range 1 + g.IntN(2*depth) {
		keyword := pick(g, keywords...)
		schema[keyword.name] = keyword.value()
	}
	if refs && g.IntN(8) == 0 {
		schema["$ref"] = "#/definitions/d"
		if g.draft7 {
			// The library applies it, although draft 7 ignores whatever is beside a $ref.
			delete(schema, "const")
		}
	}
	return schema
}

func marshal(value any) []byte {
	text, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return text
}

func forLibrary(text []byte) any {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = DescribeTable("A check has the library's verdict on random schemas and payloads", func(dialect string, draft7 bool) {
	g := generator{rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)), draft7}
	verdicts := map[bool]int{}
	for range schemasPerDraft {
		doc, ok := g.schema(3, true).(map[string]any)
		if !ok {
			continue
		}
		doc["$schema"], doc["definitions"] = dialect, map[string]any{"d": g.schema(2, false)}
		text, compiler := marshal(doc), jsonschema.NewCompiler()
		Expect(compiler.AddResource("urn:schema", forLibrary(text))).To(Succeed())
		theirs, err := compiler.Compile("urn:schema")
		Expect(err).NotTo(HaveOccurred())
		ours, err := payloadschema.Compile(text)
		Expect(err).NotTo(HaveOccurred())
		for range 30 {
			payload := marshal(g.value(2))
			value, err := jsonvalue.Decode(payload)
			Expect(err).NotTo(HaveOccurred())
			violations, err := ours.Check("payload", value, len(payload))
			Expect(err).NotTo(HaveOccurred())
			fits := theirs.Validate(forLibrary(payload)) == nil
			Expect(violations == nil).To(Equal(fits), "schema %s\npayload %s\n%q", text, payload, violations)
			Expect(violations).NotTo(ContainElement(HaveSuffix("does not fit the schema")))
			verdicts[fits]++
		}
	}
	Expect(min(verdicts[true], verdicts[false])).To(BeNumerically(">", 3*schemasPerDraft))
},
	Entry("in draft 7", "http://json-schema.org/draft-07/schema#", true),
	Entry("in draft 2020-12", "https://json-schema.org/draft/2020-12/schema", false),
)

const schemasPerDraft = 1000
