package endpoint_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("signing", func() {
	type spec = entregav1.WebhookEndpointSpec
	const mislabelled = "whsec_not-base64_but-theirs"
	var (
		stripe, svix = []entregav1.Signature{{Preset: "stripe"}}, []entregav1.Signature{{Preset: "svix"}}
		ed25519      = spec{SigningKeyType: entregav1.SigningKeyEd25519}
		none, usual  = endpoint.Defaults{}, endpoint.Defaults{Signatures: stripe}
	)
	holding := func(value string) endpoint.SecretLookup {
		secret := &corev1.Secret{Data: map[string][]byte{"secret": []byte(value), "clientID": {'a'}, "clientSecret": {'b'}}}
		secret.Labels = map[string]string{"entrega.dev/use": "endpoint"}
		return func(string) (*corev1.Secret, bool) { return secret, true }
	}
	resolve := func(d endpoint.Defaults, s spec, secret string) (endpoint.Credentials, *endpoint.Problem) {
		return credentialsOf(d, &entregav1.WebhookEndpoint{Spec: s}, holding(secret))
	}

	DescribeTable("judges a secret alike through REST and in a Secret",
		func(d endpoint.Defaults, s spec, secret string, accepted bool, warning string) {
			_, problem := resolve(d, s, secret)
			if err := d.CheckSecret(&s, secret); accepted {
				Expect(err).NotTo(HaveOccurred())
				Expect(problem).To(BeNil())
			} else {
				Expect(err).To(MatchError(Not(ContainSubstring(secret))))
				Expect(problem).To(And(HaveField("Reason", "InvalidSecret"), HaveField("Message", Not(ContainSubstring(secret)))))
			}
			if warnings := d.SigningWarnings(&entregav1.WebhookEndpoint{Spec: s}, holding(secret)); warning == "" {
				Expect(warnings).To(BeEmpty())
			} else {
				Expect(warnings).To(ConsistOf(And(ContainSubstring(warning), Not(ContainSubstring(secret)))))
			}
		},
		Entry("generated", usual, spec{Signatures: svix}, endpoint.NewSecret(""), true, ""),
		Entry("plain", usual, spec{}, "a plain secret of theirs", true, ""),
		Entry("plain, for svix", none, spec{Signatures: svix}, "a plain secret of theirs", true, "key: base64"),
		Entry("whsec_ without base64", none, spec{}, mislabelled, false, ""),
		Entry("the same with signatures", none, spec{Signatures: stripe}, mislabelled, true, "the whole text"),
		Entry("the same with the installation's", usual, spec{}, mislabelled, true, "the whole text"),
		Entry("the same, declining the installation's", usual, spec{Signatures: []entregav1.Signature{}}, mislabelled, false, ""),
		Entry("a private key", usual, ed25519, endpoint.NewSecret(entregav1.SigningKeyEd25519), true, ""),
		Entry("an HMAC secret for Ed25519", usual, ed25519, endpoint.NewSecret(""), false, ""),
	)

	It("imports a secret of up to 256 characters that a Secret gives back unchanged", func() {
		for secret, accepted := range map[string]bool{
			"": false, "é": true, strings.Repeat("é", 256): true, strings.Repeat("a", 257): false,
			"ends in a line break\n": false, "this ends in a space ": false, "\uFEFFbegins with a mark": false,
		} {
			Expect(none.CheckSecret(&spec{}, secret) == nil).To(Equal(accepted), secret)
		}
	})

	It("shares one parsed layout between endpoints, and gives an Ed25519 endpoint none", func() {
		first, _ := resolve(usual, spec{}, "a secret")
		second, _ := resolve(none, spec{Signatures: []entregav1.Signature{{Preset: "stripe"}}}, "another")
		Expect(first.Signatures).To(And(Not(BeNil()), BeIdenticalTo(second.Signatures)))
		private, _ := resolve(usual, ed25519, endpoint.NewSecret(entregav1.SigningKeyEd25519))
		Expect(private).To(And(HaveField("Ed25519", true), HaveField("Signatures", BeNil())))
	})

	It("refuses a header that is set twice", func() {
		_, problem := resolve(none, spec{Signatures: append(stripe, stripe...)}, "a secret")
		Expect(problem).To(And(HaveField("Reason", "InvalidSignatures"), HaveField("Message", ContainSubstring("spec.signatures[1].header"))))
		_, problem = resolve(none, spec{Signatures: []entregav1.Signature{{Header: "authorization"}}, OAuth2: &entregav1.OAuth2{}}, "a secret")
		Expect(problem).To(HaveField("Message", ContainSubstring("Both oauth2 and signatures")))
	})

	It("derives the public key that Svix's documentation gives for its example", func() {
		Expect(endpoint.PublicKey("whsk_6Xb/dCcHpPea21PS1N9VY/NZW723CEc77N4rJCubMbfVKIDij2HKpMKkioLlX0dRqSKJp4AJ6p9lMicMFs6Kvg==")).
			To(Equal("whpk_1SiA4o9hyqTCpIqC5V9HUakiiaeACeqfZTInDBbOir4="))
	})
})
