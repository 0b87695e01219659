package eventtypes

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/openapifile"
)

func TestEventTypes(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "EventTypes")
}

var _ = It("gives each webhook an object name of its own", func() {
	types, errs := eventTypesOf([]openapifile.Webhook{{Name: "a-b"}, {Name: "a_b"}, {Name: "Order.Paid!"}, {Name: "注文"}, {Name: "a.*", Line: 7}})
	Expect(errs).To(ConsistOf(MatchError(HavePrefix(`line 7: the webhook "a.*"`))))
	Expect(types).To(HaveExactElements(
		And(HaveField("Name", "a-b"), HaveField("Spec.Field", "")),
		And(HaveField("Name", MatchRegexp(`^a-b-[0-9a-f]{8}$`)), HaveField("Spec.Field", "a_b")),
		And(HaveField("Name", "order.paid"), HaveField("Spec.Field", "Order.Paid!")),
		And(HaveField("Name", MatchRegexp(`^event-[0-9a-f]{8}$`)), HaveField("Spec.Field", "注文"))))
})
