package endpoints

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Searching endpoints by URL", func() {
	found := func(tenant, text string) (names []string) {
		var page []Endpoint
		must(svc.List(ctx, as(tenant), Query{Text: text, Limit: 10}, into(&page)))
		for i := range page {
			names = append(names, page[i].Name)
		}
		return names
	}
	BeforeEach(func() {
		addEndpoint("acme", "crm").URL = "https://acme.example/Hooks/s%C3%A3o-paulo?token=t0p"
		addEndpoint("globex", "erp").URL = "https://globex.example/hooks/private"
	})

	DescribeTable("finds any part of it", func(text string, want ...string) {
		Expect(found("", text)).To(ConsistOf(want))
	},
		Entry(nil, "/hooks", "crm", "erp"),
		Entry(nil, "hooks/private", "erp"),
		Entry(nil, "token=t0p", "crm"),
		Entry(nil, "São-Paulo", "crm"),
		Entry(nil, "s%c3%a3o", "crm"),
		Entry(nil, "https://glob", "erp"),
		Entry("but not the scheme alone", "ttp"),
	)

	It("tells a tenant nothing of another's paths", func() {
		Expect(found("acme", "/hooks")).To(ConsistOf("crm"))
		Expect(found("acme", "private")).To(BeEmpty())
	})
})
