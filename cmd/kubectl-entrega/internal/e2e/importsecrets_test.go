package e2e_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("import's secrets", Label("transfer"), func() {
	const header, acme = "tenant,url,secret", "acme,https://acme.example,held-by-acme-since-2019"

	It("are generated for a row that lacks one only on request", func() {
		customers := namedFile("customers.csv", header, acme, "globex,https://globex.example,")
		Expect(admin.fails("import", customers)).To(say("line 3: secret: is empty", "--generate-secrets", "nothing was written"))
		Expect(admin.fails("import", namedFile("blank.csv", header, "globex,https://globex.example,NULL"))).To(say("line 2: secret: is empty"))
		Expect(admin.fails("import", namedFile("customers.jsonl", `{"url": "https://a.example"}`, `{"url": "https://b.example", "secret": null}`))).
			To(say("line 1: secret: is empty", "line 2: secret: is empty"))
		Expect(endpoints()).To(BeEmpty())

		Expect(admin.succeeds("import", customers, "--generate-secrets")).To(say("Created 2 endpoints"))
		Expect(admin.succeeds("import", customers, "--update")).To(say("updated 0; 2 are there already"))
	})

	It("cannot be public keys", func() {
		public := namedFile("public.csv", header, acme, "globex,https://globex.example,whpk_1SiA4o9hyqTCpIqC5V9HUakiiaeACeqfZTInDBbOir4=")
		Expect(admin.fails("import", public)).To(say("line 3: secret: is a public key", "nothing was written"))
		Expect(endpoints()).To(BeEmpty())
	})

	It("may be short, with a warning, though a tenant cannot choose such a one", func() {
		r := admin.run("import", namedFile("short.csv", header, acme, "globex,https://globex.example,0123456789"))
		Expect(r.code).To(BeZero(), r.stderr)
		Expect(r.stderr).To(And(say("line 3 has a secret of fewer than 16 characters"), Not(say("0123456789"))))
		Expect(admin.succeeds("export", "--secrets")).To(ContainSubstring("0123456789"))
		Eventually(endpointAt).WithArguments("https://globex.example").Should(HaveField("Status.Warnings", ConsistOf(ContainSubstring("fewer than 16"))))

		key := must(sys.NewKey(ctx, namespace, system.KeyOptions{Tenant: "globex"}))
		rotate := "/webhook-endpoints/" + endpointAt("https://globex.example").Status.ID + "/rotate-secret"
		Expect(rest(key, http.MethodPost, rotate, `{"secret": "9876543210"}`)).To(Equal(http.StatusUnprocessableEntity))
		Expect(rest(key, http.MethodPost, "/webhook-endpoints", `{"url": "https://b.example", "secret": "9876543210"}`)).To(Equal(http.StatusUnprocessableEntity))
	})
})
