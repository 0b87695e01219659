package eventtype_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

func TestEventType(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Event types")
}

func object(name, spec string) *entregav1.EventType {
	obj := &entregav1.EventType{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	if err := yaml.UnmarshalStrict([]byte(spec), &obj.Spec); err != nil {
		panic(err)
	}
	return obj
}

var _ = Describe("A type", func() {
	DescribeTable("whose schema is broken validates nothing, and keeps the tags that compile",
		func(spec, reason string) {
			t := eventtype.New(object("a", "validation: Enforce\n"+spec), nil)
			Expect(t.Report().Problem.Reason).To(Equal(reason))
			Expect(t.Rules()).To(And(HaveField("Schema", BeNil()), HaveField("Tags", HaveLen(1))))
		},
		Entry(nil, "schema: {type: int}\ntags: [field]", "InvalidSchema"),
		Entry(nil, "schema: {$ref: other.json}\ntags: [field]", "RemoteRef"),
	)

	DescribeTable("enforces its schema despite a fault elsewhere",
		func(spec string, report types.GomegaMatcher) {
			t := eventtype.New(object("a", "validation: Enforce\ntags: [field]\nschema: {required: [id]}\n"+spec), nil)
			Expect(t.Report()).To(report)
			Expect(t.Rules()).To(And(HaveField("Schema", Not(BeNil())), HaveField("Tags", HaveLen(1))))
		},
		Entry("an example that does not fit", "example: {}",
			And(HaveField("Problem", BeNil()), HaveField("Warnings", ConsistOf(ContainSubstring("example.id: is required"))))),
		Entry("an example that is too large", "example: "+strings.Repeat("a", 256<<10), HaveField("Problem.Reason", "InvalidExample")),
	)

	It("enforces its schema despite a tag that does not compile", func() {
		t := eventtype.New(object("a", "{validation: Enforce, schema: {required: [id]}, tags: [feld, field]}"), nil)
		Expect(t.Report().Problem.Reason).To(Equal("InvalidTag"))
		Expect(t.Rules()).To(And(HaveField("Schema", Not(BeNil())), HaveField("Tags", HaveLen(1))))
	})

	DescribeTable("warns",
		func(spec, words string) {
			Expect(eventtype.New(object("a", spec), nil).Report()).
				To(And(HaveField("Problem", BeNil()), HaveField("Warnings", ConsistOf(ContainSubstring(words)))))
		},
		Entry(nil, `{validation: Warn}`, "no spec.schema"),
		Entry(nil, `{field: "order\u200b.paid"}`, "U+200B"),
		Entry(nil, `{example: {id: 1}, tags: [payload.ID]}`, "spec.tags[0] fails on the example: no such key: ID"),
	)

	It("is compiled again only when its spec changes", func() {
		first := eventtype.New(object("a", `{tags: [field]}`), nil)
		Expect(eventtype.New(object("a", `{tags: [field]}`), first).Rules()).To(BeIdenticalTo(first.Rules()))
		Expect(eventtype.New(object("a", `{tags: [field, tenant]}`), first).Rules().Tags).To(HaveLen(2))
	})
})

var _ = It("gives a field its oldest type, internal if any is, whatever changed in whatever order", func() {
	random, catalogue := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)), &eventtype.Catalogue{}
	const names = 5
	var live [names]*entregav1.EventType
	for range 1000 {
		i := random.IntN(names)
		// The later the name, the older the object.
		obj := object(fmt.Sprint("t", i), fmt.Sprintf("{field: f%d, internal: %t}", random.IntN(3), random.IntN(4) == 0))
		obj.CreationTimestamp = metav1.NewTime(time.Unix(int64(names-i), 0))
		if live[i] = obj; random.IntN(3) == 0 {
			live[i] = nil
			catalogue.Remove("shop", obj.Name)
		} else {
			catalogue.Put(obj)
		}
		var all, public []eventtype.Entry
		for _, field := range []string{"f0", "f1", "f2"} {
			var want eventtype.Entry
			for _, obj := range live {
				if obj != nil && obj.Spec.Field == field {
					want = eventtype.Entry{Type: catalogue.ByName("shop", obj.Name), Internal: want.Internal || obj.Spec.Internal}
				}
			}
			got, _ := catalogue.Lookup("shop", field)
			Expect(got).To(BeIdenticalTo(want))
			if want.Type != nil {
				if all = append(all, want); !want.Internal {
					public = append(public, want)
				}
			}
		}
		Expect(catalogue.List("shop").Visible(false)).To(HaveExactElements(all))
		Expect(catalogue.List("shop").Visible(true)).To(HaveExactElements(public))
		Expect(catalogue.List("other").Visible(false)).To(BeEmpty())
	}
})

var _ = DescribeTable("A subscription's warnings", func(forTenant bool, patterns []string, want ...string) {
	catalogue := &eventtype.Catalogue{}
	for _, name := range []string{"invoice.sent", "order.paid", "order.refunded"} {
		catalogue.Put(object(name, `{}`))
	}
	catalogue.Put(object("risk.scored", `{internal: true}`))
	matchers := []any{}
	for _, words := range want {
		matchers = append(matchers, ContainSubstring(words))
	}
	Expect(eventtype.SubscriptionWarnings(catalogue.List("shop").Visible(forTenant), patterns)).To(HaveExactElements(matchers...))
	Expect(eventtype.SubscriptionWarnings(catalogue.List("other").Visible(forTenant), patterns)).To(BeEmpty())
},
	Entry("are none for what matches", false, []string{"*", "order.*", "order.paid", "risk.scored", "entrega.endpoint.disabled", "entrega.*"}),
	Entry("give the nearest name once", false, []string{"order.payed", "order.payed"}, `"order.payed" matches no event type. The nearest is "order.paid".`),
	Entry("see through case", false, []string{"ORDER_REFUNDED"}, `nearest is "order.refunded"`),
	Entry("give a wildcard for a wildcard", false, []string{"orders.*", "order.paid.*"}, `nearest is "order.*"`, `nearest is "order.paid"`),
	Entry("name an internal type to the namespace", false, []string{"risk.score"}, `nearest is "risk.scored"`),
	Entry("hide it from a tenant", true, []string{"risk.scored", "risk.*"}, `nearest is "order.paid"`, `nearest is "order.*"`),
	Entry("are few", false, []string{"a", "b", "c", "d", "e"}, `"a"`, `"b"`, `"c"`, "no event type: 2."),
)
