package historycert

import (
	"encoding/base64"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/internal/testenv"
)

func TestIssuer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History certificate")
}

var _ = It("issues before the APIService exists, injects, renews with an overlap, and mends a spoilt Secret", func(ctx SpecContext) {
	const host = "entrega-history.default.svc"
	plane, err := testenv.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	clk := clocktesting.NewFakeClock(time.Now())
	issuer, err := NewIssuer("cert", "default", plane.Client, plane.Client, clk)
	Expect(err).NotTo(HaveOccurred())
	synced := func() (secret corev1.Secret) {
		GinkgoHelper()
		Expect(issuer.Sync(ctx)).To(Succeed())
		Expect(plane.Client.Get(ctx, issuer.secret, &secret)).To(Succeed())
		Expect(validAt(secret.Data, host, clk.Now())).To(BeTrue())
		return secret
	}
	expectInjected := func(secret corev1.Secret) {
		GinkgoHelper()
		Expect(plane.Kubectl(ctx, "get", "apiservice", apiServiceName, "-o=jsonpath={.spec.caBundle}")).To(Equal(base64.StdEncoding.EncodeToString(secret.Data[caKey])))
	}

	first := synced()
	Expect(plane.RegisterHistory(ctx, 1)).Error().NotTo(HaveOccurred())
	clk.Step(lifetime - renewBefore - time.Hour)
	Expect(synced().ResourceVersion).To(Equal(first.ResourceVersion))
	expectInjected(first)

	clk.Step(2 * time.Hour)
	renewed := synced()
	Expect(renewed.Data[corev1.TLSCertKey]).NotTo(Equal(first.Data[corev1.TLSCertKey]))
	expectInjected(renewed)
	stillServed := maps.Clone(first.Data)
	stillServed[caKey] = renewed.Data[caKey]
	Expect(validAt(stillServed, host, clk.Now())).To(BeTrue())

	renewed.Data[corev1.TLSPrivateKeyKey] = []byte("spoilt")
	Expect(plane.Client.Update(ctx, &renewed)).To(Succeed())
	expectInjected(synced())
})
