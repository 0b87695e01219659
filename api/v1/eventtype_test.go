package v1_test

import (
	"context"
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// tryType returns what the API server would store. rest is YAML that goes beside the metadata.
func tryType(ctx context.Context, name, rest string) (*unstructured.Unstructured, error) {
	raw := &unstructured.Unstructured{}
	text, err := yaml.YAMLToJSON([]byte("apiVersion: entrega.dev/v1\nkind: EventType\n" + rest))
	Expect(err).NotTo(HaveOccurred())
	Expect(raw.UnmarshalJSON(text)).To(Succeed())
	raw.SetNamespace("default")
	raw.SetName(name)
	return raw, plane.Client.Create(ctx, raw, client.FieldValidation("Strict"), client.DryRunAll)
}

var _ = Describe("an EventType", func() {
	DescribeTable("is refused",
		func(ctx SpecContext, name, spec, field, message string) {
			_, err := tryType(ctx, name, "spec: "+spec)
			Expect(err).To(MatchError(And(ContainSubstring(field), ContainSubstring(message))))
		},
		EntryDescription("%.20[1]s %.40[2]s"),
		Entry(nil, "a", `{field: ""}`, "spec.field", "leave it out"),
		Entry(nil, "a", `{field: "order.*"}`, "spec.field", "one exact event name"),
		Entry(nil, "a", `{field: "a\nb"}`, "spec.field", "control characters"),
		Entry(nil, "a", `{field: "order.paid "}`, "spec.field", "white space"),
		Entry(nil, "a", `{field: entrega.test}`, "spec.field", "reserved"),
		Entry(nil, "a", `{field: `+strings.Repeat("a", 201)+`}`, "spec.field", "200"),
		Entry(nil, "entrega.test", `{}`, "spec.field", "not begin with 'entrega.'"),
		Entry(nil, strings.Repeat("a", 201), `{}`, "spec.field", "at most 200 characters"),
		Entry(nil, "a", `{validation: enforce}`, "spec.validation", `"Enforce"`),
		Entry(nil, "a", `{schema: '{"type": "object"}'}`, "spec.schema", "object"),
		Entry(nil, "a", `{tags: [a, b, c, d, e, f, g, h, i]}`, "spec.tags", "at most 8"),
		Entry(nil, "a", `{tags: [""]}`, "spec.tags[0]", "at least 1"),
		Entry(nil, "a", `{internal: "yes"}`, "spec.internal", "boolean"),
		Entry(nil, "a", `{examples: []}`, "spec.examples", "unknown field"),
	)

	It("needs nothing but a name", func(ctx SpecContext) {
		Expect(tryType(ctx, "order.paid", "")).To(HaveField("Object", HaveKeyWithValue("spec",
			map[string]any{"validation": "None", "deprecated": false, "internal": false})))
	})

	DescribeTable("keeps any JSON as its example",
		func(ctx SpecContext, example string, want any) {
			Expect(tryType(ctx, "entrega.a", "spec: {field: Order_Paid, example: "+example+"}")).
				To(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("example", want))))
		},
		EntryDescription("%[1]s"),
		Entry(nil, `{id: 9007199254740993, note: null}`, map[string]any{"id": int64(9007199254740993), "note": nil}),
		Entry(nil, `[true]`, []any{true}),
		Entry(nil, `text`, "text"),
	)

	It("has a sample for every field", func(ctx SpecContext) {
		specs, err := plane.Kubectl(ctx, "create", "--dry-run=client", "-f", "../../config/samples/event-type.yaml", "-o", "jsonpath={.spec}")
		Expect(err).NotTo(HaveOccurred())
		for field := range reflect.TypeFor[entregav1.EventTypeSpec]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			Expect(specs).To(ContainSubstring(`"` + name + `":`))
		}
	})
})
