package e2e_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
)

// eventuallySends publishes until a request shows that a changed Secret has reached the sender.
func eventuallySends(r *receiver) AsyncAssertion {
	return Eventually(func() arrival {
		if before := len(r.got()); shop.deliver("e", "1").Attempt == 0 || len(r.got()) == before {
			return arrival{}
		}
		return r.last()
	})
}

func haveHeader(name, value string) OmegaMatcher {
	return HaveField("Header", HaveKeyWithValue(name, []string{value}))
}

var _ = Describe("Credentials", Label("delivery"), onBothDatabases, func() {
	It("hides a credential that the receiver echoes, also in a response that was stored with it", func() {
		const key, token = "key_9f8e7d6c5b4a", "eyJhbGciOi.eyJzdWIi.c2ln"
		crm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"x-api-key":%q,"authorization":"Bearer %s"}`, key, token)
		}))
		DeferCleanup(crm.Close)
		id := shop.endpoint("crm", crm.URL, noRetries)
		// The endpoint has no credential yet, so this response is stored whole.
		stored := shop.deliver("e", "1")
		shop.patch("crm", "headers: {X-Api-Key: "+key+"}")

		Expect(shop.call("POST", "/webhook-endpoints/"+id+"/test", "").Body).To(And(ContainSubstring("[hidden]"), Not(ContainSubstring(key))))
		Expect([]string{
			shop.call("GET", deliveriesPath, "").Body, shop.call("GET", deliveriesPath+"/"+stored.ID, "").Body,
			shop.kubectl("get", "delivery", stored.ID, "-o", "json"),
			must(shop.tryKubectl(`{"apiVersion":"history.entrega.dev/v1","kind":"EndpointReport","spec":{"endpoint":"crm"}}`, "create", "-f", "-", "-o", "json")),
		}).To(HaveEach(And(ContainSubstring("[hidden]"), Not(ContainSubstring(key)), Not(ContainSubstring(token)))))
	})

	It("signs with both secrets after a rotation, also between two attempts of one delivery", func() {
		crm := newReceiver(0)
		id := shop.endpoint("crm", crm.URL, "retry: {intervals: [10ms]}")
		old, release := shop.signingSecret("crm"), crm.hold(500)
		delivery := shop.publish("e", "1").DeliveryIDs[0]
		Eventually(crm.got).Should(HaveLen(1))
		shop.patch("crm", "paused: true")
		release()
		rotated := open[endpoint](shop.call("POST", "/webhook-endpoints/"+id+"/rotate-secret", ""), 200).Data.Secret
		Expect(rotated).To(And(Equal(shop.signingSecret("crm")), Not(Equal(old))))
		shop.patch("crm", "paused: false")
		shop.finished(delivery)

		first, second := crm.got()[0], crm.got()[1]
		Expect(first.verify(rotated)).NotTo(Succeed())
		Expect(second.verify(old)).To(Succeed())
		Expect(second.verify(rotated)).To(Succeed())
		Expect(second).To(And(
			haveHeader("X-Joinotify-Signature-256", second.signature(rotated)), haveHeader("X-Joinotify-Signature-256-Previous", second.signature(old))))

		crm.answer(200)
		shop.kubectl("annotate", "--overwrite", "whe/crm", "entrega.dev/rotate-secret=again")
		eventuallySends(crm).Should(Satisfy(func(a arrival) bool { return a.verify(old) != nil }))
		Expect(crm.last().verify(rotated)).To(Succeed())
		Expect(crm.last().verify(shop.signingSecret("crm"))).To(Succeed())
	})

	It("returns a rotated secret also while another Secret is missing", func() {
		id := shop.endpoint("crm", unusedURL, "headersSecretName: absent")
		old := shop.signingSecret("crm")
		rotated := open[endpoint](shop.call("POST", "/webhook-endpoints/"+id+"/rotate-secret", ""), 200).Data.Secret
		Expect(rotated).To(And(Equal(shop.signingSecret("crm")), Not(Equal(old))))
	})

	It("overlaps a user's own secrets by the entry previous", func() {
		crm := newReceiver(200)
		whsec := func(text string) string { return "whsec_" + base64.StdEncoding.EncodeToString([]byte(text)) }
		shop.secret("own", "endpoint", map[string]string{"secret": whsec("the new key"), "previous": whsec("the old key")})
		id := shop.endpoint("crm", crm.URL, "signingSecretName: own")
		shop.deliver("e", "1")
		Expect(crm.last().verify(whsec("the new key"))).To(Succeed())
		Expect(crm.last().verify(whsec("the old key"))).To(Succeed())
		Expect(shop.call("POST", "/webhook-endpoints/"+id+"/rotate-secret", "")).To(beRefusal(409, "previous"))
	})

	It("adds headers from the spec and from a Secret, and follows the Secret", func() {
		crm := newReceiver(200)
		shop.secret("token", "endpoint", map[string]string{"Authorization": "Bearer one\n"})
		shop.endpoint("crm", crm.URL, "headers: {X-Team: sales}", "headersSecretName: token")
		shop.deliver("e", "1")
		Expect(crm.last()).To(And(haveHeader("X-Team", "sales"), haveHeader("Authorization", "Bearer one")))
		shop.secret("token", "endpoint", map[string]string{"Authorization": "Bearer two"})
		eventuallySends(crm).Should(haveHeader("Authorization", "Bearer two"))
	})

	It("trusts a private CA, and shows each endpoint's own client certificate", func() {
		crm := newUnstartedReceiver(200)
		crm.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		crm.EnableHTTP2 = true
		crm.StartTLS()
		ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: crm.Certificate().Raw}))
		identity := func(name string) map[string]string {
			certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
			Expect(err).NotTo(HaveOccurred())
			return map[string]string{"ca.crt": ca, "tls.crt": string(certificate), "tls.key": string(key)}
		}
		shop.endpoint("plain", crm.URL, "events: [plain]", noRetries)
		Expect(shop.deliver("plain", "1").Error).To(HavePrefix("TLS"))

		shop.secret("alice", "endpoint", identity("alice"))
		shop.secret("bob", "endpoint", map[string]string{"ca.crt": "not a certificate"})
		for _, name := range []string{"alice", "bob"} {
			shop.endpoint(name, crm.URL, "events: ["+name+"]", "tls: {secretName: "+name+"}")
		}
		Eventually(shop.status).WithArguments("bob").Should(haveCondition("Ready", "False", "ca.crt"))
		waiting := shop.publish("bob", "1").DeliveryIDs[0]
		shop.secret("bob", "endpoint", identity("bob"))
		Expect(shop.finished(waiting).Attempt).To(Equal(1))
		for _, name := range []string{"alice", "bob", "alice"} {
			Expect(shop.deliver(name, "1").Status).To(Equal("succeeded"))
			Expect(crm.last().Client).To(HavePrefix(name))
		}
	})

	It("fetches one OAuth2 token for each client, and a new one when the Secret changes", func() {
		crm, issuer := newReceiver(200), newReceiver(0)
		issuer.handle(func(w http.ResponseWriter, a arrival) {
			id, secret, _ := (&http.Request{Header: a.Header}).BasicAuth()
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"%s.%s","token_type":"Bearer","expires_in":3600}`, id, secret)
		})
		for _, name := range []string{"e", "other"} {
			shop.secret(name, "endpoint", map[string]string{"clientID": name, "clientSecret": "one"})
			shop.endpoint(name, crm.URL, "events: ["+name+"]", fmt.Sprintf("oauth2: {tokenURL: %q, secretName: %s, scopes: [hooks]}", issuer.URL, name))
		}
		for _, name := range []string{"e", "other", "e", "other"} {
			shop.deliver(name, "1")
			Expect(crm.last()).To(haveHeader("Authorization", "Bearer "+name+".one"))
		}
		// An endpoint may move to another replica, which fetches its own.
		Expect(len(issuer.got())).To(BeNumerically("<=", 2*len(urls)))
		Expect(issuer.last().Body).To(Equal("grant_type=client_credentials&scope=hooks"))
		shop.secret("e", "endpoint", map[string]string{"clientID": "e", "clientSecret": "two"})
		eventuallySends(crm).Should(haveHeader("Authorization", "Bearer e.two"))
	})
})
