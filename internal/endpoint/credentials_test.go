package endpoint_test

import (
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var keyPair = sync.OnceValues(func() (string, string) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	return string(certPEM), string(keyPEM)
})

var _ = Describe("credentials", func() {
	var (
		obj     *entregav1.WebhookEndpoint
		secrets map[string]*corev1.Secret
	)
	set := func(name, key, value string) {
		if secrets[name] == nil {
			secrets[name] = &corev1.Secret{Data: map[string][]byte{}}
			secrets[name].Name, secrets[name].Labels = name, map[string]string{"entrega.dev/use": "endpoint"}
		}
		secrets[name].Data[key] = []byte(value)
	}
	resolve := func() (endpoint.Credentials, *endpoint.Problem) {
		return credentialsOf(endpoint.Defaults{}, obj, func(name string) (*corev1.Secret, bool) {
			Expect(endpoint.SecretNames(obj)).To(ContainElement(name))
			secret, ok := secrets[name]
			return secret, ok
		})
	}

	BeforeEach(func() {
		obj = &entregav1.WebhookEndpoint{Spec: entregav1.WebhookEndpointSpec{
			SigningSecretName: "signing",
			Headers:           map[string]entregav1.HeaderValue{"x-team": "billing", "X-Key": "plain"},
			HeadersSecretName: "headers",
			TLS:               &entregav1.TLS{SecretName: "tls"},
			OAuth2:            &entregav1.OAuth2{TokenURL: "https://example.com/token", SecretName: "client", Scopes: []string{"write"}},
		}}
		secrets = map[string]*corev1.Secret{}
		certPEM, keyPEM := keyPair()
		set("signing", "secret", "whsec_aGlkZGVu\n")
		set("signing", "previous", "\uFEFFhidden-old\r\n")
		set("headers", "x-key", "hidden-key\n")
		set("tls", "ca.crt", "\uFEFF"+strings.ReplaceAll(certPEM, "\n", "\r\n"))
		set("tls", "tls.crt", certPEM)
		set("tls", "tls.key", keyPEM)
		set("client", "clientID", "shop\n")
		set("client", "clientSecret", "hidden-client\n")
	})

	It("are read from Secrets as people save them", func() {
		c, problem := resolve()
		Expect(problem).To(BeNil())
		Expect(c.Secret).To(Equal("whsec_aGlkZGVu"))
		Expect(c.Previous).To(Equal("hidden-old"))
		Expect(c.PreviousUntil).To(BeZero())
		Expect(c.Headers).To(Equal(http.Header{"X-Team": {"billing"}, "X-Key": {"hidden-key"}}))
		Expect(c.TLS.CA).To(HavePrefix("-----BEGIN"))
		Expect(c.OAuth2).To(Equal(&endpoint.OAuth2{
			TokenURL: "https://example.com/token", ClientID: "shop", ClientSecret: "hidden-client", Scopes: []string{"write"},
		}))
	})

	It("carry a rotation's expiry", func() {
		secrets["signing"].Annotations = map[string]string{endpoint.PreviousExpiresAnnotation: "2026-07-02T09:00:00Z"}
		c, _ := resolve()
		Expect(c.PreviousUntil).To(BeTemporally("==", time.Date(2026, 7, 2, 9, 0, 0, 0, time.UTC)))
	})

	DescribeTable("never come from an API key",
		func(name string) {
			secrets[name].Labels["entrega.dev/use"] = "api-key"
			c, unlabelled := resolve()
			Expect(c).To(BeZero())
			Expect(unlabelled).To(HaveField("Reason", "SecretNotFound"))
			delete(secrets, name)
			_, missing := resolve()
			Expect(unlabelled).To(Equal(missing))
		},
		Entry(nil, "signing"), Entry(nil, "headers"), Entry(nil, "tls"), Entry(nil, "client"),
	)

	DescribeTable("say what to fix, without the value",
		func(name, key, value, reason, message string) {
			set(name, key, value)
			_, problem := resolve()
			Expect(problem).To(HaveField("Reason", reason))
			Expect(problem.Message).To(And(ContainSubstring(message), Not(ContainSubstring("hidden"))))
		},
		Entry(nil, "signing", "secret", "\n", "InvalidSecret", `Entry "secret" of Secret "signing" is missing or empty`),
		Entry(nil, "signing", "previous", "whsec_hidden!", "InvalidSecret", `Entry "previous" of Secret "signing" starts with whsec_`),
		Entry(nil, "headers", "Webhook-Signature", "hidden", "InvalidHeaders", "is reserved"),
		Entry(nil, "headers", "x-joinotify-signature-256", "hidden", "InvalidHeaders", "is reserved"),
		Entry(nil, "headers", "X-Note", "hidden\r\nHost: b", "InvalidHeaders", "line break"),
		Entry(nil, "headers", "X-KEY", "hidden", "InvalidHeaders", "twice"),
		Entry(nil, "headers", "authorization", "hidden", "InvalidHeaders", "Both oauth2 and an extra header"),
		Entry(nil, "tls", "ca.crt", "hidden", "InvalidSecret", "holds no certificate"),
		Entry(nil, "tls", "tls.key", "hidden", "InvalidSecret", "its own unencrypted PEM key"),
		Entry(nil, "tls", "tls.key", "", "InvalidSecret", `Entry "tls.key"`),
		Entry(nil, "tls", "tls.crt", "", "InvalidSecret", `Entry "tls.crt"`),
		Entry(nil, "client", "clientID", "", "InvalidSecret", `Entry "clientID"`),
		Entry(nil, "client", "clientSecret", "", "InvalidSecret", `Entry "clientSecret"`),
	)
})

func credentialsOf(defaults endpoint.Defaults, obj *entregav1.WebhookEndpoint, lookup endpoint.SecretLookup) (endpoint.Credentials, *endpoint.Problem) {
	resolved, problem := endpoint.Resolve(obj, lookup, defaults)
	return resolved.Credentials, problem
}
