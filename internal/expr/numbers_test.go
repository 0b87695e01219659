package expr_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/expr"
)

const sale = `{"total": 1250000.5, "price": 19.5, "quantity": 2, "fee": 10.50, "round": 7.0, "tiny": 1e-7,
	"big": 18446744073709551614, "id": 12345678901234567890123, "ids": [12345678901234567890123]}`

var _ = Describe("Numbers", func() {
	DescribeTable("in a filter", func(source string) { Expect(match(source, sale)).To(BeTrue()) },
		Entry(nil, `string(payload.total) == "1250000.5" && string(payload.tiny) == "0.0000001" && string(1e6) == "1000000"`),
		Entry(nil, `string(payload.fee) == "10.5" && string(payload.round) == "7" && string(1.0 / 0.0) == "+Inf"`),
		Entry(nil, `string(payload.id) == "12345678901234567890123"`),
		Entry(nil, `1e22 < payload.id && payload.id in payload.ids && [12345678901234567890123.0] == payload.ids`),
		Entry(nil, `payload.price * payload.quantity == 39 && payload.quantity * payload.price == 39`),
		Entry(nil, `string(payload.price * 2) == "39" && string(payload.quantity * 1.5) == "3" && 1.5 * 2 == 3.0`),
		Entry(nil, `payload.price + 1 == 20.5 && 20 - payload.price == 0.5 && payload.price / 2 == 9.75`),
		Entry(nil, `size(payload.ids) * payload.price > 19 && payload.big + 1 == 18446744073709551615u`),
		Entry(nil, `payload.quantity / 4 == 0 && payload.quantity / 4.0 == 0.5 && payload.quantity % 2 == 0`),
		Entry(nil, `"%.2f".format([payload.fee, "unused"]) == "10.50"`),
	)

	It("are no verdict", func() {
		Expect(expr.Compile(`payload.price + 1`)).Error().To(MatchError(ContainSubstring("must be true or false")))
	})

	It("are a tag with all of their digits, and still plain to a schema", func() {
		tag, err := expr.CompileTag(`[payload.id, "order:" + string(payload.id), string(payload.round)]`)
		Expect(err).NotTo(HaveOccurred())
		event := expr.NewEvent("sale", "", []byte(sale))
		tags, _, err := tag.Evaluate(event, 10)
		Expect(tags, err).To(Equal([]string{"12345678901234567890123", "order:12345678901234567890123", "7"}))
		payload, _ := event.Payload()
		Expect(payload).To(HaveKeyWithValue("id", 12345678901234567890123.0))
	})

	It("keep their digits in a source's key and payload", func() {
		evaluate := func(source string) expr.Result {
			value, err := expr.CompileMapping(source)
			Expect(err).NotTo(HaveOccurred())
			result, err := value.Evaluate(expr.NewMessage([]byte(sale), nil))
			Expect(err).NotTo(HaveOccurred())
			return result
		}
		Expect(evaluate("message.id").Text()).To(Equal("12345678901234567890123"))
		Expect(evaluate("message.round").Text()).To(Equal("7"))
		Expect(evaluate(`[message.fee, message.id]`).JSON(99)).To(BeEquivalentTo(`[10.50,12345678901234567890123]`))
	})
})
