package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A lost signing Secret", func() {
	It("is named by status, and rotate-secret replaces it without promising an overlap", func() {
		name := newEndpoint("crm").endpoint.Status.SigningSecretName
		Expect(sys.Client.Delete(ctx, must(secret(name)))).To(Succeed())
		Eventually(admin.succeeds).WithArguments("status", "crm").
			Should(say("NotReady", "The signing secret is lost", name, "kubectl entrega rotate-secret crm"))
		Expect(admin.succeeds("rotate-secret", "crm")).To(And(say("Rotated", "The old one was lost"), Not(say("24 hours"))))
		Expect(must(secret(name)).Data).To(And(HaveLen(1), HaveKey("secret")))
	})
})
