package expr_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/expr"
)

// mostAllocated is what compiling one expression may allocate, garbage included. Unlike time, it does not depend on the machine.
const mostAllocated = 32 << 20

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// series joins n copies of a format, each with its own number.
func series(format, separator string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

func nested(open, inner, end string, n int) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
}

func listOf(item string, n int) string { return "[" + series(item, ",", n) + "].size() > 0" }

// unified has loop variables of unknown type, each of which a comparison makes twice the size of the next.
func unified(n int) string {
	comparisons := make([]string, n)
	for i := range comparisons {
		comparisons[i] = fmt.Sprintf("v%d=={v%d:v%[2]d}", i, i+1)
	}
	return series("[].all(v#,", "", n+1) + strings.Join(comparisons, "&&") + strings.Repeat(")", n+1)
}

var compilers = map[string]func(string) error{
	"filter": func(source string) error { _, err := expr.Compile(source); return err },
	"tag":    func(source string) error { _, err := expr.CompileTag(source); return err },
	"transform": func(source string) error {
		_, err := expr.NewCompiler(context.Background()).Transform(source)
		return err
	},
	"mapping": func(source string) error { _, err := expr.CompileMapping(source); return err },
}

var costlyToCompile = []struct{ name, source, advice string }{
	{"a type that doubles at each link", "[1]" + strings.Repeat(".map(x,{x:x})", 14) + ".size()>0", "nested"},
	{"a type that doubles in nested loops", nested("[{x:x}].all(x,", "true", ")", 12), "nested"},
	{"deep lists", nested("[", "1", "]", 120) + ".size()>0", "nested"},
	{"deep optionals", nested("optional.of(", "1", ")", 120) + ".hasValue()", "nested"},
	{"many type variables", listOf("[]", 1000), "operators"},
	{"many overloads", series("1==1||1<2", "||", 200), "operators"},
	{"macros that copy", listOf("[1].first()"+strings.Repeat(".optMap(x,x)", 4), 60), ""},
	{"negative numbers", listOf("-1", 1000), "long"},
	{"negative numbers after a keyword", listOf("1 in-1", 500), "long"},
	{"text that the lexer reads twice", `'''"""` + strings.Repeat("é", 4000), "long"},
	{"a pattern of repeats", `"".matches("` + strings.Repeat("a{1000}", 500) + `")`, "pattern"},
	{"many patterns", series(`"".matches("`+strings.Repeat("a{1000}", 9)+`")`, "||", 40), "pattern"},
	{"case folding", `"".matches(r"(?i)` + strings.Repeat(`[B-\x{1E942}]`, 200) + `")`, "pattern"},
	{"Unicode classes", `"".matches(r"` + strings.Repeat(`\pL`, 1300) + `")`, "pattern"},
	{"time zones", listOf(`t.getHours("a#")`, 200), "operators"},
}

// cheapToCompile were costly for the library alone.
var cheapToCompile = map[string]string{
	"a type that doubles by unification": unified(16),
	"anchored Unicode classes":           series(`"".matches(r"^\pL{900}$")`, "||", 5),
}

