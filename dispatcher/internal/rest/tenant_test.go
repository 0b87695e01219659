package rest

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The tenant of a source's message", func() {
	const attributes = `"specversion":"1.0","id":"1","source":"s","type":"e","data":1`
	binary := func(tenant ...string) http.Header {
		header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"s"}, "Ce-Type": {"e"}}
		if tenant != nil {
			header["Ce-Tenant"] = tenant
		}
		return header
	}

	DescribeTable("is refused if it is empty", func(ctx context.Context, header http.Header, body string) {
		_, err := DecodeMessage(ctx, header, []byte(body))
		Expect(err).To(MatchError(HavePrefix("tenant: is empty")))
	},
		Entry("in the body", http.Header{}, `{"field":"e","payload":1,"tenant":""}`),
		Entry("in a structured CloudEvent", http.Header{}, `{`+attributes+`,"tenant":""}`),
		Entry("in a binary CloudEvent", binary(""), "1"),
	)

	DescribeTable("is read", func(ctx context.Context, header http.Header, body, want string) {
		Expect(DecodeMessage(ctx, header, []byte(body))).To(HaveField("Tenant", want))
	},
		Entry("when null", http.Header{}, `{"field":"e","payload":1,"tenant":null}`, ""),
		Entry("when absent", http.Header{}, `{"field":"e","payload":1}`, ""),
		Entry("when escaped", http.Header{}, `{"field":"e","payload":1,"tenant":"S\u00e3o"}`, "São"),
		Entry("when null in a CloudEvent", http.Header{}, `{`+attributes+`,"tenant":null}`, ""),
		Entry("when absent from a CloudEvent", binary(), "1", ""),
		Entry("when named by a CloudEvent", binary("acme"), "1", "acme"),
	)
})
