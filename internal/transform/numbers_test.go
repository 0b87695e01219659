package transform_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/transform"
)

var _ = Describe("A transform's numbers", func() {
	const payload = `{"fee":10.50,"id":12345678901234567890123,"list":[2.50,1.0e1,2.5,1.10],"n":1.0}`

	DescribeTable("stay as published unless it computes them", func(body, want string) {
		out, err := apply(spec{Body: body}, payload)
		Expect(string(out.Body), err).To(Equal(want))
	},
		Entry(nil, `payload`, payload),
		Entry(nil, `{"a": payload.fee, ?"b": payload.?id}`, `{"a":10.50,"b":12345678901234567890123}`),
		Entry(nil, `[payload.?none.orValue(payload.fee), payload.fee > 1 ? payload.fee : 0, payload.list.last()]`, `[10.50,10.50,1.10]`),
		Entry(nil, `payload.list.filter(n, 2 < n).map(n, [n]).flatten().reverse() + [payload.fee]`, `[2.5,1.0e1,2.50,10.50]`),
		Entry(nil, `payload.list.distinct().sort()`, `[1.10,2.50,1.0e1]`),
		Entry(nil, `payload.list.slice(1, 4).sortBy(n, n)`, `[1.10,2.5,1.0e1]`),
		Entry(nil, `[payload.list[payload.n], {payload.n: payload.fee}[1.0]]`, `[1.0e1,10.50]`),
		Entry(nil, `[payload.fee * 2, 1 + payload.fee, -payload.fee, int(payload.fee), type(payload.fee) == double]`, `[21,11.5,-10.5,10,true]`),
		Entry(nil, `[10.5 == payload.fee, 10 in payload.list, {"a": [10.5]} == {"a": [payload.fee]}, optional.of(10.5) == payload.?fee]`, `[true,true,true,true]`),
		Entry(nil, `"%.2f %s".format([payload.fee, payload.list.slice(0, 1)]) + " " + string(payload.id)`, `"10.50 [2.5] 12345678901234567890123"`),
	)

	It("stay as published in a form and in a header", func() {
		out, err := apply(spec{Body: `{"fee": payload.fee, "id": payload.id}`, ContentType: form, Headers: map[string]string{"X-Fee": "payload.fee"}}, payload)
		Expect(string(out.Body), err).To(Equal("fee=10.50&id=12345678901234567890123"))
		Expect(out.Header).To(Equal(http.Header{"X-Fee": {"10.50"}}))
	})

	It("stay as published however they are spelt", func() {
		random := rand.New(rand.NewPCG(3, 4))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 200 {
			digits := fmt.Sprint(random.Uint64())
			number := pick("0", "-7", digits, "-"+digits, digits+digits) + pick("", ".0", ".50", "."+digits) + pick("", "", "e2", "E-07", "e+400")
			out, err := apply(spec{Body: `[payload.n]`}, `{"n":`+number+`}`)
			Expect(string(out.Body), err).To(Equal("[" + number + "]"))
		}
	})
})

var _ = It("A transform's expressions share one limit on compiling", func() {
	s := spec{Headers: map[string]string{"X-0": `field.matches("` + strings.Repeat("a{1000}", 3) + `")`}}
	Expect(transform.Compile(&s, false)).Error().NotTo(HaveOccurred())
	for i := range 16 {
		s.Headers[fmt.Sprint("X-", i)] = s.Headers["X-0"]
	}
	Expect(transform.Compile(&s, false)).Error().To(MatchError(And(HavePrefix("transform.headers.X-"), ContainSubstring("over the limit"))))
})
