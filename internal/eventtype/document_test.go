package eventtype

import (
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = ginkgo.DescribeTable("The nulls of the last applied example", func(stored, applied, want string) {
	obj := &entregav1.EventType{Spec: entregav1.EventTypeSpec{Example: &apiextensionsv1.JSON{Raw: []byte(stored)}}}
	obj.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{"example":` + applied + `}}`}
	restoreAppliedNulls(obj)
	Expect(New(obj, nil).Example()).To(BeEquivalentTo(want))
},
	ginkgo.Entry("come back", `{"a":[{}],"n":9007199254740993}`, `{"a":[{"b":null}],"c":null,"n":9007199254740993}`, `{"a":[{"b":null}],"c":null,"n":9007199254740993}`),
	ginkgo.Entry("do not undo a changed value", `{"a":2}`, `{"a":1,"c":null}`, `{"a":2}`),
	ginkgo.Entry("do not undo an added key", `{"a":1,"b":2}`, `{"a":1,"c":null}`, `{"a":1,"b":2}`),
	ginkgo.Entry("do not undo a removed key", `{}`, `{"a":1,"c":null}`, `{}`),
	ginkgo.Entry("are ignored in a damaged annotation", `{}`, `{"c":null`, `{}`),
)

var _ = ginkgo.Describe("JSON text in a spec", func() {
	typeOf := func(spec entregav1.EventTypeSpec) *Type { return New(&entregav1.EventType{Spec: spec}, nil) }

	ginkgo.It("keeps its nulls, digits and order, and overrides the value with a warning", func() {
		t := typeOf(entregav1.EventTypeSpec{ExampleJSON: "\uFEFF{\r\n \"b\": 10.50,\r\n \"a\": null\r\n}\r\n", Example: &apiextensionsv1.JSON{Raw: []byte("1")}})
		Expect(t.Example()).To(BeEquivalentTo(`{"b":10.50,"a":null}`))
		Expect(t.Report().Warnings).To(ConsistOf("spec.example is ignored, because spec.exampleJSON is set."))
	})

	ginkgo.It("keeps its escapes, while a value loses those that the API server has added", func() {
		const text = `{"z":"a\u0026b\u003c\n\\u0026","n":12345678901234567890123,"m":10.50}`
		Expect(typeOf(entregav1.EventTypeSpec{ExampleJSON: text}).Example()).To(BeEquivalentTo(text))
		Expect(typeOf(entregav1.EventTypeSpec{Example: &apiextensionsv1.JSON{Raw: []byte(text)}}).Example()).
			To(BeEquivalentTo(`{"z":"a&b<\n\\u0026","n":12345678901234567890123,"m":10.50}`))
	})

	ginkgo.It("is never shown if it is not JSON, and the fault names its line", func() {
		t := typeOf(entregav1.EventTypeSpec{SchemaJSON: "{\n\"a\": 1,\n}", ExampleJSON: " "})
		Expect(t.Schema()).To(BeNil())
		Expect(t.Example()).To(BeNil())
		Expect(t.Report().Problem).To(And(HaveField("Reason", "InvalidSchema"), HaveField("Message", HavePrefix("Correct spec.schemaJSON: line 3 is not valid JSON"))))
	})
})
