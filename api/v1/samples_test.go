package v1_test

import (
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = It("applies every sample, and has one for every field", func(ctx SpecContext) {
	namespace, err := plane.NewNamespace(ctx, "samples")
	Expect(err).NotTo(HaveOccurred())
	Expect(plane.Kubectl(ctx, "apply", "-n", namespace, "--validate=strict", "-f", "../../config/samples")).To(ContainSubstring("created"))

	specs, err := plane.Kubectl(ctx, "get", "whe,eventsources", "-n", namespace, "-o", "jsonpath={.items[*].spec}")
	Expect(err).NotTo(HaveOccurred())
	for _, part := range []reflect.Type{
		reflect.TypeFor[entregav1.WebhookEndpointSpec](),
		reflect.TypeFor[entregav1.Retry](),
		reflect.TypeFor[entregav1.AutoDisable](),
		reflect.TypeFor[entregav1.OAuth2](),
		reflect.TypeFor[entregav1.TLS](),
		reflect.TypeFor[entregav1.Signature](),
		reflect.TypeFor[entregav1.Transform](),
		reflect.TypeFor[entregav1.Batch](),
		reflect.TypeFor[entregav1.EventSourceSpec](),
		reflect.TypeFor[entregav1.Mapping](),
	} {
		for field := range part.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			Expect(specs).To(ContainSubstring(`"` + name + `":`))
		}
	}
})
