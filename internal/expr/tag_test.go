package expr_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/expr"
)

func tagsOf(source string) ([]string, error) {
	tag, err := expr.CompileTag(source)
	if err != nil {
		return nil, err
	}
	event := expr.NewEvent("order.paid", "acme", []byte(`{"id":9007199254740993,"note":null,"card":"SECRET","skus":["a","","b","c"],"total":1.5}`))
	tags, _, err := tag.Evaluate(event, 3)
	return tags, err
}

var _ = Describe("A tag", func() {
	DescribeTable("gives", func(source string, want ...string) { Expect(tagsOf(source)).To(HaveExactElements(want)) },
		Entry(nil, `"order:" + string(payload.id)`, "order:9007199254740993"),
		Entry(nil, `payload.id`, "9007199254740993"),
		Entry(nil, `[field, tenant]`, "order.paid", "acme"),
		Entry(nil, `payload.skus`, "a", "b"),
		Entry(nil, `payload.note`),
		Entry(nil, `payload.?coupon.optMap(c, "coupon:" + c)`),
		Entry(nil, `payload.?id`, "9007199254740993"),
	)

	DescribeTable("fails without a value of the payload", func(source, words string) {
		Expect(tagsOf(source)).Error().To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("SECRET")))))
	},
		Entry(nil, `"a" + paylod.id`, "line 1, column 7: undeclared reference"),
		Entry(nil, `payload.id > 1`, "not of type bool"),
		Entry(nil, `payload.total`, "not of type double"),
		Entry(nil, `payload[payload.card]`, "no such key"),
		Entry(nil, `lists.range(200).map(a, lists.range(200).map(b, "x")[0])`, "cost limit"),
	)
})

var _ = DescribeTable("Trying a filter gives the position", func(source, want string) {
	Expect(expr.Try(context.Background(), source, expr.NewEvent("e", "", []byte(`{"id":1}`)))).Error().To(MatchError(HavePrefix(want)))
},
	Entry(nil, "payload.id >", "line 1, column 13: Syntax error"),
	Entry(nil, "payload.id == 1 &&\n  payload.total > 1", "line 2, column 10: no such key: total"),
	Entry(nil, `field.matches("(")`, "line 1, column 15: the pattern of matches()"),
	Entry(nil, `payload.id`, "line 1, column 1: the result must be true or false"),
)
