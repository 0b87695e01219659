package transfer

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestTransfer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Transfer")
}

type row = endpointfile.Row

var _ = DescribeTable("An import's plan", func(existing, rows []row, want ...string) {
	var stored []storedEndpoint
	for i, r := range existing {
		stored = append(stored, storedEndpoint{Row: r, id: fmt.Sprint("e", i), madeByREST: true})
	}
	steps, faults := planImport(rows, stored, true)
	Expect(faults).To(BeEmpty())
	var got []string
	for _, step := range steps {
		got = append(got, fmt.Sprintf("%s %s%v", step.Action, step.ID, step.Differs))
	}
	Expect(got).To(Equal(want))
},
	Entry("follows an externalId to a new URL, within its tenant", []row{{Tenant: "a", URL: "old", ExternalID: "1"}},
		[]row{{Tenant: "b", URL: "old", ExternalID: "1"}, {Tenant: "a", URL: "new", ExternalID: "1"}}, "create []", "update e0[url]"),
	Entry("tells two endpoints at one URL apart", []row{{URL: "u", Events: []string{"a"}}, {URL: "u", Events: []string{"b", "c"}}},
		[]row{{URL: "u", Events: []string{"d"}}, {URL: "u", Events: []string{"c", "b"}}, {URL: "u", Events: []string{"a"}}},
		"create []", "unchanged e1[]", "unchanged e0[]"),
	Entry("gives an externalId to an endpoint without one, and never replaces one", []row{{URL: "u"}, {URL: "v", ExternalID: "2"}},
		[]row{{URL: "u", ExternalID: "1"}, {URL: "v", ExternalID: "3"}}, "update e0[externalId]", "create []"),
	Entry("takes an empty cell for no opinion", []row{{URL: "u", Name: "n", Secret: "s", Events: []string{"a"}, Headers: map[string]string{"A": "b"}}},
		[]row{{URL: "u"}}, "unchanged e0[]"),
	Entry("knows a URL with a password", []row{{URL: "https://h/p", Secret: "s", Headers: map[string]string{"Authorization": "Basic YTpi", "X-A": "1"}}},
		[]row{{URL: "https://a:b@h/p", Headers: map[string]string{"x-a": "1"}}}, "unchanged e0[]"),
)

var _ = It("finds the rows that pass a tenant's limit, and those that Kubernetes manages", func() {
	stored := []storedEndpoint{{Row: row{Tenant: "a", URL: "made"}, madeByREST: true}, {Row: row{Tenant: "a", URL: "applied"}}}
	rows := []row{{Tenant: "a", URL: "applied", Name: "other", Line: 1}}
	for i := range endpoint.MaxRESTEndpointsPerTenant {
		rows = append(rows, row{Tenant: "a", URL: fmt.Sprint(i), Line: i + 2})
	}
	_, faults := planImport(rows, stored, true)
	Expect(faults).To(HaveExactElements(
		And(HaveField("Line", 1), HaveField("Message", ContainSubstring("managed in Kubernetes"))),
		And(HaveField("Line", 101), HaveField("Message", ContainSubstring("more than 100 endpoints")))))
})
