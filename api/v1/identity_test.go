package v1_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func manyPairs(n int) string {
	var text strings.Builder
	text.WriteString("metadata:\n")
	for i := range n {
		fmt.Fprintf(&text, "  k%d: v\n", i)
	}
	return text.String()
}

var _ = Describe("externalId and metadata", func() {
	DescribeTable("are rejected",
		func(ctx SpecContext, spec, field, message string) {
			_, err := create(ctx, spec)
			Expect(err).To(MatchError(And(ContainSubstring("spec."+field), ContainSubstring(message))))
		},
		EntryDescription("%.60[1]q"),
		Entry(nil, `externalId: ""`, "externalId", "must not be empty"),
		Entry(nil, `externalId: "a\nb"`, "externalId", "control characters"),
		Entry(nil, `externalId: "42 "`, "externalId", "white space"),
		Entry(nil, `externalId: 42`, "externalId", "must be of type string"),
		Entry(nil, `externalId: `+strings.Repeat("é", 201), "externalId", "Too long"),
		Entry(nil, manyPairs(21), "metadata", "at most 20"),
		Entry(nil, `metadata: {"": a}`, "metadata", "a key must be 1 to 64"),
		Entry(nil, `metadata: {`+strings.Repeat("é", 65)+`: a}`, "metadata", "a key must be 1 to 64"),
		Entry(nil, `metadata: {a: `+strings.Repeat("é", 501)+`}`, "metadata", "at most 500"),
		Entry(nil, `metadata: {a: 1}`, "metadata.a", "must be of type string"),
	)

	It("are accepted at their limits", func(ctx SpecContext) {
		key, value := strings.Repeat("é", 64), strings.Repeat("é", 500)
		obj := mustCreate(ctx, "externalId: "+strings.Repeat("é", 200)+"\n"+manyPairs(19)+"  "+key+": "+value)
		Expect(obj.Spec.Metadata).To(And(HaveLen(20), HaveKeyWithValue(key, value)))
	})

	It("select endpoints in kubectl, as the tenant does", func(ctx SpecContext) {
		wanted := mustCreate(ctx, `{tenant: selected, externalId: cus_1, displayName: Billing}`)
		other := mustCreate(ctx, `{tenant: passed-over, externalId: cus_2}`)
		for _, selector := range []string{"spec.tenant=selected", "spec.externalId=cus_1"} {
			Expect(plane.Kubectl(ctx, "get", "whe", "-n", "default", "--field-selector", selector)).
				To(And(MatchRegexp(wanted.Name+` .* selected +Billing`), Not(ContainSubstring(other.Name))))
		}
	})
})
