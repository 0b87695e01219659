package install_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

var _ = Describe("An additional installation", func() {
	DescribeTable("is refused", func(values string) {
		Expect(offline.helm("template", "entrega", chart, "--set=additional=true,"+values)).Error().To(MatchError(ContainSubstring("an additional installation needs")))
	}, Entry("without namespaces", "history.enabled=false"), Entry("with the history API", "namespaces={shop}"))

	It("has rights only in its own namespaces, and comes and goes without touching the first", func() {
		c, _ := newCluster()
		Expect(c.kubectl("create", "namespace", "shop-eu")).To(ContainSubstring("created"))
		Expect(c.helm("install", "entrega", chart, "--create-namespace", "--set=namespaces={default},api.tokenReviews=true")).To(ContainSubstring("STATUS: deployed"))
		clusterWide := func() (string, error) {
			return c.kubectl("get", "crd,clusterrole,clusterrolebinding,apiservice,validatingadmissionpolicy", "-o", "name")
		}
		before, err := clusterWide()
		Expect(err).NotTo(HaveOccurred())
		helm, err := programs.Helm()
		Expect(err).NotTo(HaveOccurred())

		Expect(c.run("", helm, "install", "entrega", chart, "--namespace=entrega-eu", "--create-namespace",
			"--set=additional=true,history.enabled=false,namespaces={shop-eu},api.tokenReviews=true")).To(ContainSubstring("STATUS: deployed"))
		for _, program := range []string{"entrega-operator", "entrega-dispatcher"} {
			list := func(namespace string) (string, error) {
				return c.kubectl("get", "webhookendpoints", "--namespace="+namespace, "--as=system:serviceaccount:entrega-eu:"+program)
			}
			Eventually(func() error { _, err := list("shop-eu"); return err }).Should(Succeed())
			Expect(list("default")).Error().To(MatchError(ContainSubstring("orbidden")))
		}

		Expect(c.run("", helm, "uninstall", "entrega", "--namespace=entrega-eu")).To(ContainSubstring("uninstalled"))
		Expect(clusterWide()).To(Equal(before))
	})
})
