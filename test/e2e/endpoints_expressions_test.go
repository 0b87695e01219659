package e2e_test

import (
	"encoding/asn1"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
)

var _ = Describe("Expressions", Label("endpoints"), onBothDatabases, func() {
	It("refuses an expression that is too costly to compile, and is not Ready with a stored one", func() {
		const limit = "over the limit of 20000"
		costly := "[1]" + strings.Repeat(".map(x,{x:x})", 14) + ".size()>0"
		for _, key := range []string{`"filter":%q`, `"transform":{"body":%q}`, `"transform":{"headers":{"X-A":%q}}`} {
			setting := fmt.Sprintf(key, costly)
			Expect(shop.call("POST", "/previews", `{"payload":{},`+setting+`}`)).To(beRefusal(422, limit))
			Expect(shop.call("POST", "/webhook-endpoints", `{"url":"http://127.0.0.1:1",`+setting+`}`)).To(beRefusal(422, limit))
		}
		shop.endpoint("crm", "http://127.0.0.1:1", "filter: '"+costly+"'")
		Expect(shop.status("crm")).To(haveCondition("Ready", "False", limit))
	})

	It("refuses an RSA key that is too large to parse quickly", func() {
		certificate, _, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		prime := new(big.Int).Add(new(big.Int).Lsh(big.NewInt(1), 6000), big.NewInt(1))
		der := must(asn1.Marshal([]*big.Int{big.NewInt(0), new(big.Int).Mul(prime, prime), big.NewInt(3), big.NewInt(3), prime, prime}))
		key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: der})
		settings := must(json.Marshal(map[string]string{"certificate": string(certificate), "key": string(key)}))
		Expect(shop.call("POST", "/webhook-endpoints", `{"url":"https://127.0.0.1:1","tls":`+string(settings)+`}`)).To(beRefusal(422, "tls.key", "8192 bits"))

		shop.secret("identity", "endpoint", map[string]string{"tls.crt": string(certificate), "tls.key": string(key)})
		shop.endpoint("crm", "https://127.0.0.1:1", "tls: {secretName: identity}")
		Eventually(shop.status).WithArguments("crm").Should(haveCondition("Ready", "False", "8192 bits"))
	})

	It("tests a transform with the example of a subscribed type, or says how to", func() {
		r := newReceiver(200)
		path := "/webhook-endpoints/" + shop.endpoint("crm", r.URL, `events: ["order.*"]`, `transform: {body: '[field, payload.id]'}`) + "/test"
		shop.eventType("invoice", "field: invoice.paid", "example: {id: 1}")
		Expect(shop.call("POST", path, "").Body).To(And(ContainSubstring("no such key: id"), ContainSubstring("an example")))
		Expect(r.got()).To(BeEmpty())

		shop.eventType("created", "field: order.created", "example: {draft: true}")
		shop.eventType("paid", "field: order.paid", "example: {id: 7}")
		Expect(shop.call("POST", path, "").Body).To(ContainSubstring(`"responseStatus":200`))
		Expect(r.bodies()).To(Equal([]string{`["order.paid",7]`}))
		Expect(r.last().Header.Get("X-Joinotify-Event")).To(Equal("entrega.test"))

		By("keeping to a type that is named")
		Expect(shop.call("POST", path, `{"field":"order.created"}`).Body).To(ContainSubstring("no such key: id"))
	})
})
