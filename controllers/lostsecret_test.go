package controllers_test

import (
	"crypto/sha256"
	"encoding/hex"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
)

var _ = Describe("a lost signing Secret", func() {
	BeforeEach(func() { startOperator(controllers.Options{}) })

	remove := func() { Expect(plane.Client.Delete(ctx, signingSecret())).To(Succeed()) }
	empty := func() {
		secret := signingSecret()
		secret.Data = nil
		Expect(plane.Client.Update(ctx, secret)).To(Succeed())
	}
	wipe := func() {
		secret := signingSecret()
		secret.Data, secret.Annotations, secret.OwnerReferences = map[string][]byte{"secret": []byte("\n")}, nil, nil
		Expect(plane.Client.Update(ctx, secret)).To(Succeed())
	}
	ways := []TableEntry{Entry("deleted", remove), Entry("emptied", empty), Entry("replaced by a blank one", wipe)}

	rotated := func(request string) {
		GinkgoHelper()
		rotate(request)
		Eventually(crm).Should(And(beReady(), HaveField("Status.LastRotation", request)))
	}
	staysLost := func() {
		GinkgoHelper()
		settle()
		Expect(entry("secret")).To(BeElementOf("", "\n"))
		Eventually(crm).Should(beUnready("SecretLost", crm().Status.SigningSecretName))
	}
	// putBack brings back only the value, as someone who has it from the receiver would.
	putBack := func(value string) {
		GinkgoHelper()
		if secret := signingSecret(); secret.Name != "" {
			secret.StringData = map[string]string{"secret": value}
			Expect(plane.Client.Update(ctx, secret)).To(Succeed())
		} else {
			create(newSecret(crm().Status.SigningSecretName, value, true))
		}
		Eventually(crm).Should(beReady())
		settle()
		Expect(entry("secret")).To(Equal(value))
	}

	DescribeTable("is waited for, whatever old rotation request is applied again", func(lose func()) {
		createReady()
		rotated("in Git")
		rotated("later")
		value := entry("secret")
		lose()
		staysLost()
		rotate("in Git")
		staysLost()

		putBack(value)
		rotated("later")
		Expect(entry("secret")).To(Equal(value))
		Expect(metav1.IsControlledBy(signingSecret(), crm())).To(BeTrue())
		Expect(events()).To(ConsistOf("SigningSecretRotated", "SigningSecretRotated", "SecretLost"))
	}, ways)

	DescribeTable("is replaced once when a rotation is asked for", func(lose func()) {
		createReady()
		rotated("in Git")
		lost := entry("secret")
		lose()
		staysLost()
		rotated("now")
		value := entry("secret")
		Expect(value).To(And(HavePrefix("whsec_"), Not(Equal(lost))))
		rotated("in Git")
		Expect(signingSecret().Data).To(Equal(map[string][]byte{"secret": []byte(value)}))
		Expect(events()).To(ConsistOf("SigningSecretRotated", "SecretLost", "SigningSecretRotated"))
	}, ways)

	DescribeTable("is waited for by an endpoint that is restored first, without its status", func(kept ...string) {
		createReady()
		rotated("last year")
		backup, secret := crm(), signingSecret()
		Expect(plane.Client.Delete(ctx, backup)).To(Succeed())
		Expect(plane.Client.Delete(ctx, secret)).To(Succeed())

		restored := newEndpoint(backup.Spec)
		for _, name := range kept {
			metav1.SetMetaDataAnnotation(&restored.ObjectMeta, name, backup.Annotations[name])
		}
		create(restored)
		staysLost()

		create(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: secret.Name, Labels: secret.Labels, Annotations: secret.Annotations}, Data: secret.Data,
		})
		Eventually(crm).Should(beReady())
		Expect(signingSecret().Data).To(Equal(secret.Data))
	},
		Entry("with its answered requests", "entrega.dev/generated-secret", "entrega.dev/rotate-secret", "entrega.dev/answered-rotations"),
		Entry("with a request that may or may not have been answered", "entrega.dev/generated-secret", "entrega.dev/rotate-secret"),
	)

	It("shows while the endpoint is disabled, and gives an Ed25519 endpoint a new public key only when asked", func() {
		create(newEndpoint(entregav1.WebhookEndpointSpec{Active: new(false), SigningKeyType: entregav1.SigningKeyEd25519}))
		Eventually(crm).Should(HaveField("Status.PublicKey", HavePrefix("whpk_")))
		remove()
		Eventually(crm).Should(And(beUnready("Inactive", "The signing secret is lost."), HaveField("Status.PublicKey", "")))
		rotate("now")
		Eventually(crm).Should(HaveField("Status.PublicKey", HavePrefix("whpk_")))
	})

	It("is still warned of if an earlier release has replaced it", func() {
		createReady()
		secret := signingSecret()
		sum := sha256.Sum256(secret.Data["secret"])
		secret.Annotations = map[string]string{"entrega.dev/replacement": hex.EncodeToString(sum[:6])}
		Expect(plane.Client.Update(ctx, secret)).To(Succeed())
		Eventually(warnings).Should(ConsistOf(ContainSubstring("write the old value back")))
	})
})
