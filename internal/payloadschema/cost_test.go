package payloadschema_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

// BenchmarkValidators sets Check beside the library's Validate, on the same decoded payloads.
func BenchmarkValidators(b *testing.B) {
	const lines = `{"items":{"type":"object","required":["sku","quantity"],"properties":{"sku":{"type":"string","maxLength":32},"quantity":{"type":"integer","minimum":1}}}}`
	const tree = `{"oneOf":[{"required":["and"],"properties":{"of":{"$ref":"#"}}},{"required":["or"],"properties":{"of":{"$ref":"#"}}}]}`
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	nested := func(depth int) string {
		return strings.Repeat(`{"or":1,"of":`, depth) + `{"or":1}` + strings.Repeat("}", depth)
	}
	for _, c := range []struct{ name, schema, payload string }{
		{"fits", lines, list(`{"sku":"SKU-00001","quantity":2}`, 30)},
		{"all-wrong", lines, list("1", 500_000)},
		{"nested-12", tree, nested(12)},
		{"nested-18", tree, nested(18)},
	} {
		g, compiler := NewWithT(b), jsonschema.NewCompiler()
		doc, err := jsonschema.UnmarshalJSON(strings.NewReader(c.schema))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(compiler.AddResource("urn:schema", doc)).To(Succeed())
		theirs := compiler.MustCompile("urn:schema")
		ours, err := payloadschema.Compile([]byte(c.schema))
		g.Expect(err).NotTo(HaveOccurred())
		value, err := jsonvalue.Decode([]byte(c.payload))
		g.Expect(err).NotTo(HaveOccurred())
		run := func(validator string, check func()) {
			b.Run(fmt.Sprintf("%s/%dB/%s", c.name, len(c.payload), validator), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					check()
				}
			})
		}
		run("library", func() { _ = theirs.Validate(value) })
		run("entrega", func() { _, _ = ours.Check("payload", value, len(c.payload)) })
	}
}
