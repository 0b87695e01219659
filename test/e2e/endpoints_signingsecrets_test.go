package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Signing secrets over REST", Label("endpoints"), onBothDatabases, func() {
	It("signs with a secret that the customer holds, and overlaps a rotation for as long as asked", func() {
		crm := newReceiver(200)
		e := shop.add(withURL(crm.URL, `"secret":"a-secret-from-before"`))
		Expect(e.Secret).To(Equal("a-secret-from-before"))
		signsWith := func(current, previous string) {
			GinkgoHelper()
			eventuallySends(crm).Should(Satisfy(func(a arrival) bool {
				want := ""
				if previous != "" {
					want = a.signature(previous)
				}
				return a.Header.Get("X-Joinotify-Signature-256") == a.signature(current) && a.Header.Get("X-Joinotify-Signature-256-Previous") == want
			}))
		}
		signsWith(e.Secret, "")
		Expect(shop.rotate(e, `{"secret":"the-second-long-secret"}`)).To(Equal("the-second-long-secret"))
		signsWith("the-second-long-secret", e.Secret)
		generated := shop.rotate(e, `{"overlap":"100h"}`)
		signsWith(generated, "the-second-long-secret")
		expiry := shop.kubectl("get", "secret", shop.status(e.ObjectName).SigningSecretName, `-o=jsonpath={.metadata.annotations.entrega\.dev/previous-expires-at}`)
		Expect(time.Parse(time.RFC3339, expiry)).To(BeTemporally("~", time.Now().Add(100*time.Hour), time.Hour))
		signsWith(shop.rotate(e, `{"overlap":"0s"}`), "")

		for body, words := range map[string]string{
			`{"secret":"null"}`: "secret: is a placeholder", `{"secret":""}`: "secret: is empty", `{"secret":"whsec_not base64 at all!"}`: "secret: starts with whsec_",
			`{"overlap":"721h"}`: "overlap: must be from", `{"overlap":24}`: "overlap: must be a duration",
		} {
			Expect(shop.call("POST", e.path()+"/rotate-secret", body)).To(beRefusal(422, words))
		}
	})

	It("shows a secret again only if it was generated for REST or came through it, and audits that", func() {
		e := shop.add(withURL(unusedURL))
		read := shop.call("GET", e.path()+"/secret", "")
		Expect(open[described](read, 200).Data.Secret).To(Equal(e.Secret))
		Expect(read.Header.Get("Cache-Control")).To(Equal("no-store"))
		Expect(shop.actions(e)).To(Equal([]string{"secret.read", "endpoint.created"}))

		shop.kubectl("patch", "secret", shop.status(e.ObjectName).SigningSecretName, "-p", `{"stringData":{"secret":"set-in-kubernetes-by-hand"}}`)
		Expect(shop.call("GET", e.path()+"/secret", "")).To(beRefusal(403, "Kubernetes"))
		manifest := fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":%q,"labels":{"entrega.dev/use":"endpoint"}},"data":{"secret":"%s"}}`,
			shop.status(e.ObjectName).SigningSecretName, base64.StdEncoding.EncodeToString([]byte("applied-with-its-label")))
		must(shop.tryKubectl(manifest, "apply", "--server-side", "--force-conflicts", "-f", "-"))
		Expect(shop.call("GET", e.path()+"/secret", "")).To(beRefusal(403, "Kubernetes"))
		rotated := shop.rotate(e, "")
		Expect(get[described](shop, e.path()+"/secret").Secret).To(Equal(rotated))
		shop.secret("own", "endpoint", map[string]string{"secret": "the-owners-own-secret"})
		shop.patch(e.ObjectName, "signingSecretName: own")
		Expect(shop.call("GET", e.path()+"/secret", "")).To(beRefusal(403, "Kubernetes"))

		theirs := described{ID: shop.endpoint("crm", unusedURL)}
		Expect(shop.call("GET", theirs.path()+"/secret", "")).To(beRefusal(403, "Kubernetes"))
		Expect(shop.call("POST", theirs.path()+"/rotate-secret", `{"secret":"a-secret-from-before"}`)).To(beRefusal(403, "Kubernetes"))
	})

	It("gives only the public half of an Ed25519 key", func() {
		created := shop.call("POST", endpointsPath, withURL(unusedURL, `"signingKeyType":"Ed25519"`))
		e := open[described](created, 201).Data
		Expect(e.PublicKey).To(HavePrefix("whpk_"))
		for _, r := range []reply{created, shop.call("POST", e.path()+"/rotate-secret", ""), shop.call("GET", e.path()+"/secret", "")} {
			Expect(open[map[string]json.RawMessage](r, r.Status).Data).To(HaveKeyWithValue("secret", MatchJSON("null")))
		}
		Expect(get[described](shop, e.path()).PublicKey).To(And(HavePrefix("whpk_"), Not(Equal(e.PublicKey))))
	})
})
