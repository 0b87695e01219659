package plugin

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/openapifile"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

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

var _ = It("gives each webhook an object name of its own", func() {
	types, errs := eventTypesOf([]openapifile.Webhook{{Name: "a-b"}, {Name: "a_b"}, {Name: "Order.Paid!"}, {Name: "注文"}, {Name: "a.*", Line: 7}})
	Expect(errs).To(ConsistOf(MatchError(HavePrefix(`line 7: the webhook "a.*"`))))
	Expect(types).To(HaveExactElements(
		And(HaveField("Name", "a-b"), HaveField("Spec.Field", "")),
		And(HaveField("Name", MatchRegexp(`^a-b-[0-9a-f]{8}$`)), HaveField("Spec.Field", "a_b")),
		And(HaveField("Name", "order.paid"), HaveField("Spec.Field", "Order.Paid!")),
		And(HaveField("Name", MatchRegexp(`^event-[0-9a-f]{8}$`)), HaveField("Spec.Field", "注文"))))
})

var _ = DescribeTable("The period of usage", func(month, since, until, interval, want string) {
	now := time.Date(2026, 7, 31, 22, 30, 0, 0, time.FixedZone("", -3*3600))
	opts := usageOptions{month: word(month), interval: word(interval)}
	for flag, text := range map[*timeFlag]string{&opts.since: since, &opts.until: until} {
		if flag.utc = true; text != "" {
			Expect(flag.Set(text)).To(Succeed())
		}
	}
	p, asked, err := opts.wholePeriod(now)
	Expect(err).NotTo(HaveOccurred())
	Expect(p.since.String() + " " + p.until.String() + " " + asked).To(Equal(want))
},
	Entry("is UTC's month so far", "", "", "", "", "2026-08-01T00:00:00Z  day"),
	Entry("is a whole month", "2026-12", "", "", "", "2026-12-01T00:00:00Z 2027-01-01T00:00:00Z day"),
)
