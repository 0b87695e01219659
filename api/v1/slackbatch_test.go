package v1_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = It("refuses Slack with batches, and lets an endpoint that was stored with both be changed", func(ctx SpecContext) {
	const both, refusal = "{batch: {}, transform: {preset: slack}}", "cannot be set together with the preset slack"
	Expect(plane.Client.Patch(ctx, mustCreate(ctx, "batch: {}"), merge(`{"spec":{"transform":{"preset":"slack"}}}`))).To(MatchError(ContainSubstring(refusal)))

	// Without its rule, the definition is that of an earlier release.
	crd := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Name: "webhookendpoints.entrega.dev"}, crd)).To(Succeed())
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	rules, _, _ := unstructured.NestedSlice(versions[0].(map[string]any), "schema", "openAPIV3Schema", "properties", "spec", "x-kubernetes-validations")
	i := slices.IndexFunc(rules, func(rule any) bool { return strings.Contains(fmt.Sprint(rule), refusal) })
	setRule := func(rule any) {
		const patch = `[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations/%d/rule","value":%q}]`
		Expect(plane.Client.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, patch, i, rule)))).To(Succeed())
	}
	var stored *entregav1.WebhookEndpoint
	setRule("oldSelf.hasValue() || true")
	Eventually(func() (err error) { stored, err = create(ctx, both); return err }, "1m").Should(Succeed())
	setRule(rules[i].(map[string]any)["rule"])
	Eventually(func() error { _, err := create(ctx, both); return err }, "1m").Should(MatchError(ContainSubstring(refusal)))

	Expect(plane.Client.Patch(ctx, stored, merge(`{"spec":{"active":false}}`))).To(Succeed())
	noSecret := func(string) (*corev1.Secret, bool) { return nil, false }
	Expect(endpoint.Warnings(stored, noSecret)).To(ConsistOf(ContainSubstring("which Slack refuses")))
	Expect(plane.Client.Patch(ctx, stored, merge(`{"spec":{"batch":null}}`))).To(Succeed())
	Expect(endpoint.Warnings(stored, noSecret)).To(BeEmpty())
})
