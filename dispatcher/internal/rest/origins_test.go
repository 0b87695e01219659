package rest

import (
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A page of another origin", func() {
	const allowed = "https://app.example.com"
	listed := func(method, origin, header string) []string {
		req, reply := httptest.NewRequestWithContext(GinkgoT().Context(), method, "/webhook-endpoints/whe_1", http.NoBody), httptest.NewRecorder()
		req.Header.Set("Origin", origin)
		AllowOrigins(http.NotFoundHandler(), []string{allowed}).ServeHTTP(reply, req)
		return strings.Fields(strings.ReplaceAll(reply.Header().Get(header), ",", " "))
	}

	DescribeTable("may use a header only if its origin is allowed", func(method, list, name string) {
		Expect(listed(method, allowed, list)).To(ContainElement(name))
		Expect(listed(method, "https://other.example.com", list)).To(BeEmpty())
	},
		Entry(nil, http.MethodGet, "Access-Control-Expose-Headers", "ETag"),
		Entry(nil, http.MethodOptions, "Access-Control-Allow-Headers", "If-Match"),
	)
})