var _ = Describe("Compiling", func() {
	for _, c := range costlyToCompile {
		It("refuses "+c.name+" in every kind of expression", func() {
			for kind, compile := range compilers {
				Expect(compile(`""`)).To(Or(Succeed(), MatchError(ContainSubstring("true or false"))), "the environment is made once")
				var err error
				allocated := allocatedBy(func() { err = compile(c.source) })
				Expect(err).To(MatchError(And(ContainSubstring("over the limit of 20000"), ContainSubstring(c.advice))), kind)
				Expect(allocated).To(BeNumerically("<", mostAllocated), kind)
			}
		})
	}

	for name, source := range cheapToCompile {
		It("takes little for "+name, func() {
			Expect(allocatedBy(func() { Expect(compilers["filter"](source)).To(Succeed()) })).To(BeNumerically("<", mostAllocated))
		})
	}

	It("names the limit on length before it reads anything", func() {
		Expect(compilers["filter"](`field == "` + strings.Repeat("a", 4096) + `"`)).To(MatchError("is longer than 4096 characters"))
	})

	DescribeTable("accepts as much as fits in 4,096 characters of", func(before, item, separator, after string) {
		n := 1
		for len([]rune(before+series(item, separator, n+1)+after)) <= 4096 {
			n++
		}
		Expect(compilers["transform"](before + series(item, separator, n) + after)).To(Succeed())
	},
		Entry("ids", "payload.id in [", "10#", ", ", "]"),
		Entry("addresses", "payload.ip in [", `"10.0.#.1"`, ", ", "]"),
		Entry("dates", "payload.day in [", `"2026-01-#"`, ", ", "]"),
		Entry("alternatives", "", `payload.sku == "ABC-#"`, " || ", ""),
		Entry("guarded comparisons", "", `(has(payload.total#) && payload.total# > 100)`, " || ", ""),
		Entry("loops", "", `payload.items.exists(i, i.sku == "ABC-#" && i.quantity > 1)`, " || ", ""),
		Entry("patterns", "", `payload.email.matches("(?i)^[a-z0-9._-]+@shop#[.]example$")`, " || ", ""),
		Entry("a table of cases", "", `payload.status == "status#" ? "Label #"`, " : ", ` : ""`),
		Entry("fields", "{", `"field#": payload.order.field#`, ", ", "}"),
		Entry("fields with defaults", "{", `"field#": payload.?field#.orValue("")`, ", ", "}"),
		Entry("tidied fields", "{", `"field#": payload.customer.field#.lowerAscii()`, ", ", "}"),
		Entry("quoted fields", "{", `"Field #": payload["Order field #"]`, ", ", "}"),
		Entry("text", "", `"\nField #: " + string(payload.field#)`, " + ", ""),
		Entry("Russian text", "", `"\nНомер заказа #: " + string(payload.field#)`, " + ", ""),
		Entry("Slack's blocks", `{"blocks": [`, `{"type": "section", "fields": [{"type": "mrkdwn", "text": "*Total #* " + string(payload.total)}]}`, ", ", "]}"),
	)

	It("accepts twenty reshaped lists", func() {
		list := `"list#": payload.items.filter(i, i.quantity > 0).map(i, {"sku": i.sku, "total": i.price * i.quantity})`
		Expect(compilers["transform"]("{" + series(list, ", ", 20) + "}")).To(Succeed())
	})

	It("accepts each expression of the docs and samples twenty times over", func() {
		pages, _ := filepath.Glob("../../docs/*.md")
		samples, _ := filepath.Glob("../../config/samples/*.yaml")
		// An expression is what uses a variable in a YAML value, in a block of its own, or in a JSON filter.
		written := regexp.MustCompile(`(?m)(?:filter|body|field|tags): \[?'(.*?(?:payload|message)\..*?)'` +
			`|^ +(?:filter|payload|idempotencyKey): ([a-z][^'\n]*(?:payload|essage)?\.[^'\n]*)|body: \|\n +(.*)|"filter": "(.*?)"`)
		found := 0
		for _, name := range append(pages, samples...) {
			text, err := os.ReadFile(name)
			Expect(err).NotTo(HaveOccurred())
			for _, match := range written.FindAllStringSubmatch(string(text), -1) {
				source, kind := strings.Join(match[1:], ""), "transform"
				if strings.Contains(source, "message.") {
					kind = "mapping"
				}
				Expect(compilers[kind]("["+series(source, ", ", 20)+"]")).To(Succeed(), "%s: %s", name, source)
				found++
			}
		}
		Expect(found).To(BeNumerically(">=", 10))
	})

	It("stops for a caller who has left", func() {
		ctx, leave := context.WithCancel(context.Background())
		compiler := expr.NewCompiler(ctx)
		Expect(compiler.Transform("payload")).Error().NotTo(HaveOccurred())
		leave()
		Expect(compiler.Transform("payload")).Error().To(MatchError(context.Canceled))
	})

	It("still checks the type of a loop's variable over a constant", func() {
		Expect(compilers["filter"](`field.split(".").all(part, part > 1)`)).To(MatchError(ContainSubstring("no matching overload")))
	})
})

var _ = DescribeTable("Evaluating does not unfold a value that shares its parts", func(use string) {
	source := "[1].all(x, " + nested("dyn([[x, x]]).all(x, ", use, ")", 19) + ")"
	var err error
	Expect(allocatedBy(func() { _, err = match(source, order) })).To(BeNumerically("<", mostAllocated))
	Expect(err).To(HaveOccurred())
},
	Entry("for an optional item", `[?x] == []`),
	Entry("for an optional entry", `{?x: dyn(1)} == {}`),
	Entry("for a message", `google.protobuf.ListValue{values: x} == []`),
)

// FuzzCompileCost checks that no expression makes compiling allocate much. The checker and the parser allocate at every step.
// The second argument is repeated, since that is how an expression becomes costly.
func FuzzCompileCost(f *testing.F) {
	for _, c := range costlyToCompile {
		f.Add(c.source, "", "", "", uint16(0))
	}
	f.Add(unified(16), "", "", "", uint16(0))
	f.Add("[1]", ".map(x,{x:x})", ".size()>0", "", uint16(7))
	f.Add("", "payload.first().optMap(x,", "{x:[x]}", ")", uint16(9))
	f.Add("[", "payload[0]+[],", "]", "", uint16(60))
	f.Add("", "-1[", "1", "]", uint16(40))
	f.Add(`field.matches(r"^`, `(\pL|b{9})`, `$")`, "", uint16(30))
	f.Fuzz(func(t *testing.T, start, repeated, middle, closing string, times uint16) {
		n := int(times) % 2048
		if len(repeated)+len(closing) > 4096 {
			return
		}
		source := start + nested(repeated, middle, closing, n)
		_, _ = expr.NewCompiler(context.Background()).Transform("1") // The environment is made once.
		if allocated := allocatedBy(func() { _, _ = expr.NewCompiler(context.Background()).Transform(source) }); allocated > mostAllocated {
			t.Fatalf("compiling allocated %d MiB: %s", allocated>>20, source)
		}
	})
}
