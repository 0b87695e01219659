package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
)

func warnings() []string { return crm().Status.Warnings }

var _ = Describe("warnings", func() {
	BeforeEach(func() { startOperator(controllers.Options{}) })

	DescribeTable("name what YAML made of a manifest, with one Event each, until it is corrected",
		func(flag string) {
			apply := func(spec string) {
				kubectl("apply", flag, "-n", namespace, "-f", tempFile("apiVersion: entrega.dev/v1\nkind: WebhookEndpoint\nmetadata: {name: crm}\nspec:\n"+spec))
			}
			apply("  url: \"https://example.com/SECRET\\u200b\"\n  filter: !has(payload.test)\n  events:\n    - a, b\n")
			settle()
			Expect(crm()).To(beReady())
			Expect(warnings()).To(ConsistOf(ContainSubstring("U+200B"), ContainSubstring("spec.filter is empty"), ContainSubstring(`"a, b"`)))
			Expect(events()).To(ConsistOf("ProbableMistake", "ProbableMistake", "ProbableMistake"))

			apply("  url: https://example.com/SECRET\n  events: [a, b]\n")
			Eventually(warnings).Should(BeEmpty())
		},
		Entry(nil, "--server-side=false"),
		Entry(nil, "--server-side=true"),
	)

	It("say what looks wrong with a pasted secret, and follow the Secret", func() {
		own := newSecret("own", " whsec_c2VjcmV0", true)
		create(own)
		create(newEndpoint(entregav1.WebhookEndpointSpec{SigningSecretName: "own"}))
		Eventually(warnings).Should(ConsistOf(ContainSubstring("begins with white space")))
		for _, step := range []struct{ value, warning string }{{`"whsec_c2VjcmV0"`, "quotes"}, {"SECRET\u200b", "U+200B"}} {
			own.StringData = map[string]string{"secret": step.value}
			Expect(plane.Client.Update(ctx, own)).To(Succeed())
			Eventually(warnings).Should(ConsistOf(ContainSubstring(step.warning)))
		}
		own.StringData = map[string]string{"secret": "whsec_YSBsb25nZXIgc2VjcmV0\n"}
		Expect(plane.Client.Update(ctx, own)).To(Succeed())
		Eventually(warnings).Should(BeEmpty())
		Expect(events()).To(HaveLen(3))
	})
})
