package endpoint_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("A key's rate limit", func() {
	It("is a whole or a decimal number", func() {
		Expect(endpoint.ParseKeyRateLimit(" 100\r\n")).To(Equal(100.0))
		Expect(endpoint.ParseKeyRateLimit("0.5")).To(Equal(0.5))
	})

	DescribeTable("is refused", func(text string) {
		Expect(endpoint.ParseKeyRateLimit(text)).Error().To(MatchError(ContainSubstring("requests a second")))
	}, Entry(nil, ""), Entry(nil, "0"), Entry(nil, "-1"), Entry(nil, "1,000"), Entry(nil, "100/m"), Entry(nil, "NaN"), Entry(nil, "Inf"))
})
