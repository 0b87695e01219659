package payloadschema_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

var _ = Describe("A pattern that cannot be compiled", func() {
	const skipped = `{pattern: "^(?!a)"}`

	DescribeTable("refuses nothing, and the rest of the schema holds",
		func(schema, accepted, refused string) {
			Expect(check(schema, accepted)).To(BeEmpty())
			Expect(check(schema, refused)).NotTo(BeEmpty())
			Expect(compile(schema)).To(HaveField("Warnings", ConsistOf(And(ContainSubstring(`(?!a)`), ContainSubstring("not checked")))))
		},
		EntryDescription("%[1]s"),
		Entry(nil, `{pattern: "^(?!a)", maxLength: 2}`, `"a"`, `"abc"`),
		Entry(nil, `{not: `+skipped+`}`, `"a"`, `1`),
		Entry(nil, `{oneOf: [`+skipped+`, {type: string}, {maxLength: 1}]}`, `"ab"`, `"a"`),
		Entry(nil, `{if: `+skipped+`, then: {maxLength: 1}, else: {minLength: 3}}`, `"abc"`, `"ab"`),
		Entry(nil, `{contains: `+skipped+`, maxContains: 1}`, `["a","b"]`, `[1,2]`),
		Entry(nil, `{patternProperties: {"^(?!a)": {type: string}}, additionalProperties: false, required: [b]}`, `{"b":"x"}`, `{}`),
		Entry(nil, `{patternProperties: {"^(?!a)": {type: string}, "^n": {type: number}}}`, `{"a":1}`, `{"n":"x"}`),
	)

	It("is named with its place, and many give few warnings", func() {
		Expect(compile(`{properties: {sku: ` + skipped + `}}`)).To(HaveField("Warnings", ConsistOf(ContainSubstring("#/properties/sku"))))
		Expect(compile(`{allOf: [` + repeated(50, `{pattern: "(?=%d)"}`) + `]}`)).To(HaveField("Warnings", And(HaveLen(4), ContainElement(ContainSubstring("47")))))
	})

	It("never refuses a payload that fits the whole schema, among random ones", func() {
		// The generator's patterns are its keys. An empty lookahead leaves the meaning of "a" as it is.
		patternA := regexp.MustCompile(`"pattern":"a"|"patternProperties":\{"a"`)
		g, refusals := generator{Rand: rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))}, 0
		for tried := 0; tried < 400; {
			text := marshal(map[string]any{"allOf": []any{g.schema(3, false)}})
			if !patternA.Match(text) {
				continue
			}
			tried++
			whole, err := payloadschema.Compile(text)
			Expect(err).NotTo(HaveOccurred())
			partial, err := payloadschema.Compile([]byte(patternA.ReplaceAllStringFunc(string(text), func(found string) string {
				return strings.TrimSuffix(found, `"`) + `(?=)"`
			})))
			Expect(err).NotTo(HaveOccurred())
			for range 30 {
				payload := marshal(g.value(2))
				value, err := jsonvalue.Decode(payload)
				Expect(err).NotTo(HaveOccurred())
				if violations, _ := partial.Check("payload", value, len(payload)); len(violations) > 0 {
					refusals++
					Expect(whole.Check("payload", value, len(payload))).NotTo(BeEmpty(), "schema %s\npayload %s", text, payload)
				}
			}
		}
		Expect(refusals).To(BeNumerically(">", 1000))
	})
})

// repeated joins n copies of a format, each with its index.
func repeated(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "%d", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

var _ = Describe("The cost of compiling", func() {
	DescribeTable("is bounded",
		func(schema, words string) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			compiled, err := payloadschema.Compile([]byte(schema))
			runtime.ReadMemStats(&after)
			// Each takes under 64 MiB, and more under the race detector.
			Expect((after.TotalAlloc-before.TotalAlloc)>>20).To(BeNumerically("<", 128), "MiB allocated")
			if err != nil {
				Expect(err).To(MatchError(ContainSubstring(words)))
			} else {
				Expect(strings.Join(compiled.Warnings, " ")).To(ContainSubstring(words))
			}
		},
		Entry("for counted repeats", `{"pattern":"`+strings.Repeat("a{1000}", 1000)+`"}`, "too large"),
		Entry("for Unicode classes", `{"pattern":"`+strings.Repeat(`\\pL`, 5000)+`"}`, "too large"),
		Entry("for many patterns with Unicode classes", `{"allOf":[`+repeated(3000, `{"pattern":"\\pL\\pL%d"}`)+`]}`, "too large"),
		Entry("for ranges that ignore case", `{"pattern":"(?i)`+strings.Repeat(`[\\x{100}-\\x{1E900}]`, 200)+`"}`, "too large"),
		Entry("for long keys", `{"properties":{"`+strings.Repeat("k", 20_000)+`":{"allOf":[`+repeated(3000, `{}`)+`]}}}`, "limit"),
		Entry("for a long $id", `{"$id":"https://a.invalid/`+strings.Repeat("k", 50_000)+`/","allOf":[`+repeated(400, `{"$id":"%d"}`)+`]}`, "limit"),
		Entry("for many mistakes", `{"allOf":[`+repeated(50_000, `1`)+`]}`, "limit"),
		Entry("for many references", `{"allOf":[`+repeated(2000, `{"$ref":"#/x/%d"}`)+`],"x":[`+repeated(2000, `{}`)+`]}`, "limit"),
	)

	It("has room for the patterns that people write, and checks them in little memory", func() {
		schema := `{"allOf":[` + repeated(20, `{"pattern":"^[\\p{L}\\p{N} ]{1,255}$|^%d$"}`) + `,` + repeated(20, `{"pattern":"^(x%d)?\\p{L}{1,255}$"}`) +
			`,{"pattern":"(?i)^[a-zà-ÿ]+$"}]}`
		Expect(compile(schema)).To(HaveField("Warnings", BeEmpty()))
		Expect(check(schema, `"Inês"`)).To(BeEmpty())
		Expect(check(schema, `"!Inês"`)).NotTo(BeEmpty())
	})

	It("is charged to a payload whose text has the format regex", func() {
		payload := `"(?i)` + strings.Repeat(`[Ā-𞤀]`, 300) + `"`
		Expect(check(`{`+draft7+`, format: regex}`, payload)).Error().To(MatchError(payloadschema.ErrTooCostly))
	})
})
