package endpoint_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("A signing secret", func() {
	var (
		defaults   endpoint.Defaults
		hmac       = &entregav1.WebhookEndpoint{}
		ed25519    = &entregav1.WebhookEndpoint{Spec: entregav1.WebhookEndpointSpec{SigningKeyType: entregav1.SigningKeyEd25519}}
		generated  = endpoint.NewSecret(entregav1.SigningKeyHMAC)
		privateKey = endpoint.NewSecret(entregav1.SigningKeyEd25519)
		publicKey  = endpoint.PublicKey(privateKey)
	)
	holding := func(current, previous string) endpoint.SecretLookup {
		secret := &corev1.Secret{Data: map[string][]byte{"secret": []byte(current), "previous": []byte(previous)}}
		secret.Labels = map[string]string{"entrega.dev/use": "endpoint"}
		return func(string) (*corev1.Secret, bool) { return secret, true }
	}
	wrapped := func(secret, lineEnd string) string { return secret[:30] + lineEnd + secret[30:] + lineEnd }

	It("cannot be a public key, through REST or in a Secret", func() {
		Expect(defaults.CheckSecret(&hmac.Spec, publicKey)).To(MatchError(ContainSubstring("public key")))
		_, problem := credentialsOf(defaults, hmac, holding(publicKey, ""))
		Expect(problem).To(And(HaveField("Reason", "InvalidSecret"), HaveField("Message", ContainSubstring("public key"))))
	})

	It("can be rotated away from a public key", func() {
		_, problem := credentialsOf(defaults, hmac, holding(generated, publicKey))
		Expect(problem).To(BeNil())
	})

	DescribeTable("is refused through REST", func(secret, cause string) {
		Expect(defaults.CheckSecret(&hmac.Spec, secret)).To(MatchError(ContainSubstring(cause)))
	},
		Entry("as a private key that was cut short", privateKey[:40], "private key"),
		Entry(nil, "********************", "placeholder"),
		Entry(nil, "[REDACTED]", "placeholder"),
		Entry(nil, "undefined", "placeholder"),
		Entry(nil, "None", "placeholder"),
	)

	DescribeTable("signs, with a warning", func(secret, warning string) {
		_, problem := credentialsOf(defaults, hmac, holding(secret, ""))
		Expect(problem).To(BeNil())
		Expect(endpoint.Warnings(hmac, holding(secret, ""))).To(ConsistOf(And(ContainSubstring(warning), Not(ContainSubstring(secret[:10])))))
	},
		Entry("wrapped by base64", wrapped(generated, "\n"), "holds a line break"),
		Entry("wrapped on Windows", wrapped(strings.Repeat("k", 40), "\r\n"), "holds a line break"),
		Entry("with a tab", wrapped(strings.Repeat("k", 40), "\t"), "U+0009"),
		Entry("of 10 characters", "0123456789", "fewer than 16 characters"),
		Entry("as an Ed25519 key on an HMAC endpoint", privateKey, "signingKeyType"),
	)

	It("may be short through REST", func() {
		Expect(defaults.CheckSecret(&hmac.Spec, "0123456789")).To(Succeed())
	})

	It("gets no warning if it is sound, or is a private key whose line breaks change nothing", func() {
		Expect(endpoint.Warnings(hmac, holding(generated+"\n", ""))).To(BeEmpty())
		Expect(endpoint.Warnings(ed25519, holding(wrapped(privateKey, "\n"), ""))).To(BeEmpty())
	})
})
