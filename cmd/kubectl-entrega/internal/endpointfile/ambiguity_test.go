package endpointfile

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// withCell returns a CSV file of one row, with one column beside the URL.
func withCell(title, cell string) string {
	return "url," + title + "\nu,\"" + strings.ReplaceAll(cell, `"`, `""`) + "\"\n"
}

var _ = Describe("A file that was cut off", func() {
	It("is refused wherever a JSON array ends early", func() {
		const whole = "[\n {\"url\": \"u1\", \"events\": [\"a\"]},\n {\"url\": \"u2\"},\n {\"url\": \"u3\"}\n]"
		Expect(read(whole)).To(HaveLen(3))
		for end := range len(whole) {
			Expect(faultsOf(whole[:end])).NotTo(BeEmpty(), whole[:end])
		}
		Expect(faultsOf("[\n{\"url\": \"u1\"},\n")).To(ConsistOf("1: the JSON array does not end, so the file was probably cut off"))
	})

	It("is refused if a CSV ends within a row", func() {
		Expect(faultsOf("url,secret,events\nu1,held-by-acme,a\nu2,held-by-glo")).To(ConsistOf(HavePrefix("3: the file ends within this row")))
		Expect(read("url,secret,events,,\nu1,held-by-acme,")).To(HaveLen(1))
	})
})

var _ = DescribeTable("JSON with stray punctuation is refused", func(text string) {
	Expect(faultsOf(text)).To(ConsistOf(HavePrefix("2: not ")))
},
	Entry(nil, "{\"url\": \"u1\"}\n]"), Entry(nil, "[{\"url\": \"u1\"}\n{\"url\": \"u2\"}]"), Entry(nil, "[{\"url\": \"u1\"},\n[{\"url\": \"u2\"}]]"),
)

var _ = Describe("A cell of events", func() {
	DescribeTable("is read", func(cell string, events ...string) {
		Expect(read(withCell("events", cell))[0].Events).To(Equal(events))
	},
		Entry(nil, `{"Order Paid","Refund Issued"}`, "Order Paid", "Refund Issued"),
		Entry(nil, `{order.paid,"a,b","say \"hi\"","NULL"}`, "order.paid", "a,b", `say "hi"`, "NULL"),
		Entry(nil, `{a.b, c.*}`, "a.b", "c.*"),
		Entry(nil, `["Order Paid", "a,b"]`, "Order Paid", "a,b"),
		Entry(nil, "a.b, c.*;\nd,", "a.b", "c.*", "d"),
		Entry(nil, "a.b  c.*", "a.b", "c.*"),
	)

	DescribeTable("is refused", func(cell, cause string) {
		Expect(faultsOf(withCell("events", cell))).To(ConsistOf(And(HavePrefix("2: events: "), ContainSubstring(cause))))
	},
		Entry(nil, "Order Paid, Refund Issued", `"Order Paid" may be one name or several`),
		Entry(nil, "Order Paid\nRefund Issued", `"Order Paid" may be one name or several`),
		Entry(nil, `"Order Paid"`, `holds the sign "`),
		Entry(nil, "a.b|c.*", "holds the sign |"),
		Entry(nil, `['Order Paid']`, "is not a JSON array"),
		Entry(nil, `["a", "b`, "is not a JSON array"),
		Entry(nil, `{a,b`, "is not a PostgreSQL array"),
		Entry(nil, `{a,NULL}`, "is not a PostgreSQL array"),
		Entry(nil, `{"a", "b,c"}`, "is not a PostgreSQL array"),
		Entry(nil, `{"order.paid": false}`, "is not a PostgreSQL array"),
		Entry(nil, `{'a','b'}`, "is not a PostgreSQL array"),
		Entry(nil, `{}`, "names no event"),
	)
})

var _ = Describe("An id that a program has taken for a number", func() {
	DescribeTable("is refused, unless it is marked as text", func(id string) {
		for _, title := range []string{"tenant", "externalId", "secret"} {
			Expect(faultsOf(withCell(title, id))).To(ConsistOf(And(HavePrefix("2: "+title+": looks like a whole number"), Not(ContainSubstring(id)))))
		}
		Expect(read(withCell("tenant", "'"+id))[0].Tenant).To(Equal(id))
		Expect(read(withCell("name", id))[0].Name).To(Equal(id))
		Expect(read(CSV([]Row{{URL: "u", Tenant: id}}, false))[0].Tenant).To(Equal(id))
	},
		Entry(nil, "1001.0"), Entry(nil, "1001,00"), Entry(nil, "1,001"), Entry(nil, "1.001.002"), Entry(nil, "1\u00a0001"), Entry(nil, "1e+05"),
		Entry(nil, "１００１"),
	)

	It("is refused in JSON, unless it is a string", func() {
		Expect(faultsOf(`{"url": "u", "tenant": 1001.0}` + "\n" + `{"url": "u", "externalId": 1e5}`)).
			To(HaveExactElements(HavePrefix("1: tenant: is a number with"), HavePrefix("2: externalId: is a number with")))
		Expect(read(`{"url": "u", "tenant": "1001.0"}`)[0].Tenant).To(Equal("1001.0"))
	})
})

var _ = It("refuses an empty tenant in JSON, which has null for none", func() {
	Expect(faultsOf(`{"url": "u1", "tenant": null}` + "\n" + `{"url": "u2", "tenant": ""}`)).To(ConsistOf(HavePrefix("2: tenant: is empty")))
})
