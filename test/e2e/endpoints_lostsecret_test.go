package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("A signing Secret that is lost", Label("endpoints"), onBothDatabases, func() {
	var (
		crm  *receiver
		e    described
		name string
	)
	const keyHeader = "Idempotency-Key"
	BeforeEach(func() {
		crm = newReceiver(200)
		e = shop.add(withURL(crm.URL, `"tenant":"acme"`), keyHeader, "create")
		name = shop.status(e.ObjectName).SigningSecretName
	})
	remove := func() { shop.kubectl("delete", "secret", name) }
	empty := func() { shop.kubectl("patch", "secret", name, "--type=merge", "-p", `{"data":null}`) }
	// waitingAfter loses the secret, and returns a delivery that waits for it.
	waitingAfter := func(lose func()) string {
		GinkgoHelper()
		lose()
		for _, url := range urls {
			Eventually(request).WithArguments("GET", url+e.path(), "", "Authorization", "Bearer "+shop.Key).
				Should(HaveField("Body", ContainSubstring(`"code":"secret_lost"`)))
		}
		Eventually(shop.status).WithArguments(e.ObjectName).Should(haveCondition("Ready", "False", "The signing secret is lost."))
		return shop.post(`{"field":"e","tenant":"acme","payload":1}`).DeliveryIDs[0]
	}

	It("holds deliveries back, tells the tenant why, and sends them when the Secret is back", func() {
		waiting := waitingAfter(remove)
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		Expect(get[described](acme, e.path())).To(And(
			HaveField("Health", "not_ready"), HaveField("Problem", "The signing secret is lost."), HaveField("Diagnosis.NextStep", ContainSubstring("rotate"))))
		Expect(acme.delivery(waiting)).To(And(HaveField("Status", "pending"), HaveField("Error", HaveSuffix("The signing secret is lost."))))
		Expect(acme.call("GET", e.path()+"/secret", "")).To(beRefusal(409, "lost", "rotate"))
		Expect(shop.call("POST", endpointsPath, withURL(crm.URL, `"tenant":"acme"`), keyHeader, "create")).To(beRefusal(409, "lost"))
		Expect(crm.got()).To(BeEmpty())

		shop.secret(name, "endpoint", map[string]string{"secret": e.Secret})
		Expect(shop.finished(waiting)).To(And(HaveField("Status", "succeeded"), HaveField("Attempt", 1)))
		Expect(crm.last().verify(e.Secret)).To(Succeed())
	})

	DescribeTable("replaces it when REST rotates, but not for a repeat of an earlier rotation", func(lose func(), given string) {
		shop.rotate(e, "", keyHeader, "earlier")
		Eventually(shop.status).WithArguments(e.ObjectName).Should(HaveField("LastRotation", Not(BeEmpty())))
		waiting := waitingAfter(lose)
		Expect(shop.call("POST", e.path()+"/rotate-secret", "", keyHeader, "earlier")).To(beRefusal(409, "lost"))

		body := ""
		if given != "" {
			body = fmt.Sprintf(`{"secret":%q}`, given)
		}
		secret := shop.rotate(e, body)
		Expect(secret).To(And(Equal(shop.signingSecret(e.ObjectName)), HavePrefix(given)))
		Expect(shop.finished(waiting)).To(HaveField("Status", "succeeded"))
		Expect(crm.last()).To(haveHeader("X-Joinotify-Signature-256", crm.last().signature(secret)))
		Expect(crm.last().Header).NotTo(HaveKey("X-Joinotify-Signature-256-Previous"))
		Expect(get[described](shop, e.path()+"/secret").Secret).To(Equal(secret))
	},
		Entry("deleted, for a generated one", remove, ""),
		Entry("deleted, for a given one", remove, "the-one-that-the-receiver-has"),
		Entry("emptied, for a generated one", empty, ""),
		Entry("emptied, for a given one", empty, "the-one-that-the-receiver-has"),
	)
})
