package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (a *account) secretEntries(name string) map[string]string {
	GinkgoHelper()
	var secret corev1.Secret
	Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, &secret)).To(Succeed())
	entries := map[string]string{}
	for key, value := range secret.Data {
		entries[key] = string(value)
	}
	return entries
}

var _ = Describe("A patch that keeps stored values", Label("endpoints"), onHarness, func() {
	It("changes one header, and a patch without keep still replaces them all", func() {
		crm := newReceiver(200)
		e := shop.add(withURL(crm.URL, `"headers":{"X-One":"1","X-Two":"2","X-Three":"3"}`))
		Expect(shop.amend(e, `{"headers":{"X-One":"new"},"keep":["headers.x-two"]}`).HeaderNames).To(Equal([]string{"X-One", "X-Two"}))
		shop.deliver("e", "1")
		Expect(crm.last()).To(And(haveHeader("X-One", "new"), haveHeader("X-Two", "2")))
		Expect(shop.amend(e, `{"headers":{},"keep":["headers.X-Two"]}`).HeaderNames).To(Equal([]string{"X-Two"}))
		Expect(shop.amend(e, `{"headers":{"X-One":"1"}}`).HeaderNames).To(Equal([]string{"X-One"}))
	})

	It("changes only the authority, or only the scopes", func() {
		certificate, key, err := cert.GenerateSelfSignedCertKey("alice", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		grant := fmt.Sprintf(`"tokenURL":%q,"clientID":"shop"`, unusedURL)
		e := shop.add(withURL(unusedURL, fmt.Sprintf(`"tls":{"certificate":%q,"key":%q}`, certificate, key), `"oauth2":{`+grant+`,"clientSecret":"s3cret"}`))
		shop.amend(e, fmt.Sprintf(`{"tls":{"ca":%q},"oauth2":{%s,"scopes":["w"]},"keep":["tls.certificate","tls.key","oauth2.clientSecret"]}`, certificate, grant))
		spec := shop.object(e.ObjectName).Spec
		Expect(shop.secretEntries(spec.TLS.SecretName)).To(Equal(map[string]string{"ca.crt": string(certificate), "tls.crt": string(certificate), "tls.key": string(key)}))
		Expect(shop.secretEntries(spec.OAuth2.SecretName)).To(HaveKeyWithValue("clientSecret", "s3cret"))
		Expect(spec.OAuth2.Scopes).To(Equal([]string{"w"}))
	})

	It("changes half of a broker's login, and takes neither half to another broker", func() {
		const broker, keep = "nats://127.0.0.1:1/events", `"keep":["credentials.password"]`
		e := shop.add(withURL(broker, `"credentials":{"username":"alice","password":"s3cret"}`))
		shop.amend(e, `{"credentials":{"username":"bob"},`+keep+`}`)
		Expect(shop.secretEntries(shop.object(e.ObjectName).Spec.CredentialsSecretName)).To(Equal(map[string]string{"username": "bob", "password": "s3cret"}))
		Expect(shop.call("PATCH", e.path(), withURL("nats://127.0.0.1:2/events", `"credentials":{"username":"bob"}`, keep))).
			To(beRefusal(422, "credentials: ", "another origin"))
	})

	It("never takes a value to another origin, or from a Secret of the provider's", func() {
		first, second := newReceiver(200), newReceiver(200)
		grant := func(url string) string { return fmt.Sprintf(`"oauth2":{"tokenURL":%q,"clientID":"shop"`, url) }
		headers, oauth2 := shop.add(withURL(first.URL, `"headers":{"X-Key":"k"}`)), shop.add(withURL(first.URL, grant(first.URL)+`,"clientSecret":"s"}`))
		for body, words := range map[string]string{
			withURL(second.URL, `"headers":{}`, `"keep":["headers.X-Key"]`): "headers: the URL moves to another origin",
			`{"headers":{},"keep":["headers.X-Other"]}`:                     "headers.X-Other: has no stored value",
			`{"headers":{"x-key":"new"},"keep":["headers.X-Key"]}`:          "headers.X-Key: is both given and kept",
			`{"keep":["headers.X-Key"]}`:                                    "keep[0]: needs headers",
			`{"headers":null,"keep":["headers.X-Key"]}`:                     "keep[0]: needs headers",
			`{"tls":{},"keep":["tls.key"]}`:                                 "tls.key: has no stored value",
			`{"keep":["secret"]}`:                                           "keep[0]: must be",
		} {
			Expect(shop.call("PATCH", headers.path(), body)).To(beRefusal(422, words), body)
		}
		const keep = `"keep":["oauth2.clientSecret"]`
		Expect(shop.call("PATCH", oauth2.path(), "{"+grant(second.URL)+"},"+keep+"}")).To(beRefusal(422, "oauth2.clientSecret: ", "another origin"))
		Expect(shop.call("PATCH", oauth2.path(), withURL(second.URL, grant(first.URL)+"}", keep))).To(beRefusal(422, "oauth2: ", "another origin"))

		shop.secret("theirs", "endpoint", map[string]string{"X-Key": "the provider's"})
		shop.patch(headers.ObjectName, "headersSecretName: theirs")
		Expect(shop.call("PATCH", headers.path(), `{"headers":{},"keep":["headers.X-Key"]}`)).To(beRefusal(403, "headers: ", "Kubernetes"))
	})
})
