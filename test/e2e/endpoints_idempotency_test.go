package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const keyHeader = "Idempotency-Key"

func (a *account) rotate(e described, body string, headers ...string) string {
	GinkgoHelper()
	return open[described](a.call("POST", e.path()+"/rotate-secret", body, headers...), 200).Data.Secret
}

// actions returns what the audit trail has for an endpoint, newest first.
func (a *account) actions(e described) []string {
	GinkgoHelper()
	type line struct{ Action string }
	return ids(get[[]line](a, "/audit?endpointId="+e.ID), func(l line) string { return l.Action })
}

func repeatSpecs() {
	It("makes one endpoint for a key, whichever replicas are asked at once", func() {
		for i, secret := range []string{`"secret":null`, `"secret":"a-secret-from-before"`} {
			key, body := fmt.Sprint("key-", i), withURL(unusedURL, secret, `"tenant":"acme"`, `"headers":{"A":"b"}`)
			replies := shop.atOnce(4, "POST", endpointsPath, body, keyHeader, key)
			e := shop.add(body, keyHeader, key)
			Expect(e.Secret).To(Equal(shop.signingSecret(e.ObjectName)))
			Expect(replies).To(ContainElement(HaveField("Status", 201)))
			for _, r := range replies {
				if r.Status != 503 {
					Expect(open[described](r, 201).Data).To(And(HaveField("ID", e.ID), HaveField("Secret", e.Secret), HaveField("Ready", true)))
				}
			}
			Expect(shop.call("POST", endpointsPath, withURL(unusedURL, secret, `"tenant":"acme"`, `"headers":{"A":"c"}`), keyHeader, key)).To(beRefusal(409, keyHeader))
			Expect(shop.actions(e)).To(Equal([]string{"endpoint.created"}))
		}
		Expect(get[[]described](shop, endpointsPath)).To(HaveLen(2))
		Expect(shop.restSecrets()).To(HaveLen(4))

		body := withURL(unusedURL, `"tenant":"globex"`)
		first := shop.add(body, keyHeader, "key-0")
		Expect(shop.call("DELETE", first.path(), "").Status).To(Equal(204))
		Expect(shop.add(body, keyHeader, "key-0").Secret).To(And(HavePrefix("whsec_"), Not(Equal(first.Secret))))
		Expect(shop.call("POST", endpointsPath, body, keyHeader, "")).To(beRefusal(422, keyHeader))
	})

	It("rotates once for a key", func() {
		e := shop.add(withURL(unusedURL))
		first := shop.rotate(e, "", keyHeader, "one")
		Expect(first).NotTo(Equal(e.Secret))
		Expect(shop.rotate(e, "{}", keyHeader, "one")).To(Equal(first))
		Expect(shop.call("POST", e.path()+"/rotate-secret", `{"overlap":"1h"}`, keyHeader, "one")).To(beRefusal(409, "other content"))
		for range 2 {
			Expect(shop.rotate(e, `{"secret":"a-secret-from-before"}`, keyHeader, "two")).To(Equal("a-secret-from-before"))
		}
		Expect(shop.call("POST", e.path()+"/rotate-secret", "", keyHeader, "one")).To(beRefusal(409, "later rotation"))
		Expect(shop.signingSecret(e.ObjectName)).To(Equal("a-secret-from-before"))
		Expect(shop.actions(e)).To(Equal([]string{"secret.rotated", "secret.rotated", "endpoint.created"}))

		shop.rotate(e, "", keyHeader, "three")
		shop.kubectl("patch", "secret", shop.status(e.ObjectName).SigningSecretName, "-p", `{"stringData":{"secret":"set-in-kubernetes-by-hand"}}`)
		Expect(shop.call("POST", e.path()+"/rotate-secret", "", keyHeader, "three")).To(beRefusal(409, "later rotation"))
	})

	// An operator whose cache lags sees the earlier request again, too.
	It("knows the latest rotation after an earlier request is applied again", func() {
		e := shop.add(withURL(unusedURL))
		lastRotation := func() string { return shop.status(e.ObjectName).LastRotation }
		shop.rotate(e, "", keyHeader, "one")
		Eventually(lastRotation).ShouldNot(BeEmpty())
		earlier := lastRotation()
		latest := shop.rotate(e, "", keyHeader, "two")
		Eventually(lastRotation).ShouldNot(Equal(earlier))

		shop.kubectl("annotate", "--overwrite", "webhookendpoint", e.ObjectName, "entrega.dev/rotate-secret="+earlier)
		Eventually(lastRotation).Should(Equal(earlier))
		Expect(shop.call("POST", e.path()+"/rotate-secret", "", keyHeader, "one")).To(beRefusal(409, "later rotation"))
		Expect(shop.rotate(e, "", keyHeader, "two")).To(Equal(latest))
	})

	It("redelivers once for a key, even after the endpoint is disabled", func() {
		crm := newReceiver(200)
		id := shop.endpoint("crm", crm.URL)
		first, second := shop.deliver("e", "1"), shop.deliver("e", "2")
		path := deliveriesPath + "/" + first.ID + "/redeliver"
		copies := ids(shop.atOnce(8, "POST", path, "", keyHeader, "k"), func(r reply) string { return open[delivery](r, 201).Data.ID })
		Expect(copies).To(HaveEach(copies[0]))
		Expect(shop.call("POST", deliveriesPath+"/"+second.ID+"/redeliver", "", keyHeader, "k")).To(beRefusal(409, keyHeader))
		shop.drain()
		shop.amend(described{ID: id}, `{"active":false}`)
		Expect(open[delivery](shop.call("POST", path, "", keyHeader, "k"), 201).Data).To(And(HaveField("ID", copies[0]), HaveField("Status", "succeeded")))
		Expect(crm.bodies()).To(Equal([]string{"1", "2", "1"}))
		Expect(shop.post(`{"field":"e","payload":3}`, keyHeader, "k").ID).NotTo(Equal(first.EventID), "an event's keys are apart")
	})
}

func secretSpecs() {
	Describe("that are lost", lostSecretSpecs)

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
}
