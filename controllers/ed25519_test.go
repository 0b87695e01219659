package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("an Ed25519 endpoint", func() {
	var obj *entregav1.WebhookEndpoint
	BeforeEach(func() {
		startOperator(controllers.Options{})
		obj = newEndpoint(entregav1.WebhookEndpointSpec{SigningKeyType: entregav1.SigningKeyEd25519})
	})

	It("gets a key, shows its public half, and keeps the old one for a day after a rotation", func() {
		create(obj)
		Eventually(crm).Should(beReady())
		old := entry("secret")
		Expect(old).To(MatchRegexp(`^whsk_[A-Za-z0-9+/]{86}==$`))
		Expect(crm().Status.PublicKey).To(And(HavePrefix("whpk_"), Equal(endpoint.PublicKey(old))))

		rotate("once")
		Eventually(crm).Should(HaveField("Status.LastRotation", "once"))
		Expect(entry("previous")).To(Equal(old))
		Expect(crm().Status.PublicKey).To(And(Equal(endpoint.PublicKey(entry("secret"))), Not(Equal(endpoint.PublicKey(old)))))
		clock.Step(24 * time.Hour)
		settle()
		Expect(entry("previous")).To(BeEmpty())
		Expect(crm()).To(beReady())
	})

	It("shows the public half of its owner's key, also while another Secret is missing", func() {
		key := endpoint.NewSecret(entregav1.SigningKeyEd25519)
		obj.Spec.SigningSecretName, obj.Spec.HeadersSecretName = "own", "absent"
		create(newSecret("own", key+"\n", true))
		create(obj)
		Eventually(crm).Should(And(beUnready("SecretNotFound", "absent"), HaveField("Status.PublicKey", endpoint.PublicKey(key))))
	})

	It("is not ready with an HMAC secret that it finds, until a rotation", func() {
		create(newSecret(endpoint.GeneratedSecretName(obj), endpoint.NewSecret(""), true))
		create(obj)
		Eventually(crm).Should(And(beUnready("InvalidSecret", "whsk_"), HaveField("Status.PublicKey", "")))
		rotate("once")
		Eventually(crm).Should(And(beReady(), HaveField("Status.PublicKey", HavePrefix("whpk_"))))
	})
})
