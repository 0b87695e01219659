package expr_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/expr"
)

func TestFilter(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Filter")
}

const order = `{"amount": 150, "rate": 1.5, "id": 9007199254740993, "big": 18446744073709551615, "note": null,
	"card": "hidden-4242", "items": [{"sku": "a", "n": 2}, {"sku": "b", "n": 0}], "tags": {"vip": true}}`

func match(source, payload string) (bool, error) {
	GinkgoHelper()
	f, err := expr.Compile(source)
	Expect(err).NotTo(HaveOccurred())
	return f.Match("order.created", "acme", []byte(payload))
}

var _ = DescribeTable("a verdict",
	func(source string, want bool) { Expect(match(source, order)).To(Equal(want)) },
	Entry(nil, `payload.amount > 100`, true),
	Entry(nil, `payload.amount > 150`, false),
	Entry(nil, `payload.amount > 149.5 && payload.amount == 150.0 && payload.rate > 1`, true),
	Entry(nil, `double(payload.amount) * payload.rate == 225.0`, true),
	Entry(nil, `payload.id == 9007199254740993 && payload.big == 18446744073709551615u`, true),
	Entry(nil, `payload.id == 9007199254740992`, false),
	Entry(nil, `field.startsWith("order.") && tenant in ["acme", "other"]`, true),
	Entry(nil, `payload.note == null && !has(payload.missing) && "vip" in payload.tags`, true),
	Entry(nil, `payload.tags.vip`, true),
	Entry(nil, `payload["items"][1].sku + "!" == "b!"`, true),
	Entry(nil, `payload.items.filter(i, i.n > 0).map(i, i.sku) == ["a"]`, true),
	Entry(nil, `payload.tags.exists_one(k, k == "vip") && size(payload.items) == 2`, true),
	Entry(nil, `payload.card.matches("(?i)^HIDDEN-[0-9]{4}$") && !matches(field, "^x")`, true),
	Entry(nil, `payload.card.upperAscii().lowerAscii() == payload.card && payload.card.split("-")[1] == "4242"`, true),
	Entry(nil, `payload.card.replace("-", "").substring(6).indexOf("2") == 1 && " a ".trim().charAt(0) == "a"`, true),
	Entry(nil, `field.split(".").map(p, p.replace("r", field.replace("order.", ""), 1)).join("/").startsWith("ocreatedder/")`, true),
	Entry(nil, `"%d of %s".format([payload.amount, tenant]) == "150 of acme" && strings.quote(tenant) == '"acme"'`, true),
	Entry(nil, `payload.?missing.orValue("") == "" && payload.?tags.?vip.orValue(false) && !payload.items[?5].hasValue()`, true),
	Entry(nil, `payload.?card.optMap(c, size(c)).or(optional.of(0)).value() == 11 && payload.items.last().value().n == 0`, true),
	Entry(nil, `payload.items.sortBy(i, i.n)[0].sku == "b" && [[2, 1], [2]].flatten().distinct().sort() == lists.range(3).slice(1, 3)`, true),
	Entry(nil, `string(base64.decode(base64.encode(bytes(tenant)))).reverse() == "emca" && [].reverse() == []`, true),
	Entry(nil, `payload.items.exists(lists, lists.sku.startsWith("a")) && ["a"].all(strings, strings.size() == 1)`, true),
)

var _ = DescribeTable("an expression that does not compile",
	func(source, message string) {
		_, err := expr.Compile(source)
		Expect(err).To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("\n")))))
	},
	Entry(nil, "true &&\n amount > 1", "line 2, column 2: undeclared reference to 'amount'"),
	Entry(nil, `payload.amount = 1`, "Syntax error"),
	Entry(nil, `field > 1`, "no matching overload"),
	Entry(nil, `field + "x"`, "must be true or false"),
	Entry(nil, `field.matches("(")`, "missing closing )"),
	Entry(nil, `field.matches(payload.pattern)`, "must be a quoted string"),
	Entry(nil, `field.matches("`+strings.Repeat("a{1000}", 11)+`")`, "too large"),
	Entry(nil, `field.split(1) == []`, "line 1, column 12: found no matching overload for 'split'"),
	Entry(nil, `payload.?a`+strings.Repeat(".optMap(x, x)", 16)+`.hasValue()`, "limit"),
)

var _ = DescribeTable("an evaluation error holds no value of the payload",
	func(source, message string) {
		matched, err := match(source, order)
		Expect(matched).To(BeFalse())
		Expect(err).To(MatchError(And(ContainSubstring(message), Not(MatchRegexp("hidden|150")))))
		Expect(err).NotTo(MatchError(expr.ErrCostLimit))
	},
	Entry(nil, `payload.total > 1`, "no such key: total"),
	Entry(nil, `payload.tags[payload.card]`, "no such key"),
	Entry(nil, `payload.items[payload.amount] == 1`, "index out of bounds"),
	Entry(nil, `payload.card > 1`, "wrong type"),
	Entry(nil, `int(payload.card) > 1`, "type conversion error"),
	Entry(nil, `timestamp(payload.card) > timestamp(0)`, "type conversion error"),
	Entry(nil, `timestamp(0).getHours(payload.card) > 1`, "unknown time zone"),
	Entry(nil, `timestamp(0).getHours("America/Sao Paulo") > 1`, `unknown time zone "America/Sao Paulo"`),
	Entry(nil, `timestamp(0).getHours("UTC-3:00") > 1`, `unknown time zone "UTC-3:00"`),
	Entry(nil, `payload.card.substring(payload.amount) == ""`, "index out of range"),
	Entry(nil, `payload.?total.value() > 1`, "has no value"),
	Entry(nil, `payload.amount / payload.items[1].n > 1`, "division by zero"),
	Entry(nil, `payload.card`, "must be true or false, not of type string"),
)

