package endpointspec_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/endpointspec"
)

var _ = Describe("A key's rate limit", func() {
	It("is a whole or a decimal number", func() {
		Expect(endpointspec.ParseKeyRateLimit(" 100\r\n")).To(Equal(100.0))
		Expect(endpointspec.ParseKeyRateLimit("0.5")).To(Equal(0.5))
	})

	DescribeTable("is refused", func(text string) {
		Expect(endpointspec.ParseKeyRateLimit(text)).Error().To(MatchError(ContainSubstring("requests a second")))
	}, Entry(nil, ""), Entry(nil, "0"), Entry(nil, "-1"), Entry(nil, "1,000"), Entry(nil, "100/m"), Entry(nil, "NaN"), Entry(nil, "Inf"))
})
