package e2e_test

import (
	"fmt"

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

var _ = Describe("Repeated requests", Label("endpoints"), onBothDatabases, func() {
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
})