var (
	longText = `{"text": "` + strings.Repeat("a", 1_000_000) + `"}`
	longList = `{"list": [` + strings.Repeat("1,", 20_000) + `1]}`
	list500  = `{"list": [` + strings.Repeat("1,", 499) + `1]}`

	costly = []struct{ name, source, payload string }{
		{"nested loops", `payload.list.all(a, payload.list.all(b, a == b))`, list500},
		{"a loop that builds lists", `size(payload.list.map(a, payload.list.map(b, b))) > 0`, list500},
		{"one long loop", `payload.list.all(a, true)`, longList},
		{"one regular expression", `payload.text.matches("(a?){900}b")`, longText},
		{"one comparison", `[` + strings.Repeat("payload,", 200) + `1] == [` + strings.Repeat("payload,", 200) + `2]`, longList},
		{"a sum of strings", `payload.text` + strings.Repeat(" + payload.text", 20) + ` == ""`, longText},
		{"time zones", `payload.list.all(a, timestamp(a).getHours("Europe/Lisbon") >= 0)`, list500},
		{"a loop beside true", `payload.list.all(a, true) || true`, longList},
		{"a replacement that multiplies", `payload.text.substring(0, 9000).replace("a", "` + strings.Repeat("b", 3000) + `") != field`, longText},
		{"a long separator", `size(lists.range(2000).map(n, "").join("` + strings.Repeat("b", 3000) + `")) > 0`, list500},
		{"a search for a long text", `payload.text.indexOf("` + strings.Repeat("a", 100) + `b") > 0`, longText},
		{"a split into characters", `size(payload.text.split("")) > 0`, longText},
		{"a long range", `size(lists.range(900000)) > 0`, list500},
		{"distinct", `size(lists.range(3000).distinct()) > 0`, list500},
		{"a sort", `size(payload.list.sort()) > 0`, longList},
		{"flatten", `size([payload.list, payload.list].flatten()) > 0`, longList},
		{"format", `size("%s".format([[payload, payload, payload]])) > 0`, longText},
		{"a comparison of optionals", `payload.?list == payload.?list`, longList},
		{"a default value", `payload.?none.orValue(payload.list) == [1]`, longList},
		{"an encoding", `[1, 2, 3].all(n, base64.decode(payload.text) != b"")`, longText},
	}
)

var _ = Describe("the cost limit", func() {
	for _, c := range costly {
		It("cuts off "+c.name, func() {
			_, err := match(c.source, c.payload)
			Expect(err).To(MatchError(expr.ErrCostLimit))
		})
	}

	It("leaves room for ordinary work on a large payload", func() {
		Expect(match(`payload.text.contains("b")`, longText)).To(BeFalse())
		Expect(match(`payload.text.indexOf("b") < 0`, longText)).To(BeTrue())
		Expect(match(`payload.list.sort().distinct() == [1]`, list500)).To(BeTrue())
		Expect(match(`size(payload.list) > 100 && payload.list[7] == 1`, longList)).To(BeTrue())
		Expect(match(`payload.list.all(n, n > 0)`, list500)).To(BeTrue())
	})
})

// FuzzFilter checks that no expression makes the meters panic, or gets a value of the payload into an error.
func FuzzFilter(f *testing.F) {
	for _, source := range []string{
		`payload.card.replace("-", field).split("").sort().join() == ""`, `payload.?card.optMap(c, c.trim()).hasValue()`,
		`lists.range(3).sortBy(n, -n).flatten(1) == []`, `split() || "".replace() || sort(1, 2)`, `timestamp(0).getHours(":") > 0`,
	} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		filter, err := expr.Compile(source)
		if err == nil {
			_, err = filter.Match("order.created", "acme", []byte(order))
		}
		if err != nil && !strings.Contains(source, "hidden") {
			NewWithT(t).Expect(err.Error()).NotTo(ContainSubstring("hidden-4242"))
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	run := func(name, source, payload string) {
		b.Run(name, func(b *testing.B) {
			f, err := expr.Compile(source)
			if err != nil {
				b.Fatal(err)
			}
			raw := []byte(payload)
			for b.Loop() {
				_, _ = f.Match("order.created", "", raw)
			}
		})
	}
	run("1 KiB", `payload.amount > 100`, fmt.Sprintf(`{"text": %q, %s`, strings.Repeat("a", 820), order[1:]))
	for _, c := range costly {
		run(c.name, c.source, c.payload)
	}
}
