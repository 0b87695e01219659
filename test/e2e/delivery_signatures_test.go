package e2e_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// stripeSignature is what a header in Stripe's layout must be.
func (a arrival) stripeSignature(secret string) string {
	timestamp, mac := a.Header.Get("Webhook-Timestamp"), hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%s", timestamp, a.Body)
	return fmt.Sprintf("t=%s,v1=%x", timestamp, mac.Sum(nil))
}

func (a arrival) isSignedFor(publicKey string) bool {
	key := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(publicKey, "whpk_")))
	content := fmt.Appendf(nil, "%s.%s.%s", a.Header.Get("Webhook-Id"), a.Header.Get("Webhook-Timestamp"), a.Body)
	return slices.ContainsFunc(strings.Fields(a.Header.Get("Webhook-Signature")), func(item string) bool {
		encoded, isV1a := strings.CutPrefix(item, "v1a,")
		return isV1a && ed25519.Verify(key, content, must(base64.StdEncoding.DecodeString(encoded)))
	})
}

var _ = Describe("Signatures", Label("delivery"), onBothDatabases, func() {
	It("signs as a customer's receiver expects, with the secret that it already holds", func() {
		const theirs = "whsec_not-base64_but-theirs"
		crm := newReceiver(200)
		shop.secret("theirs", "endpoint", map[string]string{"secret": theirs})
		shop.endpoint("crm", crm.URL, "signingSecretName: theirs")
		Eventually(shop.status).WithArguments("crm").Should(haveCondition("Ready", "False", "not padded base64"))

		shop.patch("crm", "signatures: [{preset: stripe, header: Acme-Signature}]")
		Expect(shop.status("crm").Warnings).To(ContainElement(ContainSubstring("the whole text as its key")))
		shop.deliver("order.paid", `{"id": 81723}`)
		Expect(crm.last()).To(haveHeader("Acme-Signature", crm.last().stripeSignature(theirs)))
	})

	It("signs for status.publicKey, and for the one before during a rotation", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "signingKeyType: Ed25519")
		old := shop.status("crm").PublicKey
		shop.deliver("e", "1")
		Expect(crm.last().isSignedFor(old)).To(BeTrue())
		Expect(crm.last().Header).NotTo(HaveKey("X-Joinotify-Signature-256"))

		shop.kubectl("annotate", "whe/crm", "entrega.dev/rotate-secret=once")
		Eventually(shop.status).WithArguments("crm").ShouldNot(HaveField("PublicKey", old))
		eventuallySends(crm).Should(Satisfy(func(a arrival) bool { return a.isSignedFor(shop.status("crm").PublicKey) }))
		Expect(crm.last().isSignedFor(old)).To(BeTrue())
	})
})
